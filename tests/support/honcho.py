"""A local server that plays the part of Honcho's API, version 3.0.12, that mirroring uses.

Its summary and conclusions quote the messages, so that a test can see where a text went.
"""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError, field_validator

KEY = "honcho-admin-key"
Id = Annotated[str, Field(max_length=512, pattern=r"^[a-zA-Z0-9_-]+$")]
Metadata = Annotated[dict[str, Any], Field(max_length=100)]


class Shape(BaseModel):
    """Stricter than Honcho, which ignores a misspelt field."""

    model_config = ConfigDict(extra="forbid")


class Observing(Shape):
    observe_me: bool | None = None
    observe_others: bool | None = None


class Named(Shape):
    id: Id
    metadata: Metadata | None = None
    configuration: dict[str, Any] | None = None


class NewSession(Named):
    peers: dict[Id, Observing] | None = None


class NewMessage(Shape):
    content: str = Field(max_length=25_000)
    peer_id: Id
    metadata: Metadata | None = None
    created_at: AwareDatetime | None = None

    @field_validator("content")
    @classmethod
    def _can_be_tokenized(cls, text):
        assert not re.search(r"<\|endof(text|prompt)\|>", text), "disallowed special token"
        return text


class Batch(Shape):
    messages: list[NewMessage] = Field(min_length=1, max_length=100)


class Card(Shape):
    """Honcho keeps its own cards within these bounds."""

    peer_card: list[Annotated[str, Field(max_length=200)]] = Field(max_length=40)


class Paging(Shape):
    reverse: bool = False
    size: int = Field(50, ge=1, le=100)


class ContextQuery(Shape):
    tokens: int | None = Field(None, le=100_000)
    search_query: str | None = None
    peer_target: Id | None = None
    limit_to_session: bool = False
    max_conclusions: int | None = Field(None, ge=1, le=100)


@dataclass
class Session:
    workspace: str
    id: str
    metadata: dict
    messages: list = field(default_factory=list)
    active: bool = True
    """A deleted session stays, as Honcho's does until its queue gets to it, and so do the conclusions from it."""

    @property
    def texts(self):
        return [message["content"] for message in self.messages]


class Honcho:
    """Set `status` or `garbled` at any time. While `open` is clear, contexts wait.

    The batches whose numbers are in `unanswered`, counted from the last reset, are stored and then answered with 504.
    """

    def __init__(self):
        self.workspaces, self.peers, self.cards, self.sessions = set(), {}, {}, {}
        self.invalid = []
        self.open = threading.Event()
        self.reset()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.answer = self._answer
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def reset(self):
        self.status, self.garbled, self.unanswered, self.batches, self.requests = 200, False, set(), 0, []
        self.open.set()

    def of(self, thread):
        """The active sessions that bear the thread's name."""
        return [s for s in list(self.sessions.values()) if s.active and s.metadata.get("thread") == thread.name]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.open.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, method, path, query, authorization, body):
        self.requests.append((method, path))
        if authorization != f"Bearer {KEY}":
            return 401, {"detail": "Invalid JWT"}
        if self.status != 200:
            return self.status, {"detail": "No."}
        routes = {
            "POST ": self._workspace,
            "POST /*/peers": self._peer,
            "PUT /*/peers/*/card": self._card,
            "POST /*/sessions": self._session,
            "DELETE /*/sessions/*": self._delete,
            "POST /*/sessions/*/messages": self._add,
            "POST /*/sessions/*/messages/list": self._list,
            "GET /*/sessions/*/context": self._context,
        }
        for route, handle in routes.items():
            pattern = route.replace(" ", " /v3/workspaces").replace("*", "([^/]+)")
            if match := re.fullmatch(pattern, f"{method} {path}"):
                ids = match.groups()
                if ids and ids[0] not in self.workspaces:
                    break
                if "sessions/*" in route and not (ids in self.sessions and self.sessions[ids].active):
                    break
                try:
                    return handle(ids, query, body)
                except ValidationError as error:
                    self.invalid.append(error)
                    return 422, {"detail": error.errors(include_input=False, include_context=False)}
        return 404, {"detail": "Not Found"}

    def _workspace(self, _ids, _query, body):
        self.workspaces.add(Named.model_validate(body).id)
        return 200, body

    def _peer(self, ids, _query, body):
        peer = Named.model_validate(body)
        self.peers.setdefault((*ids, peer.id), {}).update(peer.configuration or {})
        return 200, body

    def _card(self, ids, _query, body):
        self.cards[ids] = Card.model_validate(body).peer_card
        return 200, body

    def _session(self, ids, _query, body):
        new = NewSession.model_validate(body)
        session = self.sessions.setdefault((*ids, new.id), Session(*ids, new.id, new.metadata or {}))
        return (200, {"id": new.id, "is_active": True}) if session.active else (404, {"detail": "Not Found"})

    def _delete(self, ids, _query, _body):
        self.sessions[ids].active = False
        return 202, {"message": "Deleted."}

    def _add(self, ids, _query, body):
        Batch.model_validate(body)
        self.sessions[ids].messages += body["messages"]
        self.batches += 1
        return (504, {"detail": "Timeout"}) if self.batches in self.unanswered else (201, body["messages"])

    def _list(self, ids, query, body):
        paging, wanted = Paging.model_validate(query), body.get("filters", {}).get("metadata", {})
        found = [m for m in self.sessions[ids].messages if wanted.items() <= m.get("metadata", {}).items()]
        items = (found[::-1] if paging.reverse else found)[: paging.size]
        return 200, {"items": items, "total": len(found), "page": 1, "size": paging.size}

    def _context(self, ids, query, _body):
        asked, session = ContextQuery.model_validate(query), self.sessions[ids]
        alone = asked.limit_to_session and asked.search_query
        sources = [session] if alone else [s for s in self.sessions.values() if s.workspace == session.workspace]
        said = [m["content"] for s in sources for m in s.messages if m["peer_id"] == asked.peer_target]
        conclusions = [f"The user said {text}" for text in said[-(asked.max_conclusions or 100) :]]
        answer = {
            "id": session.id,
            "messages": session.messages[-3:],
            "summary": {"content": f"It began with {session.texts[0]}", "summary_type": "short"},
            "peer_representation": "\n".join(["## Explicit Observations", "", *conclusions]),
            "peer_card": None if alone else self.cards.get((session.workspace, asked.peer_target)),
        }
        self.open.wait(60)
        return 200, [] if self.garbled else answer


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        url, raw = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.server.answer(
            self.command, url.path, dict(parse_qsl(url.query)), self.headers["Authorization"], json.loads(raw or "{}")
        )
        payload = json.dumps(answer).encode()
        with suppress(ConnectionError):  # The client may have given up.
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(payload)))
            self.end_headers()
            self.wfile.write(payload)

    do_GET = do_POST = do_PUT = do_DELETE = _serve  # noqa: N815

    def log_message(self, *_):
        pass
