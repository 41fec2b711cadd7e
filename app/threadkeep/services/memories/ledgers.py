"""Loads the memories of an index's owner, after indexing what its streams have added."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from threadkeep.domain.memories.ledger import Ledger
from threadkeep.domain.search.index import INDEX_VERSION
from threadkeep.domain.streams import Stream, StreamRef
from threadkeep.scheduling import offload
from threadkeep.services.runtime import Runtime
from threadkeep.services.search import indexer
from threadkeep.store import memories, streams
from threadkeep.store.memories import Freshness
from threadkeep.store.query import Connection

_CATCH_UP_SECONDS = 1.0
"""No more indexing is started after this long, and a page is given up after five times as long."""
_WORK_A_CHARACTER = 8


@dataclass(frozen=True)
class Loaded:
    ledger: Ledger
    behind: Sequence[StreamRef]
    """The streams whose newest events it may lack."""


async def load(rt: Runtime, connection: Connection, owner: StreamRef, *, skip: StreamRef | None = None) -> Loaded:
    """It takes one statement while nothing has changed. Call it outside a transaction. `skip` may stay unindexed."""
    fresh = await _caught_up(rt, connection, owner, skip)
    if fresh.revision is None:
        return Loaded(Ledger(), fresh.behind)
    if cached := rt.contexts.ledger(owner, fresh.revision):
        return Loaded(cached, fresh.behind)
    rows = await memories.live(connection, owner.id)
    found = await streams.find_all(connection, list({row["member_id"] for row in rows}))
    members = {id_: stream for id_, stream in found.items() if indexer.owner_of(stream) == owner}
    # Some of what these said may have been hidden or erased since it was indexed. Only their marks can be relied on.
    moved = {id_ for row in rows if (id_ := row["member_id"]) in members and members[id_].epoch != row["epoch"]}

    def fold() -> Ledger:
        bare = {id_: _without_settings(stream) for id_, stream in members.items()}
        entries = ((row["member_id"], memories.entry_of(row)) for row in rows if row["member_id"] in members)
        return Ledger((bare[id_], replace(entry, statements=()) if id_ in moved else entry) for id_, entry in entries)

    ledger = await offload.by_size(_WORK_A_CHARACTER * sum(len(row["statements"]) for row in rows), fold)
    if not moved:
        rt.contexts.put_ledger(owner, fresh.revision, ledger)
    return Loaded(ledger, list({*fresh.behind, *(members[id_].ref for id_ in moved)}))


async def of_stream(rt: Runtime, ref: StreamRef) -> Loaded:
    """Those of a resource, or those that a thread shares."""
    async with rt.db.connection() as connection:
        return await load(rt, connection, indexer.owner_of(await streams.get(connection, ref)))


def _without_settings(stream: Stream) -> Stream:
    return replace(stream, metadata={}, policy={})


async def _caught_up(rt: Runtime, connection: Connection, owner: StreamRef, skip: StreamRef | None) -> Freshness:
    fresh = await memories.freshness(connection, owner)
    if fresh.version not in (None, INDEX_VERSION):
        async with connection.transaction(isolation="read_committed"):
            await indexer.discard(connection, owner)
        fresh = await memories.freshness(connection, owner)
    if not (behind := [ref for ref in fresh.behind if ref != skip]):
        return fresh
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    with suppress(TimeoutError):
        async with asyncio.timeout(_CATCH_UP_SECONDS * 5):
            while behind and time.monotonic() < deadline:
                if await indexer.advance(connection, behind[0], embed=rt.embedder is not None):
                    behind.pop(0)
    # A stream that was written to again meanwhile is not behind as far as this request is concerned.
    now = await memories.freshness(connection, owner)
    return now._replace(behind=[ref for ref in now.behind if ref == skip or ref in behind])
