"""What differs between providers, behind one interface. Grouping and repair are written once, on top of it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar

from threadkeep.domain.formats import content
from threadkeep.domain.formats.content import Message

UNKNOWN_OUTCOME = "No result was recorded for this call, so its outcome is unknown. Check before repeating it."
SPEAKING_ROLES = ("user", "assistant", *content.SYSTEM_ROLES)


class FormatName(StrEnum):
    CHAT = "openai-chat"
    RESPONSES = "openai-responses"
    ANTHROPIC = "anthropic"


@dataclass(frozen=True)
class ToolCall:
    """A tool call that the caller has to answer."""

    id: str
    name: str
    arguments: Any
    type: str = ""


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    payload: Message
    """The message, item or block that carries it."""


class Format(ABC):
    name: ClassVar[FormatName]
    text_parts: ClassVar[tuple[str, ...]] = ("text",)
    foreign_keys: ClassVar[frozenset[str]]
    """Keys that other formats, or this provider's own replies, put on a message, and that it refuses as input."""
    system_apart: ClassVar[bool] = False
    """Whether system text goes in a field of its own."""
    user_at_both_ends: ClassVar[bool] = False

    @abstractmethod
    def claims(self, message: Message) -> bool:
        """Whether the message has a shape that only this format has."""

    @abstractmethod
    def admits(self, message: Message) -> bool:
        """Whether the message has a role or type that this provider knows."""

    @abstractmethod
    def calls(self, message: Message) -> list[ToolCall]: ...

    @abstractmethod
    def split(self, message: Message) -> tuple[list[ToolResult], Message | None]:
        """The tool results in a message, and what remains of it."""

    @abstractmethod
    def unknown_outcome(self, call: ToolCall) -> Message | None:
        """The payload that answers a call which has no result, or None if only the call's tool could write one."""

    @abstractmethod
    def tidy(self, message: Message, earlier: "Seen") -> Message | None:
        """The message without what the provider would refuse, or None if nothing is left of it."""

    @abstractmethod
    def usable_id(self, call_id: str, earlier: "Seen") -> bool: ...

    @abstractmethod
    def with_call_ids(self, message: Message, ids: Sequence[str]) -> Message: ...

    @abstractmethod
    def with_result_id(self, payload: Message, call_id: str) -> Message: ...

    def pack(self, results: list[Message], rest: Message | None) -> list[Message]:
        """The inverse of `split`: the messages that follow a call."""
        return [*results, *([rest] if rest else [])]

    def continues(self, reply: Sequence[Message], message: Message) -> bool:
        """Whether the message is a further item of the same model reply."""
        return False

    def needs_sequel(self, message: Message) -> bool:
        """Whether the provider accepts the message only with the item that came after it."""
        return False

    def needs_earlier(self, message: Message) -> bool:
        """Whether the message finishes something that the provider itself began in an earlier reply."""
        return False

    def without_thinking(self, message: Message) -> Message | None:
        """The message without reasoning that is valid only after the exact prefix it was made under."""
        return message

    def ends_well(self, last: Message) -> bool:
        """Whether a history may end on this message."""
        return True

    def adopt(self, message: Message) -> Message:
        """A plain-text message in this format's own shape."""
        foreign_parts = any(content.kind(part) not in self.text_parts for part in content.parts(message))
        if not foreign_parts and self.foreign_keys.isdisjoint(message):
            return message
        text = content.prose(message)
        if speaker := content.string(message.get("name")):
            if "name" not in self.foreign_keys:
                return {"role": message["role"], "name": speaker, "content": text}
            text = f"{speaker}: {text}"
        return {"role": message["role"], "content": text}


class Seen:
    """The ids of the items and calls that stand earlier in a context. They are read only once a format asks."""

    def __init__(self, messages: Sequence[Message] = ()) -> None:
        self._unread = list(messages)
        self._ids: set[str] = set()

    def note(self, message: Message) -> None:
        self._unread.append(message)

    def __contains__(self, id_: str) -> bool:
        while self._unread:
            message = self._unread.pop()
            self._ids.update(n["id"] for n in (message, *content.parts(message)) if isinstance(n.get("id"), str))
        return id_ in self._ids


def without(node: Message, *keys: str) -> Message:
    return {key: value for key, value in node.items() if key not in keys} if any(k in node for k in keys) else node


def without_cache_marks(message: Message) -> Message:
    """Stored marks would pile up past the provider's limit; the caller sets fresh ones on the context."""
    message = without(message, "cache_control")
    blocks = message.get("content")
    if not isinstance(blocks, list):
        return message
    unmarked = [without_cache_marks(block) if isinstance(block, dict) else block for block in blocks]
    return message if unmarked == blocks else {**message, "content": unmarked}
