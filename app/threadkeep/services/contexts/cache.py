"""The contexts that this process gave last, each with the memory that it was built on.

An entry only spares reading again what cannot have changed. Every request compares it with the database's heads,
epochs and newest receipt, so any process can serve any request, and erased text is never served from here.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from cachetools import TTLCache

from threadkeep.domain.context.chain import Context
from threadkeep.domain.context.memory import StreamMemory
from threadkeep.domain.footprint import ENOUGH, footprint
from threadkeep.domain.streams import StreamRef

LIFETIME_SECONDS = 120
"""So erased text soon leaves the memory of every process, although none is told of the erasure."""
_SWEEP_SECONDS = 5
_ENTRIES_AT_LEAST = 4
"""No entry may take more than this share of the cache."""


@dataclass(frozen=True)
class CachedContext:
    context: Context
    memory: Sequence[StreamMemory]
    context_bytes: int

    def size(self) -> int:
        return self.context_bytes + sum(stream.footprint for stream in self.memory)

    def leads_to(self, context: Context) -> bool:
        """Whether the other context is this one, or extends it."""
        return max(self.context.lineage) in context.lineage


class ContextCache:
    def __init__(self, most_bytes: int, lifetime_seconds: float = LIFETIME_SECONDS) -> None:
        self._entries: TTLCache[tuple[UUID, bytes], CachedContext] = TTLCache(
            most_bytes, lifetime_seconds, getsizeof=CachedContext.size
        )
        self._largest = min(most_bytes // _ENTRIES_AT_LEAST, ENOUGH)
        self._sweep_seconds = min(_SWEEP_SECONDS, lifetime_seconds)
        self._sweep: asyncio.TimerHandle | None = None

    def get(self, thread: StreamRef, settings: bytes) -> CachedContext | None:
        return self._entries.get((thread.id, settings))

    def put(self, context: Context, memory: Sequence[StreamMemory]) -> None:
        """Call it once the receipt is committed."""
        key = context.thread.id, context.receipt.settings
        earlier = self._entries.pop(key, None)
        if earlier and earlier.leads_to(context):
            added = [context.lineage[number] for number in context.lineage.keys() - earlier.context.lineage.keys()]
            size = earlier.context_bytes + footprint(context.messages[len(earlier.context.messages) :], added)
            size += footprint(context.receipt.state.caller)
        else:
            size = footprint(context)
        if (entry := CachedContext(context, memory, size)).size() < self._largest:
            self._entries[key] = entry
            self._sweep = self._sweep or asyncio.get_running_loop().call_later(self._sweep_seconds, self._expire)

    def _expire(self) -> None:
        """The library drops old entries only while it is used."""
        self._entries.expire()
        loop = asyncio.get_running_loop()
        self._sweep = loop.call_later(self._sweep_seconds, self._expire) if self._entries else None
