"""A scripted model behind OpenAI's Chat Completions, Anthropic's Messages and Gemini's generateContent."""

import json
import threading
from dataclasses import dataclass, field

from stand_ins import LocalServer

SIGNATURE = "c2lnbmVkIGJ5IHRoZSBtb2RlbCD7_-8="


@dataclass
class Calls:
    """A step of the script that calls a tool once for each set of arguments. Any other step is a text."""

    name: str
    arguments: list


@dataclass
class Stalls:
    """A streamed reply that stops after its first words, until the test ends."""

    text: str


@dataclass
class Request:
    body: dict
    system: str = ""
    said: list = field(default_factory=list)
    """Each text, call and result, as (who, text)."""

    @property
    def text(self):
        return "\n".join(text for _, text in self.said)


class Providers(LocalServer):
    """Its call ids repeat from reply to reply, as those of some local models do."""

    def __init__(self):
        super().__init__()
        self.ended = threading.Event()

    def __exit__(self, *_):
        self.ended.set()
        super().__exit__()

    def answer(self, request, body):
        body, path = json.loads(body), request.path
        read, reply = (_read_gemini, _gemini) if "contents" in body else (_read_messages, _chat)
        reply = _anthropic if "/messages" in path else reply
        self.requests.append(asked := read(body))
        if not _is_paired(asked.said):
            error = {"error": {"code": 400, "message": "Each call needs a result, right after it."}}
            return 400, {"Content-Type": "application/json"}, json.dumps(error).encode()
        step = self.script.pop(0)
        whole, events = reply(step.text if isinstance(step, Stalls) else step)
        if not (body.get("stream") or "alt=sse" in path):
            return 200, {"Content-Type": "application/json"}, json.dumps(whole).encode()
        request.send_response(200)
        request.send_header("Content-Type", "text/event-stream")
        request.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            request.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            if isinstance(step, Stalls):
                self.ended.wait(30)
                break
        return None


def _is_paired(said):
    waiting = 0
    for who, _ in said:
        if who == "user" and waiting:
            return False
        waiting += {"call": 1, "result": -1}.get(who, 0)
        if waiting < 0:
            return False
    return waiting == 0


def _read_messages(body):
    asked = Request(body, _text(body.get("system", "")))
    for message in body["messages"]:
        role, content = message["role"], message.get("content") or []
        if role in ("system", "developer"):
            asked.system += _text(content)
            continue
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            who = {"tool_use": "call", "tool_result": "result", "text": "result" if role == "tool" else role}
            said = block.get("text") or block.get("name") or _text(block.get("content", ""))
            asked.said.append((who.get(block["type"], block["type"]), said))
        asked.said += [("call", call["function"]["name"]) for call in message.get("tool_calls", ())]
    return asked


def _read_gemini(body):
    asked = Request(body, _text(body.get("systemInstruction", {}).get("parts", "")))
    for content in body["contents"]:
        for part in content["parts"]:
            if "functionCall" in part:
                asked.said.append(("call", part["functionCall"]["name"]))
            elif "functionResponse" in part:
                asked.said.append(("result", str(*part["functionResponse"]["response"].values())))
            else:
                asked.said.append((content["role"].replace("model", "assistant"), part.get("text", "")))
    return asked


def _text(content):
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _chat(step):
    if isinstance(step, Calls):
        functions = [{"name": step.name, "arguments": json.dumps(arguments)} for arguments in step.arguments]
        calls = [{"index": n, "id": f"call_{n}", "type": "function", "function": f} for n, f in enumerate(functions)]
        message, deltas, reason = {"content": None, "tool_calls": calls}, [{"tool_calls": calls}], "tool_calls"
    else:
        message, deltas, reason = {"content": step}, [{"content": half} for half in _halves(step)], "stop"

    def answer(kind, reason, **choice):
        choices = [{"index": 0, "finish_reason": reason, **choice}]
        return {"id": "chat", "object": kind, "created": 1, "model": "scripted", "choices": choices}

    events = [answer("chat.completion.chunk", None, delta={"role": "assistant", **delta}) for delta in deltas]
    whole = answer("chat.completion", reason, message={"role": "assistant", **message})
    return whole, [*events, answer("chat.completion.chunk", reason, delta={})]


def _anthropic(step):
    blocks = [{"type": "thinking", "thinking": "Let me see.", "signature": SIGNATURE}]
    if isinstance(step, Calls):
        calls = enumerate(step.arguments)
        blocks += [{"type": "tool_use", "id": f"toolu_{n}", "name": step.name, "input": given} for n, given in calls]
    else:
        blocks.append({"type": "text", "text": step})
    reason, usage = "tool_use" if isinstance(step, Calls) else "end_turn", {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg", "type": "message", "role": "assistant", "model": "scripted", "usage": usage}
    events = [{"type": "message_start", "message": {**message, "content": []}}]
    for index, block in enumerate(blocks):
        start, deltas = block, []
        if block["type"] == "thinking":
            start = {**block, "thinking": "", "signature": ""}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in ("thinking", "signature")]
        elif block["type"] == "text":
            start, deltas = {**block, "text": ""}, [{"type": "text_delta", "text": block["text"]}]
        else:
            start = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}, {"type": "message_stop"}]
    return {**message, "content": blocks, "stop_reason": reason}, events


def _gemini(step):
    def answer(parts, **candidate):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **candidate}]}

    if isinstance(step, Calls):
        parts = [{"functionCall": {"name": step.name, "args": arguments}} for arguments in step.arguments]
        parts[0]["thoughtSignature"] = SIGNATURE
        return (whole := answer(parts, finishReason="STOP")), [whole]
    first, second = _halves(step)
    events = [answer([{"text": first}]), answer([{"text": second}], finishReason="STOP")]
    return answer([{"text": step}], finishReason="STOP"), events
