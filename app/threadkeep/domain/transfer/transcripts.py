"""A provider's plain transcript: a JSON list, `{"messages": [...]}` or JSON Lines."""

from collections.abc import Iterator
from typing import IO, Any

from threadkeep.domain import formats, jsontext, limits
from threadkeep.domain.events import FACETS
from threadkeep.domain.formats import Message
from threadkeep.domain.transfer.json_reader import JsonReader, damaged


def messages(text: IO[str]) -> Iterator[tuple[int, Message]]:
    for line, value in JsonReader(text):
        if isinstance(value, dict) and isinstance(value.get("messages"), list) and "role" not in value:
            if isinstance(system := value.get("system"), str | list) and system:
                yield line, {"role": "system", "content": system}
            for index, item in enumerate(value["messages"]):
                yield line, _message(line, item, f"messages[{index}]")
        else:
            yield line, _message(line, value, "this")


def _message(line: int, value: Any, what: str) -> Message:
    if not isinstance(value, dict) or not any(isinstance(value.get(key), str) for key in ("role", "type")):
        raise damaged(line, f"{what} is neither a message with a `role` or `type`, nor the header of an export.")
    if "role" not in value and value["type"] in FACETS:
        raise damaged(line, f"{what} is an event, but the header of its export is missing.")
    if jsontext.deeper_than(limits.JSON_DEPTH, value):
        raise damaged(line, f"JSON may be nested {limits.JSON_DEPTH} deep.")
    return value


def verify(text: IO[str]) -> tuple[int, str | None]:
    """Reads it all. Returns the number of messages and their one format."""
    count, required, suggested = 0, None, None
    for line, message in messages(text):
        needs = formats.required({"message": message})
        if needs and required not in (None, needs):
            raise damaged(line, f"this message is in the {needs} format, but an earlier one is in {required}.")
        count, required, suggested = count + 1, required or needs, suggested or formats.suggested({"message": message})
    if not count:
        raise damaged(1, "the file holds no messages. Send an export or a transcript.")
    return count, required or suggested


def opens_turn(message: Message) -> bool:
    return message.get("role") == "user" and not formats.is_tool_result(message)
