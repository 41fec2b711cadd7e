"""A request, with what every route needs from it: the runtime, the caller, the stream and the body."""

import asyncio
from collections.abc import AsyncIterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from fastapi import Request

from threadkeep.api.http.request_log import RequestLog
from threadkeep.api.http.schemas import Write
from threadkeep.domain import jsontext, limits
from threadkeep.domain.access import Grant
from threadkeep.domain.errors import Code, Refusal
from threadkeep.domain.fields import label_fault, name_fault
from threadkeep.domain.streams import Kind, StreamRef
from threadkeep.scheduling.offload import LARGE
from threadkeep.services import confinement
from threadkeep.services.keys import Authenticator
from threadkeep.services.runtime import Runtime
from threadkeep.services.watcher import Watcher
from threadkeep.services.writer import Attempt


class Call(Request):
    grant: Grant
    written: Attempt | None = None
    _raw = b""
    parsed: Any = None

    @property
    def rt(self) -> Runtime:
        rt: Runtime = self.scope["state"]["rt"]
        return rt

    @property
    def authenticator(self) -> Authenticator:
        authenticator: Authenticator = self.scope["state"]["authenticator"]
        return authenticator

    @property
    def watcher(self) -> Watcher:
        watcher: Watcher = self.scope["state"]["watcher"]
        return watcher

    @property
    def log(self) -> RequestLog:
        log: RequestLog = self.scope["log"]
        return log

    def step_aside(self) -> None:
        """For a request that only waits: gives up its place among those that the process takes on at once."""
        self.scope["state"]["capacity"].leave(self.log)

    @property
    def names_stream(self) -> bool:
        return any(kind in self.path_params for kind in Kind)

    async def recheck(self) -> None:
        """For an answer that waits or streams: refuses once the key is void, or no longer reaches the stream."""
        await self.authenticator.recheck(self.grant)
        if self.names_stream:
            await confinement.check(self.rt, self.grant, self.ref)

    @property
    def tenant(self) -> str:
        return self.grant.tenant

    @cached_property
    def agent(self) -> str:
        return self._name("agent")

    @cached_property
    def ref(self) -> StreamRef:
        """The thread or resource in the path."""
        kind = Kind.THREAD if "thread" in self.path_params else Kind.RESOURCE
        return StreamRef(self.tenant, self.agent, kind, self._name(kind))

    def _name(self, parameter: str) -> str:
        name: str = unquote(self.path_params[parameter])
        if fault := name_fault(name):
            raise _bad_label(name, f"The {parameter}'s name {fault}.", parameter)
        return name

    def attempt(self, write: Write | None = None, *, content: Any = None) -> Attempt:
        """`content` says what was asked when that is not a JSON body."""
        key = self.headers.get("idempotency-key")
        if key is not None and (fault := label_fault(key)):
            raise _bad_label(key, f"The Idempotency-Key {fault}.", "Idempotency-Key")
        others = {name: value for name, value in self.path_params.items() if name not in ("agent", *Kind)}
        request = [self.log.operation, others, self.parsed if content is None else content]
        self.written = Attempt(key, request, write.expected_seq if write else None, len(self._raw))
        return self.written

    async def chunks(self, most: int) -> AsyncIterator[bytes]:
        """The body as it arrives. One that is too large is refused unread if it says so, or else once it shows."""
        declared = self.headers.get("content-length", "")
        size = 0
        if not (declared.isdigit() and int(declared) > most):
            async for chunk in self.stream():
                if (size := size + len(chunk)) > most:
                    break
                yield chunk
            else:
                return
        detail = f"A request body may be {most // 2**20} MiB. Send fewer events at a time."
        raise Refusal(Code.BODY_TOO_LARGE, detail, limit="body_bytes")

    async def read_bytes(self) -> bytes:
        encoding = self.headers.get("content-encoding", "identity")
        if encoding.lower() != "identity":
            raise Refusal(Code.INVALID_REQUEST, "Send the body uncompressed.", field="Content-Encoding")
        self._raw = b"".join([chunk async for chunk in self.chunks(limits.BODY_BYTES)])
        return self._raw

    async def read_json(self) -> Any:
        """Reads the body as JSON whatever its content type says. No body at all is an empty object."""
        raw = await self.read_bytes()
        if len(raw) >= LARGE:
            self.parsed = await asyncio.to_thread(jsontext.parse, raw)
        else:
            self.parsed = jsontext.parse(raw) if raw.strip() else {}
        if not isinstance(self.parsed, dict):
            raise Refusal(Code.INVALID_REQUEST, "The body must be a JSON object.", field="body")
        return self.parsed

    # FastAPI reads a route's body through these two, after `read_json` has done the work.
    async def body(self) -> bytes:
        return self._raw or b"{}"

    async def json(self) -> Any:
        return self.parsed


def _bad_label(text: str, detail: str, field: str) -> Refusal:
    if len(text) > limits.NAME_CHARACTERS:
        return Refusal(Code.LIMIT_EXCEEDED, detail, field=field, limit="name_characters")
    return Refusal(Code.INVALID_REQUEST, detail, field=field)
