"""A message in no provider's shape. Each format decodes into it, and whatever reads a conversation reads this."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any


class Role(StrEnum):
    SYSTEM = auto()
    USER = auto()
    ASSISTANT = auto()
    TOOL = auto()
    """A message of nothing but results, whatever role its provider gives it."""


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Media:
    """An image, a sound or a file."""

    source: dict[str, Any]


@dataclass(frozen=True)
class Call:
    """A tool call that the caller has to answer."""

    id: str
    name: str
    arguments: Any
    """A JSON value, or the text as it stands if it is not JSON."""


@dataclass(frozen=True)
class Result:
    call_id: str
    parts: tuple["Text | Media | Opaque", ...]
    failed: bool = False
    """Whether the format itself marks it as an error. Most tools say so only in their text."""

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if isinstance(part, Text))


@dataclass(frozen=True)
class Reasoning:
    text: str


@dataclass(frozen=True)
class Opaque:
    """What only its own provider can read, such as the call of a tool that the provider runs."""

    kind: str
    text: str = ""
    """What a person could read of it."""


Part = Text | Media | Call | Result | Reasoning | Opaque


@dataclass(frozen=True)
class NeutralMessage:
    role: Role
    parts: tuple[Part, ...]
    speaker: str = ""
    """The name of the person or agent, if the message gives one."""

    @property
    def text(self) -> str:
        """What the speaker wrote: no calls, results or reasoning."""
        return "\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]

    @property
    def results(self) -> list[Result]:
        return [part for part in self.parts if isinstance(part, Result)]
