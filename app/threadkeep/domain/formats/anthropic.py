"""Anthropic Messages. Calls and results are blocks inside messages."""

import re
from collections.abc import Sequence
from typing import Any

from threadkeep.domain.formats import content
from threadkeep.domain.formats.base import (
    SPEAKING_ROLES,
    UNKNOWN_OUTCOME,
    Format,
    FormatName,
    Seen,
    ToolCall,
    ToolResult,
    without,
)
from threadkeep.domain.formats.content import Message

_CALL_ID = re.compile(r"[A-Za-z0-9_-]+")
_OWN_BLOCKS = (*content.THINKING, "image", "document", "search_result", "container_upload")


class Anthropic(Format):
    name = FormatName.ANTHROPIC
    foreign_keys = frozenset(
        {"name", "refusal", "annotations", "audio", "tool_calls", "function_call", "reasoning", "reasoning_content"}
        | {"id", "type", "status", "model", "stop_reason", "stop_sequence", "stop_details", "usage", "container"}
    )
    system_apart = True
    user_at_both_ends = True

    def claims(self, message: Message) -> bool:
        kinds = map(content.kind, content.parts(message))
        return any(kind in _OWN_BLOCKS or kind.endswith(("tool_use", "tool_result")) for kind in kinds)

    def admits(self, message: Message) -> bool:
        return message.get("role") in SPEAKING_ROLES

    def calls(self, message: Message) -> list[ToolCall]:
        return [
            ToolCall(content.string(block.get("id")), content.string(block.get("name")), block.get("input"))
            for block in content.parts(message)
            if _is(block, "tool_use")
        ]

    def split(self, message: Message) -> tuple[list[ToolResult], Message | None]:
        results = [
            ToolResult(content.string(block.get("tool_use_id")), _with_sound_blocks(block))
            for block in content.parts(message)
            if _is(block, "tool_result")
        ]
        if not results:
            return [], message
        return results, _keeping(message, [block for block in message["content"] if not _is(block, "tool_result")])

    def pack(self, results: list[Message], rest: Message | None) -> list[Message]:
        if not results:
            return [rest] if rest else []
        return [{**(rest or {}), "role": "user", "content": [*results, *(rest["content"] if rest else [])]}]

    def unknown_outcome(self, call: ToolCall) -> Message:
        return {"type": "tool_result", "tool_use_id": call.id, "content": UNKNOWN_OUTCOME, "is_error": True}

    def tidy(self, message: Message, earlier: Seen) -> Message | None:
        message = _with_sound_blocks(without(message, *self.foreign_keys))
        blocks = message.get("content")
        if not isinstance(blocks, list):
            return message if content.string(blocks).strip() else None
        unpaired = [b for b in _answers_to_earlier(message) if content.string(b.get("tool_use_id")) not in earlier]
        return _keeping(message, [block for block in blocks if block not in unpaired])

    def usable_id(self, call_id: str, earlier: Seen) -> bool:
        return bool(_CALL_ID.fullmatch(call_id)) and call_id not in earlier

    def with_call_ids(self, message: Message, ids: Sequence[str]) -> Message:
        remaining = iter(ids)
        blocks = [{**block, "id": next(remaining)} if _is(block, "tool_use") else block for block in message["content"]]
        return {**message, "content": blocks}

    def with_result_id(self, payload: Message, call_id: str) -> Message:
        return {**payload, "tool_use_id": call_id}

    def needs_earlier(self, message: Message) -> bool:
        return bool(_answers_to_earlier(message))

    def without_thinking(self, message: Message) -> Message | None:
        if not isinstance(blocks := message.get("content"), list):
            return message
        return _keeping(message, [block for block in blocks if not _is(block, *content.THINKING)])

    def ends_well(self, last: Message) -> bool:
        # A turn that the provider paused in one of its own tools is resumed by sending it back as it is.
        paused = any(_is(block, "server_tool_use", "mcp_tool_use") for block in content.parts(last)[-1:])
        return last.get("role") == "user" or paused


def _is(block: Any, *kinds: str) -> bool:
    return isinstance(block, dict) and content.kind(block) in kinds


def _keeping(message: Message, blocks: list[Any]) -> Message | None:
    if not blocks:
        return None
    return message if len(blocks) == len(message["content"]) else {**message, "content": blocks}


def _with_sound_blocks(node: Message) -> Message:
    if not isinstance(blocks := node.get("content"), list):
        return node
    kept = content.objects([{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks])
    kept = [block for block in kept if not _is(block, "text") or content.string(block.get("text")).strip()]
    return node if kept == blocks else {**node, "content": kept}


def _answers_to_earlier(message: Message) -> list[Message]:
    """Results of the provider's own tools whose call is not in the same message."""
    blocks = content.parts(message)
    answers = [block for block in blocks if content.kind(block).endswith("_tool_result")]
    own = {content.string(block.get("id")) for block in blocks} if answers else set()
    return [block for block in answers if content.string(block.get("tool_use_id")) not in own]
