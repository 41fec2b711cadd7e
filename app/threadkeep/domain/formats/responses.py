"""OpenAI Responses. A history is a list of items, and one model reply is often several of them."""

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

_OWN_PARTS = ("input_text", "output_text", "input_image", "input_file")
_ANSWERED_BY_CALLER = (
    "function_call",
    "custom_tool_call",
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
    "computer_call",
    "tool_search_call",
)


class Responses(Format):
    name = FormatName.RESPONSES
    text_parts = ("input_text", "output_text")
    foreign_keys = frozenset(
        {"name", "refusal", "annotations", "audio", "tool_calls", "function_call", "reasoning_content", "stop_reason"}
    )

    def claims(self, message: Message) -> bool:
        is_item = content.kind(message) not in ("", "message") and ("role" not in message or "content" not in message)
        return is_item or any(content.kind(part) in _OWN_PARTS for part in content.parts(message))

    def admits(self, message: Message) -> bool:
        return message.get("role") in SPEAKING_ROLES or content.kind(message) not in ("", "message")

    def calls(self, message: Message) -> list[ToolCall]:
        kind = content.kind(message)
        if kind not in _ANSWERED_BY_CALLER or message.get("execution") == "server":
            return []
        keys = ("arguments", "input", "action", "operation")
        arguments = next((message[key] for key in keys if key in message), None)
        return [ToolCall(content.string(message.get("call_id")), content.string(message.get("name")), arguments, kind)]

    def split(self, message: Message) -> tuple[list[ToolResult], Message | None]:
        kind = content.kind(message)
        call_kind = "tool_search_call" if kind == "tool_search_output" else kind.removesuffix("_output")
        if call_kind == kind or call_kind not in _ANSWERED_BY_CALLER or message.get("execution") == "server":
            return [], message
        if kind in ("function_call_output", "custom_tool_call_output") and message.get("output") is None:
            message = {**message, "output": ""}
        # A local shell's output names its call in `id`.
        return [ToolResult(content.string(message.get("call_id") or message.get("id")), message)], None

    def unknown_outcome(self, call: ToolCall) -> Message | None:
        answer = {"type": f"{call.type}_output", "call_id": call.id}
        match call.type:
            case "computer_call":
                return None
            case "tool_search_call":
                return {**answer, "type": "tool_search_output", "execution": "client", "tools": []}
            case "shell_call":
                output = {"stdout": "", "stderr": UNKNOWN_OUTCOME, "outcome": {"type": "timeout"}}
                return {**answer, "output": [output]}
            case "apply_patch_call":
                return {**answer, "status": "failed", "output": UNKNOWN_OUTCOME}
            case "local_shell_call":
                return {**answer, "id": call.id, "output": UNKNOWN_OUTCOME}
        return {**answer, "output": UNKNOWN_OUTCOME}

    def tidy(self, message: Message, earlier: Seen) -> Message | None:
        if content.string(message.get("id")) not in earlier:
            return message
        return None if self.needs_sequel(message) else without(message, "id")

    def usable_id(self, call_id: str, earlier: Seen) -> bool:
        return bool(call_id)

    def with_call_ids(self, message: Message, ids: Sequence[str]) -> Message:
        return {**message, "call_id": ids[0]}

    def with_result_id(self, payload: Message, call_id: str) -> Message:
        return {**payload, "call_id": call_id}

    def continues(self, reply: Sequence[Message], message: Message) -> bool:
        # Plain assistant messages stay apart, or a thread of nothing else would be one indivisible unit.
        return _from_model(message) and _from_model(reply[0]) and any("role" not in item for item in reply[:2])

    def needs_sequel(self, message: Message) -> bool:
        return content.kind(message) == "reasoning"

    def needs_earlier(self, message: Message) -> bool:
        return content.kind(message) == "mcp_approval_response"


def _from_model(item: Message) -> bool:
    kind = content.kind(item)
    return (
        item.get("role") == "assistant"
        or item.get("execution") == "server"
        or kind in ("reasoning", "mcp_list_tools", "mcp_approval_request")
        or kind.endswith("_call")
    )
