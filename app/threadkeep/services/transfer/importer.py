"""Receives a file, tells what it is, and has it verified whole before anything is written."""

import tempfile
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import IO

from threadkeep.domain import encoding
from threadkeep.domain.access import Grant
from threadkeep.domain.errors import Code, Refusal
from threadkeep.domain.streams import Kind, StreamRef
from threadkeep.domain.transfer import records
from threadkeep.domain.transfer.json_reader import LINE_BYTES, damaged, too_long
from threadkeep.domain.warnings import Warnings
from threadkeep.scheduling import offload
from threadkeep.services.runtime import Runtime
from threadkeep.services.transfer.import_check import verify
from threadkeep.services.transfer.import_commit import ImportCommit, Imported, Target
from threadkeep.services.transfer.transcript_import import transcribe
from threadkeep.store.spool import Spool


async def into_stream(
    rt: Runtime, grant: Grant, ref: StreamRef, resource: str | None, body: AsyncIterable[bytes], warnings: Warnings
) -> Imported:
    """`resource` is for a thread, in place of the one in the file."""
    is_thread = ref.kind is Kind.THREAD
    if resource is not None and not is_thread:
        raise Refusal(Code.INVALID_REQUEST, "Only a thread belongs to a resource.", field="into_resource")
    resource = grant.narrowed(resource) if is_thread else None
    async with _received(body) as text:
        if not await offload.long(records.is_export, text):
            if not is_thread:
                raise _no_export()
            return await transcribe(rt, grant, ref, resource, text, warnings)
        with closing(Spool()) as spool:
            root, *threads = await offload.long(verify, text, spool, "thread" if is_thread else "resource")
            targets = [Target(root, ref, resource or root.record.resource)]
            targets += [Target(part, ref.sibling(Kind.THREAD, part.record.name), ref.name) for part in threads]
            return await ImportCommit(rt, grant, spool, targets, warnings).run()


async def into_agent(rt: Runtime, grant: Grant, agent: str, body: AsyncIterable[bytes], warnings: Warnings) -> Imported:
    async with _received(body) as text:
        if not await offload.long(records.is_export, text):
            raise _no_export()
        with closing(Spool()) as spool:
            targets = [
                Target(part, StreamRef(grant.tenant, agent, part.record.kind, part.record.name), part.record.resource)
                for part in await offload.long(verify, text, spool, "agent")
            ]
            return await ImportCommit(rt, grant, spool, targets, warnings).run()


def _no_export() -> Refusal:
    return damaged(1, "this is not the header of an export. A transcript can only be imported into a thread.")


@asynccontextmanager
async def _received(body: AsyncIterable[bytes]) -> AsyncIterator[IO[str]]:
    """The file has no name, so nobody else can open it and nothing is left of it after a crash."""
    with tempfile.TemporaryFile() as file:
        line, length, most = 1, 0, LINE_BYTES
        async for chunk in body:
            if not file.tell() and not encoding.of_text(chunk).startswith("utf-8"):
                most = 2 * LINE_BYTES  # UTF-16
            line += chunk.count(b"\n")
            length = len(chunk) - chunk.rfind(b"\n") - 1 if b"\n" in chunk else length + len(chunk)
            if length > most:
                raise too_long(line)
            try:
                await offload.long(file.write, chunk)
            except OSError:
                raise Refusal(Code.OVERLOADED, "The server's temporary folder has no room for this file.") from None
        with encoding.open_text(file) as text:
            yield text
