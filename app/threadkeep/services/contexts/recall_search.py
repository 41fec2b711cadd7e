"""Searches a thread and its resource on behalf of a context."""

from dataclasses import dataclass, replace

from threadkeep.domain import quoting
from threadkeep.domain.context import recall
from threadkeep.domain.context.inputs import Heads, Recalled
from threadkeep.domain.search import chunks
from threadkeep.domain.search.chunks import HitKind
from threadkeep.domain.streams import Stream, StreamRef
from threadkeep.domain.texts import speaker
from threadkeep.services.runtime import Runtime
from threadkeep.services.search import searcher
from threadkeep.services.search.searcher import Hit, SearchQuery
from threadkeep.store import streams

_CANDIDATES = 80
"""Many of the best hits are in the window already."""


@dataclass(frozen=True)
class Search:
    thread: Stream
    """As it stood before the search, with the resource that was searched."""
    recalled: Recalled

    def holds_for(self, heads: Heads) -> bool:
        """False if the thread or its resource has changed in a way that the hits may contradict."""
        epochs = {stream.ref: stream.epoch for stream in heads.streams}
        read = (self.thread, *self.recalled.sources)
        return self.thread.resource == heads.thread.resource and all(
            epochs.get(s.ref, s.epoch) == s.epoch for s in read
        )


async def search(rt: Runtime, ref: StreamRef, query: SearchQuery, joins: str | None) -> Search:
    """`joins` is the resource that the turn names. A search may index, so it runs before any stream is locked."""
    async with rt.db.connection() as connection:
        thread = await streams.get(connection, ref)
        # What a thread holds already is not in the index of a resource that it is only now joining.
        left_out = bool(joins and thread.head and not thread.resource)
        thread.resource = thread.resource or joins
        alone = None if thread.resource else ref.name
        query = replace(query, thread=alone, resource=thread.resource, limit=_CANDIDATES)
        found = await searcher.find_on(connection, query)
    notes = [recall.note(hit.stream.ref, hit.event.seq, _source(hit), hit.event.time, hit.text) for hit in found.hits]
    sources = {hit.stream.ref: hit.stream for hit in found.hits}
    return Search(thread, Recalled(notes, list(sources.values()), complete=not (found.pending or left_out)))


def _source(hit: Hit) -> str:
    if hit.kind is not HitKind.MESSAGE:
        return hit.kind
    name = chunks.speaker_of(hit.event)[:60]
    return f"{speaker(hit.event)} by {quoting.name(name)}" if name else speaker(hit.event)
