"""Local servers: a gateway that fails on cue in front of the real service, and a model that follows a script."""

import json
import threading
import uuid
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if answer := self.server.answer(self, body):
            status, headers, content = answer
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(content)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass


class LocalServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests = [], []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Gateway(LocalServer):
    """A step of its script is an answer to give, or "drop": pass the request on, and hang up."""

    def __init__(self, upstream):
        super().__init__()
        self.upstream = upstream.removeprefix("http://")

    def answer(self, request, body):
        self.requests.append(request.headers)
        step = self.script.pop(0) if self.script else None
        if isinstance(step, tuple):
            return step
        connection = HTTPConnection(self.upstream)
        connection.request(request.command, request.path, body, dict(request.headers))
        response = connection.getresponse()
        answer = response.status, {"Content-Type": response.headers["Content-Type"]}, response.read()
        connection.close()
        return None if step == "drop" else answer


def says(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "content": content}


def calls(name, **arguments):
    call_id = f"call_{uuid.uuid4().hex}"
    return {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)}


class ScriptedModel(LocalServer):
    """OpenAI's Responses API. A step of its script is an output item, a list of them, or None for a stream that
    stops after its first words and waits for the client to hang up."""

    def answer(self, request, body):
        asked, headers = json.loads(body), {"Content-Type": "application/json"}
        self.requests.append(asked)
        made, answered = (
            sorted(item["call_id"] for item in asked["input"] if item.get("type") == kind)
            for kind in ("function_call", "function_call_output")
        )
        if made != answered:
            error = {"type": "invalid_request_error", "message": "Each function call needs one output."}
            return 400, headers, json.dumps({"error": error}).encode()
        if (step := self.script.pop(0)) is None:
            request.send_response(200)
            request.send_header("Content-Type", "text/event-stream")
            request.end_headers()
            request.wfile.write(b'data: {"type": "response.output_text.delta", "delta": "Once"}\n\n')
            request.rfile.read()
            return None
        response = {
            "id": f"resp_{uuid.uuid4().hex}",
            "object": "response",
            "created_at": 0,
            "status": "completed",
            "model": asked["model"],
            "output": [{**item, "status": "completed"} for item in (step if isinstance(step, list) else [step])],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }
        if not asked.get("stream"):
            return 200, headers, json.dumps(response).encode()
        event = json.dumps({"type": "response.completed", "sequence_number": 0, "response": response})
        return 200, {"Content-Type": "text/event-stream"}, f"event: response.completed\ndata: {event}\n\n".encode()
