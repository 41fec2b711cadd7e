"""A local server that plays a model from a script, as OpenAI chat completions and as Anthropic messages.

    with Model(Failure(429, retry_after=1), Reply(calls=[ToolCall("add", {"a": 1})]), "Done.") as model:
        ...  # Give `model.url` to an Anthropic client, or `model.openai_url` to an OpenAI one.
        assert model.requests[0].body["model"] == "small"

A step is a `Reply`, a `Failure`, a text (short for a `Reply`), or a function from the `Request` to one of those.
Each request takes the next step. After the last, `then` answers; without it, a request fails the test.
"""

import json
import threading
import uuid
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

OPENAI, ANTHROPIC = "/v1/chat/completions", "/v1/messages"

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict[str, str]
    """By lower-case name."""
    body: dict

    @property
    def messages(self):
        return self.body["messages"]


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict | str = field(default_factory=dict)
    """A text goes to an OpenAI client as it is, since models do write broken JSON."""
    id: str = field(default_factory=lambda: f"call_{uuid.uuid4().hex[:24]}")


@dataclass(frozen=True)
class Reply:
    text: str | None = None
    calls: Sequence[ToolCall] = ()
    truncated: bool = False
    """Reports that the reply ran into its token limit. The text is sent as given."""
    delay: float = 0
    refused: bool = False
    off_schema: bool = False
    """Anthropic reports that the reply could not be kept to its schema."""


@dataclass(frozen=True)
class Failure:
    status: int
    message: str = "The script says no."
    retry_after: int | str | None = None
    code: str | None = None
    """OpenAI's `error.code`, such as `context_length_exceeded`."""
    delay: float = 0


class Model:
    def __init__(self, *script, then=None):
        self.requests = []
        self._script = deque(script)
        self._then = then
        self._faults = []
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.answer = self._answer
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.openai_url = f"{self.url}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def play(self, *steps):
        """Adds to the script."""
        with self._lock:
            self._script.extend(steps)

    def stop(self):
        """Ends any delay, and raises what went wrong in the script, which a client would only see as a 500."""
        self._stopping.set()
        self._server.shutdown()
        self._server.server_close()
        if self._faults:
            raise self._faults[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def _answer(self, request):
        step = self._step(request)
        self._stopping.wait(step.delay)
        if isinstance(step, Failure):
            headers = {} if step.retry_after is None else {"Retry-After": str(step.retry_after)}
            return step.status, headers, _error(request, step)
        return 200, {}, (_message if request.path == ANTHROPIC else _completion)(request, step)

    def _step(self, request):
        with self._lock:
            self.requests.append(request)
            if refusal := _refusal(request):
                return refusal
            step = self._script.popleft() if self._script else self._then
        try:
            step = step(request) if callable(step) else step
            assert step is not None, "the script has no step for this request"
        except Exception as error:
            self._faults.append(error)
            return Failure(500, repr(error))
        return Reply(step) if isinstance(step, str) else step


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        except ValueError:
            body = {}
        received = {name.lower(): value for name, value in self.headers.items()}
        status, headers, answer = self.server.answer(Request(self.path.partition("?")[0], received, body))
        payload = json.dumps(answer).encode()
        with suppress(ConnectionError):  # The client may have given up during a delay.
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(payload), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(payload)

    def log_message(self, *_):
        pass


def _refusal(request):
    """What the provider would refuse before any model sees it. It takes no step."""
    if request.path not in (OPENAI, ANTHROPIC):
        return Failure(404, f"No route {request.path}.")
    if request.path == ANTHROPIC and "anthropic-version" not in request.headers:
        return Failure(400, "anthropic-version: header is required")
    required = ("model", "messages", "max_tokens") if request.path == ANTHROPIC else ("model", "messages")
    missing = [name for name in required if not request.body.get(name)]
    return Failure(400, f"{missing[0]}: Field required") if missing else None


def _error(request, failure):
    general = "api_error" if failure.status >= 500 else "invalid_request_error"
    if request.path == ANTHROPIC:
        error = {"type": _ERROR_TYPES.get(failure.status, general), "message": failure.message}
        return {"type": "error", "error": error}
    kind = "server_error" if failure.status >= 500 else general
    return {"error": {"message": failure.message, "type": kind, "param": None, "code": failure.code}}


def _completion(request, reply):
    message = {"role": "assistant", "content": reply.text, "refusal": None}
    for call in reply.calls:
        arguments = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
        function = {"name": call.name, "arguments": arguments}
        message.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function})
    if reply.refused:
        message |= {"content": None, "refusal": reply.text}
    finish = "length" if reply.truncated else "tool_calls" if reply.calls else "stop"
    read, written = _tokens(request.body), _tokens(message)
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": 1_700_000_000,
        "model": request.body["model"],
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": finish}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def _message(request, reply):
    content = [{"type": "text", "text": reply.text}] if reply.text else []
    content += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in reply.calls]
    stop = "max_tokens" if reply.truncated else "tool_use" if reply.calls else "end_turn"
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": content,
        "stop_reason": "refusal" if reply.refused else "schema_enforcement_failed" if reply.off_schema else stop,
        "stop_sequence": None,
        "usage": {"input_tokens": _tokens(request.body), "output_tokens": _tokens(content)},
    }


def _tokens(value):
    return len(json.dumps(value)) // 4
