"""The provider formats, and how to tell which one a message is in."""

from collections.abc import Mapping

from threadkeep.domain import jsontext
from threadkeep.domain.errors import Code, Refusal
from threadkeep.domain.fields import JsonObject
from threadkeep.domain.formats import content
from threadkeep.domain.formats.anthropic import Anthropic
from threadkeep.domain.formats.base import SPEAKING_ROLES, Format, FormatName, ToolCall
from threadkeep.domain.formats.chat import Chat
from threadkeep.domain.formats.content import Message
from threadkeep.domain.formats.neutral import Call, Media, NeutralMessage, Opaque, Part, Reasoning, Result, Role, Text
from threadkeep.domain.formats.responses import Responses

__all__ = ["Format", "FormatName", "Message", "ToolCall", "content"]

FORMATS: dict[str, Format] = {format_.name: format_ for format_ in (Chat(), Responses(), Anthropic())}
DEFAULT = FormatName.CHAT


def decode(data: JsonObject) -> NeutralMessage:
    """The message in the `data` of a `message.added` event, whatever its format."""
    message = data["message"]
    format_ = FORMATS[required(data) or DEFAULT]
    results, rest = format_.split(message)
    parts: list[Part] = [
        Result(r.call_id, tuple(map(Text, content.readable(r.payload))), r.payload.get("is_error") is True)
        for r in results
    ]
    if rest is None:
        return NeutralMessage(Role.TOOL, tuple(parts))
    calls = format_.calls(rest)
    if isinstance(text := rest.get("content"), str):
        parts.append(Text(text))
    parts += [_part(block) for block in content.parts(rest) if content.kind(block) != "tool_use"]
    parts += [Call(call.id, call.name or call.type, _value(call.arguments)) for call in calls]
    roles = {"user": Role.USER, "function": Role.TOOL, **dict.fromkeys(content.SYSTEM_ROLES, Role.SYSTEM)}
    role = roles.get(content.string(message.get("role")), Role.ASSISTANT)
    return NeutralMessage(role, tuple(parts) or (_part(rest),), content.string(message.get("name")) * (not calls))


def _part(node: Message) -> Part:
    if content.is_text(node):
        return Text(node["text"])
    if content.is_media(node):
        return Media(node)
    kind, text = content.kind(node), "\n".join(content.readable(node))
    return Reasoning(text) if kind in (*content.THINKING, "reasoning") else Opaque(kind, text)


def _value(arguments: object) -> object:
    parsed = jsontext.embedded(arguments) if isinstance(arguments, str) else None
    return arguments if parsed is None else parsed


def is_plain(message: Message) -> bool:
    """A role and text, which every format can carry."""
    body = message.get("content")
    return (
        message.get("role") in SPEAKING_ROLES
        and (isinstance(body, str) or (isinstance(body, list) and all(map(content.is_text, body))))
        and not (message.get("tool_calls") or message.get("function_call"))
    )


def is_system(message: Message) -> bool:
    return message.get("role") in content.SYSTEM_ROLES and is_plain(message)


def is_tool_result(message: Message) -> bool:
    return any(format_.split(message)[0] for format_ in FORMATS.values())


def calls_in(message: Message) -> list[ToolCall]:
    return [call for format_ in FORMATS.values() for call in format_.calls(message)]


def suggested(data: JsonObject) -> str | None:
    """The format that a `message.added` event declares, or that its message looks like."""
    return data.get("format") or _claimed(data["message"])


def required(data: JsonObject) -> str | None:
    """The only format in which the message of a `message.added` event can be sent, if there is just one."""
    message = data["message"]
    if is_plain(message):
        return None
    declared: str | None = data.get("format")
    if declared and FORMATS[declared].claims(message):
        return declared
    return _claimed(message) or declared


def of_batch(batch: Mapping[str, JsonObject]) -> str | None:
    """The one format of the messages in a write, which are keyed by the field that each came in."""
    found: str | None = next(filter(None, (data.get("format") or required(data) for data in batch.values())), None)
    if found is None:
        return next(filter(None, map(suggested, batch.values())), None)
    for field, data in batch.items():
        if (needs := required(data)) and needs != found:
            detail = f"{field} is in the {needs} format, but this write is in {found}. A thread holds one format."
            raise Refusal(Code.FORMAT_MISMATCH, detail, field=field)
    return found


def check_usable(batch: Mapping[str, JsonObject]) -> None:
    """Refuses a message that no context could use. The events' data is keyed by the field that each came in."""
    for field, data in batch.items():
        if fault := _fault(data):
            raise Refusal(Code.INVALID_REQUEST, f"{field} {fault}.", field=field)


def _fault(data: JsonObject) -> str | None:
    message = data["message"]
    if is_plain(message):
        return None
    format_ = FORMATS[required(data) or DEFAULT]
    if not format_.admits(message):
        return f"has no role that {format_.name} knows. Give it one, such as `user` or `assistant`"
    if content.kind(message) not in ("", "message") and format_.name is FormatName.RESPONSES:
        return None
    if not isinstance(message.get("content"), str | list | None):
        return "has a `content` that is neither text nor a list of parts"
    says = ("content", "tool_calls", "function_call", "tool_call_id", "refusal", "audio")
    return None if any(key in message for key in says) else "has no `content`"


def _claimed(message: Message) -> str | None:
    if len(message) == 2 and message.get("role") in SPEAKING_ROLES and isinstance(message.get("content"), str):
        return None
    return next((name for name, format_ in FORMATS.items() if format_.claims(message)), None)
