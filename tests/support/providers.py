"""Says why a provider would refuse a history. It shares no code with the service, so that it can judge it."""

import re
from collections import Counter

SPEAKERS = ("system", "developer", "user", "assistant")
CALLS = ("function_call", "custom_tool_call", "shell_call", "computer_call", "apply_patch_call")
OUTPUTS = tuple(f"{call}_output" for call in CALLS)


def faults(format_, messages):
    return list({"openai-chat": _chat, "openai-responses": _responses, "anthropic": _anthropic}[format_](messages))


def accepted(context):
    """Checks that the provider would take a context of the API, and returns it."""
    assert faults(context["format"], context["messages"]) == [], context["messages"]
    assert isinstance(context["system"], str) if context["format"] == "anthropic" else context["system"] is None
    assert context["tokens"] <= context["max_tokens"]
    return context


def _chat(messages):
    waiting = []
    for index, message in enumerate(messages):
        if message.get("role") == "tool":
            if message.get("tool_call_id") in waiting:
                waiting.remove(message["tool_call_id"])
            else:
                yield f"{index}: a result that does not directly follow its call"
            if message.get("content") is None:
                yield f"{index}: a result without content"
            continue
        if waiting:
            yield f"{index}: calls {waiting} have no result"
        if message.get("role") not in SPEAKERS:
            yield f"{index}: an unknown role"
        calls = message.get("tool_calls")
        if calls is not None and not (isinstance(calls, list) and calls and all(isinstance(c, dict) for c in calls)):
            yield f"{index}: tool_calls is not a list of calls"
            calls = None
        if not calls and message.get("content") in (None, []):
            yield f"{index}: neither content nor calls"
        waiting = [call.get("id") for call in calls or []]
        if not all(isinstance(id_, str) and 0 < len(id_) <= 40 for id_ in waiting):
            yield f"{index}: a call id is missing or too long"
        elif len(set(waiting)) < len(waiting):
            yield f"{index}: two calls share an id"
    if waiting:
        yield f"end: calls {waiting} have no result"


def _responses(items):
    waiting, ids = Counter(), set()
    for index, item in enumerate(items):
        kind = item.get("type", "message")
        if id_ := item.get("id"):
            if id_ in ids:
                yield f"{index}: a repeated item id"
            ids.add(id_)
        if kind == "message" and item.get("role") not in SPEAKERS:
            yield f"{index}: an unknown role"
        elif kind in CALLS:
            if not item.get("call_id"):
                yield f"{index}: a call without a call_id"
            waiting[item.get("call_id")] += 1
        elif kind in OUTPUTS:
            call = item.get("call_id")
            if waiting[call]:
                waiting[call] -= 1
            else:
                yield f"{index}: an output without its call"
            if item.get("output") is None:
                yield f"{index}: `output` is required"
        elif kind == "reasoning":
            after = items[index + 1] if index + 1 < len(items) else {}
            if after.get("role") != "assistant" and not after.get("type", "").endswith(("_call", "reasoning")):
                yield f"{index}: reasoning without the item after it"
    if +waiting:
        yield f"end: calls {list(+waiting)} have no output"


def _anthropic(messages):
    if messages and messages[0].get("role") != "user":
        yield "0: the first turn is not the user's"
    if messages and messages[-1].get("role") != "user":
        yield "end: the last turn is not the user's"
    waiting, ids = [], set()
    for index, message in enumerate(messages):
        role, body = message.get("role"), message.get("content")
        if role not in ("user", "assistant") or set(message) != {"role", "content"}:
            yield f"{index}: an unknown role or field"
        blocks = [{"type": "text", "text": body}] if isinstance(body, str) else body
        if not (isinstance(blocks, list) and blocks and all(isinstance(block, dict) for block in blocks)):
            yield f"{index}: content is empty, or not made of blocks"
            blocks = []
        results = _of_type(blocks, "tool_result")
        inner = [block for result in results if isinstance(result.get("content"), list) for block in result["content"]]
        if any(not (block.get("text") or "").strip() for block in _of_type(blocks + inner, "text")):
            yield f"{index}: a blank text block"
        if Counter(result.get("tool_use_id") for result in results) != Counter(waiting):
            yield f"{index}: the results do not match the calls {waiting}"
        if results and (role != "user" or blocks[: len(results)] != results):
            yield f"{index}: results do not open a user message"
        waiting = [call.get("id") for call in _of_type(blocks, "tool_use")]
        for id_ in waiting:
            if not re.fullmatch(r"[A-Za-z0-9_-]+", str(id_ or "")) or id_ in ids:
                yield f"{index}: a bad or repeated call id"
            ids.add(id_)
    if waiting:
        yield f"end: calls {waiting} have no result"


def _of_type(blocks, kind):
    return [block for block in blocks if block.get("type") == kind]
