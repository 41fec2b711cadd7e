"""Searches a thread and its resource on behalf of a context."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from threadkeep.domain import quoting
from threadkeep.domain.context import recall
from threadkeep.domain.context.addition import Inclusion, Part
from threadkeep.domain.context.notes import Note
from threadkeep.domain.search import chunks
from threadkeep.domain.search.chunks import HitKind
from threadkeep.domain.streams import Kind, StreamRef
from threadkeep.domain.texts import speaker
from threadkeep.services.contexts.saver import Sitting
from threadkeep.services.search import searcher
from threadkeep.services.search.searcher import Hit, SearchQuery
from threadkeep.store import streams

_CANDIDATES = 80
"""Many of the best hits are in the window already."""


async def search(sitting: Sitting, question: SearchQuery) -> list[Hit]:
    thread = sitting.thread
    alone = None if sitting.resource else thread.ref.name
    question = replace(question, thread=alone, resource=thread.stream.resource, limit=_CANDIDATES)
    found = await searcher.find_on(thread.connection, question)
    views = {view.ref: view for view in sitting.views}
    hits = [hit for hit in found.hits if hit.stream.ref not in views or hit.event.seq <= views[hit.stream.ref].seq]
    sitting.quoted = list({hit.stream.ref: hit.stream for hit in hits if hit.stream.ref not in views}.values())
    return hits


def held_by(included: Iterable[Inclusion]) -> set[tuple[str, int]]:
    """A digest only alludes to its events, so they may still be recalled."""
    return {(entry.stream, seq) for entry in included if entry.part is not Part.DIGEST for seq in entry.seqs}


def notes_of(hits: Iterable[Hit], held: set[tuple[str, int]]) -> list[Note]:
    """The best hits that the context does not hold."""
    return [
        recall.note(hit.stream.ref, hit.event.seq, _source(hit), hit.event.time, hit.text)
        for hit in hits
        if (hit.stream.ref.label, hit.event.seq) not in held
    ][: recall.HITS]


def _source(hit: Hit) -> str:
    if hit.kind is not HitKind.MESSAGE:
        return hit.kind
    name = chunks.speaker_of(hit.event)[:60]
    return f"{speaker(hit.event)} by {quoting.name(name)}" if name else speaker(hit.event)


async def epoch_moved(sitting: Sitting, epochs: Mapping[str, int]) -> bool:
    """Whether something was hidden or erased in another thread that the chain has recalled from."""
    threads: dict[StreamRef, int] = {sitting.thread.ref.sibling(Kind.THREAD, name): at for name, at in epochs.items()}
    now = await streams.find_all(sitting.thread.connection, [ref.id for ref in threads])
    return any(ref.id not in now or now[ref.id].epoch != epoch for ref, epoch in threads.items())
