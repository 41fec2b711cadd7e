"""Recorded agent runs, and a reading of their messages that shares no code with the service."""

import json
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import toktok

_FORMATS = {"chat": "openai-chat", "responses": "openai-responses", "anthropic": "anthropic"}
_READ_BY_A_MODEL = ("content", "text", "thinking", "name", "arguments", "output")


def shared_data(name: str) -> Path:
    folder = Path(os.environ.get("THREADKEEP_SHARED_DATA", Path(__file__).parents[2] / "shared" / "data")) / name
    if not folder.is_dir():
        sys.exit(f"There is no folder {folder}. Set THREADKEEP_SHARED_DATA to the folder that holds `{name}`.")
    return folder


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: object


@dataclass(frozen=True)
class Message:
    """One message of any of the three formats."""

    raw: dict

    @property
    def role(self) -> str | None:
        return self.raw.get("role")

    @property
    def type(self) -> str:
        return self.raw.get("type") or ""

    @property
    def parts(self) -> list[dict]:
        return self.raw["content"] if isinstance(self.raw.get("content"), list) else []

    @property
    def by_model(self) -> bool:
        generated = self.type == "reasoning" or self.type.endswith("_call") or self.raw.get("execution") == "server"
        return generated or self.role == "assistant"

    @cached_property
    def texts(self) -> list[str]:
        return strings(self.raw, only=_READ_BY_A_MODEL)

    @cached_property
    def tokens(self) -> int:
        """Of the text alone, so a provider charges a little more."""
        return sum(map(_count, self.texts))

    @cached_property
    def calls(self) -> list[Call]:
        if self.type == "function_call":
            return [Call(self.raw["call_id"], self.raw["name"], _parsed(self.raw["arguments"]))]
        if listed := self.raw.get("tool_calls"):
            return [
                Call(call["id"], call["function"]["name"], _parsed(call["function"]["arguments"])) for call in listed
            ]
        return [Call(part["id"], part["name"], part["input"]) for part in self.parts if part.get("type") == "tool_use"]

    @cached_property
    def answers(self) -> list[str]:
        """The ids of the calls whose results it holds."""
        if self.role == "tool" or self.type == "function_call_output":
            return [self.raw.get("tool_call_id") or self.raw["call_id"]]
        return [part["tool_use_id"] for part in self.parts if part.get("type") == "tool_result"]


@dataclass(frozen=True)
class Run:
    name: str
    format: str
    messages: list[Message]

    @property
    def replies(self) -> list[int]:
        """Where each of the model's replies starts. A context is due before each."""
        sides = [message.by_model for message in self.messages]
        return [index for index in range(1, len(sides)) if sides[index] > sides[index - 1]]


def runs(*patterns: str) -> list[Run]:
    """A run is a JSON list of messages, in a file whose name starts with its format."""
    folder = shared_data("transcripts")
    paths = sorted({path for pattern in patterns for path in folder.glob(f"{pattern}.json")})
    if not paths:
        sys.exit(f"No run in {folder} matches {', '.join(patterns)}.")
    return [
        Run(path.stem, _FORMATS[path.stem.partition("_")[0]], [Message(raw) for raw in json.loads(path.read_bytes())])
        for path in paths
    ]


def strings(value: object, only: tuple[str, ...] | None = None) -> list[str]:
    """The strings inside JSON, or those under the keys `only`. A tool's `input` is taken whole."""
    if isinstance(value, list):
        return [text for item in value for text in strings(item, only)]
    if isinstance(value, dict):
        return [
            text
            for key, item in value.items()
            for text in strings(item, None if only is None or key == "input" or _is_text(key, item, only) else only)
        ]
    return [value] if isinstance(value, str) and only is None else []


def _is_text(key: str, item: object, keys: tuple[str, ...]) -> bool:
    return key in keys and isinstance(item, str)


def _parsed(arguments: str) -> object:
    with suppress(ValueError):
        return json.loads(arguments)
    return None


@cache
def _count(text: str) -> int:
    return toktok.batch_count([text.encode(errors="replace").decode()], "o200k_base")[0]
