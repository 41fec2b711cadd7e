"""The parts of `ai-sdk` messages, in which LangChain's and Pydantic AI's are stored.

Like those two, the format belongs to no provider, and it has a place for what only one of them reads: a signature or an
item's id goes in `providerOptions`, and comes back unchanged.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Part = dict[str, Any]


@dataclass(frozen=True)
class Options:
    """One framework's entry in `providerOptions`."""

    framework: str

    def attach(self, node: Part, fields: Mapping[str, Any], provider: str | None = None) -> Part:
        """The provider's name tells the service whose rules hold, such as Anthropic's for thinking."""
        kept = {name: value for name, value in fields.items() if value not in (None, "", [], {})}
        if not kept:
            return node
        return {**node, "providerOptions": {**({provider: {}} if provider else {}), self.framework: kept}}

    def of(self, node: Part) -> dict[str, Any]:
        return dict(node.get("providerOptions", {}).get(self.framework, {}))

    def custom(self, value: Mapping[str, Any]) -> Part:
        """A part that only this framework reads."""
        return {"type": "custom", "kind": f"{self.framework}.part", "value": value}

    def is_custom(self, part: Part) -> bool:
        return part.get("kind") == f"{self.framework}.part"


@dataclass(frozen=True)
class File:
    place: str
    """A URL, or the bytes in base64."""
    media_type: str

    @property
    def is_url(self) -> bool:
        return ":" in self.place[:16]

    @property
    def kind(self) -> str:
        """One of "image", "audio", "video" and "file"."""
        kind = self.media_type.partition("/")[0]
        return kind if kind in ("image", "audio", "video") else "file"

    @classmethod
    def of(cls, part: Part) -> "File | None":
        place = part.get("data") or part.get("image") or part.get("url")
        if not isinstance(place, str):
            return None
        unknown = "image/*" if part["type"].startswith("image") else "application/octet-stream"
        if place.startswith("data:") and ";base64," in place:
            media_type, _, place = place.removeprefix("data:").partition(";base64,")
            return cls(place, media_type)
        return cls(place, part.get("mediaType") or unknown)

    def part(self, *, in_result: bool) -> Part:
        if not in_result:
            return {"type": "file", "data": self.place, "mediaType": self.media_type}
        kind, form = "image" if self.kind == "image" else "file", "url" if self.is_url else "data"
        return {"type": f"{kind}-{form}", form: self.place, "mediaType": self.media_type}


def text(said: str) -> Part:
    return {"type": "text", "text": said}


def call(id: str, name: str, arguments: Any) -> Part:
    return {"type": "tool-call", "toolCallId": id, "toolName": name, "input": arguments}


def result(id: str, name: str, kind: str, value: Any) -> Part:
    return {"type": "tool-result", "toolCallId": id, "toolName": name, "output": {"type": kind, "value": value}}


def failed(output: Part) -> bool:
    return output["type"] in ("error-text", "error-json", "execution-denied")


def output_text(output: Part) -> str:
    value = output.get("value", output.get("reason", ""))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def content(parts: list[Part]) -> str | list[Part]:
    """Plain text stays a string, as people write it."""
    said: str = parts[0].get("text", "") if parts else ""
    return said if parts == [text(said)] else parts


def of(message: Mapping[str, Any]) -> list[Part]:
    body = message["content"]
    return [text(body)] if isinstance(body, str) else list(body)
