"""Messages and events as a person reads them. Their shapes are the providers', and none is trusted."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from threadkeep.cli.retries import Json
from threadkeep.domain import jsontext

_TEXT_FIELDS = ("text", "content", "output", "refusal", "tool_calls")


def speaker(message: Json) -> str:
    return _word(message.get("role") or message.get("type"))


def message_text(message: Json) -> str:
    return "\n".join(_pieces(message))


def event_text(event: Json) -> str:
    data = event["data"]
    if event["erased"]:
        return "(erased)"
    if event["type"] == "message.added":
        return f"{speaker(data['message'])}: {message_text(data['message'])}"
    if event["type"] == "activity.logged":
        return "\n".join(filter(None, (f"{data['kind']}: {event['summary']}", _plain(data.get("content") or ""))))
    return "\n".join(filter(None, (event["summary"], data and jsontext.dumps(data))))


def moment(time: str) -> str:
    return datetime.fromisoformat(time).isoformat(timespec="seconds").replace("+00:00", "Z")


def _pieces(part: Any) -> Iterator[str]:
    if isinstance(part, list):
        for item in part:
            yield from _pieces(item)
    elif not isinstance(part, dict):
        yield _plain(part)
    elif isinstance(part.get("function"), dict):
        yield from _pieces(part["function"])
    elif "name" in part and ("arguments" in part or "input" in part):
        yield f"{_word(part['name'])}({_plain(part.get('arguments', part.get('input')))})"
    elif texts := [part[field] for field in _TEXT_FIELDS if part.get(field)]:
        yield from _pieces(texts)
    else:
        yield f"({_word(part.get('type', 'empty'))})"


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else jsontext.dumps(value)


def _word(value: Any) -> str:
    return " ".join(_plain(value).split())
