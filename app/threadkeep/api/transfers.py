"""Export and import."""

from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Query, Response
from fastapi.responses import StreamingResponse

from threadkeep.api.http.calls import Call
from threadkeep.api.http.routing import Routes
from threadkeep.api.http.schemas import Answer
from threadkeep.domain.access import Scope
from threadkeep.domain.errors import Code, Refusal
from threadkeep.domain.fields import Name
from threadkeep.domain.streams import Kind
from threadkeep.domain.transfer.records import Abort, encode
from threadkeep.services.transfer import exporter, importer
from threadkeep.services.transfer.import_commit import Imported
from threadkeep.services.writer import Attempt

routes = Routes("transfers")

_MEDIA_TYPE = "application/x-ndjson"
_FILE = {"content": {_MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}}
_EXPORT: dict[str, Any] = {"errors": [Code.NOT_FOUND], "spec": {"responses": {"200": _FILE}}}
_IMPORT: dict[str, Any] = {
    # A file brings its own policy, and so can set `retention_days`.
    "needs": [Scope.WRITE, Scope.ERASE],
    "status": 201,
    # A confined key's thread is not created before the file is verified.
    "creates_late": True,
    "errors": [Code.INVALID_IMPORT, Code.IMPORT_CONFLICT, Code.RESOURCE_CONFLICT, Code.BODY_TOO_LARGE],
    "spec": {"requestBody": {"required": True, **_FILE}},
}


class ImportResult(Answer):
    streams: int
    """In the file."""
    events: int
    """Written by this request."""
    skipped: int
    """Events of the file that were there already."""
    seq: int
    """The head of the file's first stream."""


@routes.stream("GET", "/export", id="export_{kind}", **_EXPORT)
async def export_stream(call: Call) -> Response:
    """Export the whole log as JSON Lines.

    A resource includes its threads. The file is whole only if its last line is an `end` record.
    """
    return _download(call, await exporter.of_stream(call.rt, call.ref))


@routes.agent("GET", "/export", id="export_agent", **_EXPORT)
async def export_agent(call: Call) -> Response:
    """Export every resource and thread of the agent as one file of JSON Lines."""
    return _download(call, await exporter.of_agent(call.rt, call.tenant, call.agent))


# A resource's file names threads, and would take over any that have no resource.
@routes.stream("POST", "/import", id="import_{kind}", spreads_from=Kind.RESOURCE, **_IMPORT)
async def import_stream(
    call: Call,
    resource_name: Annotated[
        Name | None, Query(alias="into_resource", description="For a thread: its resource, in place of the file's.")
    ] = None,
) -> ImportResult:
    """Import an export or, into a thread, a provider's transcript.

    The file is verified first. The target must be empty or a prefix of it, so a repeat writes nothing.
    """
    attempt = call.attempt()
    imported = await importer.into_stream(call.rt, call.grant, call.ref, resource_name, _upload(call), attempt.warnings)
    return _result(attempt, imported)


@routes.agent("POST", "/import", id="import_agent", **_IMPORT)
async def import_agent(call: Call) -> ImportResult:
    """Import any export. Its streams keep their names."""
    attempt = call.attempt()
    return _result(attempt, await importer.into_agent(call.rt, call.grant, call.agent, _upload(call), attempt.warnings))


def _download(call: Call, chunks: AsyncIterator[bytes]) -> Response:
    async def while_allowed() -> AsyncIterator[bytes]:
        try:
            async for chunk in chunks:
                await call.recheck()
                yield chunk
        except Refusal as refusal:
            yield encode(Abort(detail=refusal.detail))

    call.ticket.step_aside()
    return StreamingResponse(while_allowed(), media_type=_MEDIA_TYPE, headers={"Cache-Control": "no-store"})


def _upload(call: Call) -> AsyncIterator[bytes]:
    call.finish_even_if_left()
    if call.headers.get("content-encoding", "identity").lower() != "identity":
        raise Refusal(Code.INVALID_REQUEST, "Send the file uncompressed.", field="Content-Encoding")
    return call.chunks()


def _result(attempt: Attempt, imported: Imported) -> ImportResult:
    attempt.replayed = imported.skipped > 0 and not imported.events
    return ImportResult(**vars(imported))
