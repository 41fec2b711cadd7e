"""OpenAI Chat Completions."""

from collections.abc import Sequence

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

_LONGEST_CALL_ID = 40
_OWN_PARTS = ("image_url", "input_audio", "file")


class Chat(Format):
    name = FormatName.CHAT
    foreign_keys = frozenset({"type", "stop_reason"})

    def claims(self, message: Message) -> bool:
        return (
            message.get("role") in ("tool", "function")
            or bool(message.get("tool_calls") or message.get("function_call"))
            or any(content.kind(part) in _OWN_PARTS for part in content.parts(message))
        )

    def admits(self, message: Message) -> bool:
        return message.get("role") in (*SPEAKING_ROLES, "tool", "function")

    def calls(self, message: Message) -> list[ToolCall]:
        calls = []
        for call in content.objects(message.get("tool_calls")):
            tool = call.get("function") or call.get("custom")
            tool = tool if isinstance(tool, dict) else {}
            arguments = tool.get("arguments", tool.get("input"))
            calls.append(ToolCall(content.string(call.get("id")), content.string(tool.get("name")), arguments))
        return calls

    def split(self, message: Message) -> tuple[list[ToolResult], Message | None]:
        if message.get("role") != "tool":
            return [], message
        payload = message if message.get("content") not in (None, []) else {**message, "content": ""}
        return [ToolResult(content.string(message.get("tool_call_id")), payload)], None

    def unknown_outcome(self, call: ToolCall) -> Message:
        return {"role": "tool", "tool_call_id": call.id, "content": UNKNOWN_OUTCOME}

    def tidy(self, message: Message, earlier: Seen) -> Message | None:
        stored = message.get("tool_calls")
        if not (calls := content.objects(stored)):
            message = message if stored is None else without(message, "tool_calls")
        elif calls != stored:
            message = {**message, "tool_calls": calls}
        says_nothing = message.get("content") in (None, [])
        if says_nothing and not any(message.get(key) for key in ("tool_calls", "function_call", "refusal", "audio")):
            return None
        return message

    def needs_earlier(self, message: Message) -> bool:
        return message.get("role") == "function"

    def usable_id(self, call_id: str, earlier: Seen) -> bool:
        return 0 < len(call_id) <= _LONGEST_CALL_ID

    def with_call_ids(self, message: Message, ids: Sequence[str]) -> Message:
        calls = content.objects(message["tool_calls"])
        return {**message, "tool_calls": [{**call, "id": id_} for call, id_ in zip(calls, ids, strict=True)]}

    def with_result_id(self, payload: Message, call_id: str) -> Message:
        return {**payload, "tool_call_id": call_id}
