"""Reads any provider's message without trusting its shape: its text, its media, its size in tokens."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from threadkeep.domain import jsontext, tokens

Message = dict[str, Any]

MESSAGE_FRAMING = 4
IMAGE_TOKENS = 1_600
LOW_DETAIL_IMAGE_TOKENS = 100
FILE_TOKENS = range(1_000, 3_001)
ENCRYPTED_TOKENS = 2_000

TEXT_PARTS = ("text", "input_text", "output_text")
SYSTEM_ROLES = ("system", "developer")
THINKING = ("thinking", "redacted_thinking")
ARGUMENT_KEYS = ("arguments", "input")
_IMAGES = ("image", "image_url", "input_image", "computer_screenshot", "image_generation_call")
_FILES = ("file", "input_file", "input_audio", "document")
_SEALED_KEYS = ("signature", "thought_signature", "encrypted_content", "encrypted_index", "encrypted_stdout")
_PLUMBING_KEYS = frozenset(("role", "type", "status", "id", "call_id", "tool_call_id", "tool_use_id", "cache_control"))


def parts(message: Message) -> list[Message]:
    return objects(message.get("content"))


def objects(value: Any) -> list[Message]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def kind(node: Message) -> str:
    return string(node.get("type"))


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def is_text(part: Any) -> bool:
    return isinstance(part, dict) and kind(part) in TEXT_PARTS and isinstance(part.get("text"), str)


def is_media(node: Message) -> bool:
    source = node.get("source")
    if isinstance(source, dict) and kind(source) in ("text", "content"):
        return False
    return kind(node) in _IMAGES or kind(node) in _FILES


def is_sealed(node: Message, key: str) -> bool:
    """Signatures and encrypted fields, which only the provider can read and nobody may change."""
    return key in _SEALED_KEYS or (key == "data" and kind(node) == "redacted_thinking")


def prose(message: Message) -> str:
    """What the speaker wrote: no tool calls, results or reasoning."""
    if isinstance(text := message.get("content"), str):
        return text
    return "\n".join(part["text"] for part in parts(message) if is_text(part))


def readable(value: Any) -> Iterator[str]:
    """Every text that a model reads, with structured tool arguments as JSON."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from readable(item)
    elif isinstance(value, dict) and not is_media(value):
        for key, item in value.items():
            if key in ARGUMENT_KEYS and isinstance(item, dict | list):
                yield jsontext.dumps(item)
            elif item and key not in _PLUMBING_KEYS and not is_sealed(value, key):
                yield from readable(item)


def strings(value: Any) -> Iterator[str]:
    """The string values anywhere inside JSON."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def size(message: Message) -> int:
    """The message's tokens, framing included. Media gets a bounded estimate, never the length of its base64."""
    texts: list[str] = []
    return _gather(message, texts) + tokens.count(*texts)


def _gather(value: Any, texts: list[str]) -> int:
    """Collects the texts to count, and returns the tokens of everything that is not text."""
    if isinstance(value, str):
        texts.append(value)
        return 0
    if isinstance(value, list):
        return sum(_gather(item, texts) for item in value)
    if not isinstance(value, dict):
        return 0 if value is None else 1
    if is_media(value):
        texts.extend(string(value.get(key)) for key in ("text", "content", "name", "title", "context"))
        return _media_size(value)
    extra = MESSAGE_FRAMING
    for key, item in value.items():
        if key in ARGUMENT_KEYS and isinstance(item, dict | list):
            extra += _gather_json(item, texts)
        elif is_sealed(value, key):
            extra += 0 if key.endswith("signature") else min(len(string(item)) // 8, ENCRYPTED_TOKENS)
        elif key not in _PLUMBING_KEYS or isinstance(item, list):
            extra += _gather(item, texts)
    return extra


def _gather_json(value: Any, texts: list[str]) -> int:
    if isinstance(value, dict):
        texts.extend(value)
        return 1 + sum(2 + _gather_json(item, texts) for item in value.values())
    if isinstance(value, list):
        return 1 + sum(1 + _gather_json(item, texts) for item in value)
    texts.append(value if isinstance(value, str) else str(value))
    return 0


def _media_size(node: Message) -> int:
    if kind(node) in _IMAGES:
        image = node.get("image_url")
        detail = (image if isinstance(image, dict) else node).get("detail")
        return LOW_DETAIL_IMAGE_TOKENS if detail == "low" else IMAGE_TOKENS
    return min(FILE_TOKENS.start + sum(map(len, strings(node))) // 100, FILE_TOKENS.stop - 1)


def tools_size(tools: Sequence[Message]) -> int:
    """Providers render tool definitions in ways of their own. Their JSON, as commonly spaced, is a safe measure."""
    return sum(MESSAGE_FRAMING + tokens.count(json.dumps(tool, ensure_ascii=False, default=str)) for tool in tools)
