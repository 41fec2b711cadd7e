"""Adds, corrects and forgets memories. Each change is indexed before it is acknowledged."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from threadkeep.domain.errors import Code, Refusal
from threadkeep.domain.events import Draft
from threadkeep.domain.memories import entries
from threadkeep.domain.memories.entries import MemoryStatus
from threadkeep.domain.memories.ledger import Ledger, Memory
from threadkeep.domain.memories.quotes import MemoryKind
from threadkeep.domain.streams import Kind, StreamRef
from threadkeep.services import log, writer
from threadkeep.services.batches import Written
from threadkeep.services.memories import ledgers, listing
from threadkeep.services.runtime import Runtime
from threadkeep.services.views import View
from threadkeep.services.writer import Attempt
from threadkeep.store import streams


async def add(
    rt: Runtime,
    ref: StreamRef,
    attempt: Attempt,
    text: str,
    kind: MemoryKind,
    *,
    speaker: str | None = None,
    said_at: datetime | None = None,
    supersedes: Sequence[str] = (),
) -> Memory:
    """It may supersede any memory of the same resource."""
    ledger = await ledgers.whole(rt, ref) if supersedes else Ledger()

    async def addition(view: View) -> list[Draft]:
        replaced = []
        for index, id_ in enumerate(supersedes):
            if (memory := ledger.find(id_)) is None:
                detail = "There is no such memory here. List the memories for their ids."
                raise Refusal(Code.INVALID_REQUEST, detail, field=f"supersedes[{index}]")
            replaced += ledger.repeats(memory)
        ids = await _supersede(rt, view, replaced)
        return [entries.added(text, kind, speaker=speaker, said_at=said_at, supersedes=ids)]

    return await _added(rt, ref, await writer.decide(rt, ref, attempt, addition))


async def change(
    rt: Runtime, ref: StreamRef, attempt: Attempt, id_: str, *, text: str | None, status: MemoryStatus | None
) -> Memory:
    """Corrects the text, or else sets the status. Returns the memory that then stands."""
    ledger = await ledgers.whole(rt, ref)

    async def decision(view: View) -> list[Draft]:
        memory = _found(ledger, ref, id_)
        repeats, old = ledger.repeats(memory), memory.statement
        if text is not None and text != old.text:
            ids = await _supersede(rt, view, [*repeats, *_successors(ledger, memory)])
            return [entries.added(text, old.kind, speaker=old.speaker, supersedes=ids)]
        wanted = status or MemoryStatus.CURRENT
        if all(repeat.status is wanted for repeat in repeats):
            return []
        await _mark_threads(rt, view, repeats, wanted)
        return [entries.marked(_ids(repeats), wanted)]

    written = await writer.decide(rt, ref, attempt, decision)
    if text is not None and written.events and "text" in (await log.get_event(rt, ref, written.seq)).data:
        return await _added(rt, ref, written)
    return _found(await ledgers.whole(rt, ref), ref, id_)


def _successors(ledger: Ledger, memory: Memory) -> list[Memory]:
    """A second correction under the old id replaces the first, which would otherwise stand beside it."""
    found: list[Memory] = []
    while memory.superseded_by and (successor := ledger.find(memory.superseded_by)) and successor not in found:
        found += ledger.repeats(memory := successor)
    return found


async def _supersede(rt: Runtime, view: View, memories: Sequence[Memory]) -> list[str]:
    """Returns the ids for the new memory to name. What is forgotten stays so."""
    memories = [memory for memory in memories if memory.status is MemoryStatus.CURRENT]
    await _mark_threads(rt, view, memories, MemoryStatus.SUPERSEDED)
    return _ids(memories)


async def _mark_threads(rt: Runtime, view: View, memories: Sequence[Memory], status: MemoryStatus) -> None:
    """What is decided on a resource is noted in the threads concerned too, so that it goes wherever they go."""
    if view.ref.kind is not Kind.RESOURCE:
        return
    for ref in sorted({memory.stream for memory in memories} - {view.ref}, key=lambda ref: ref.id):
        thread = await streams.lock(view.connection, ref)
        if thread.exists and thread.resource == view.ref.name:
            mark = entries.marked(_ids(memory for memory in memories if memory.stream == ref), status)
            await writer.append_within(rt, await View.of(view.connection, thread), [mark], by_caller=False)


def _ids(memories: Iterable[Memory]) -> list[str]:
    return list(dict.fromkeys(memory.statement.id for memory in memories))


def _found(ledger: Ledger, ref: StreamRef, id_: str) -> Memory:
    if (memory := ledger.find(id_, listing.narrowed(ref))) is None:
        detail = f"This {ref.kind} has no memory with that id, or its source was hidden or erased."
        raise Refusal(Code.NOT_FOUND, detail)
    return memory


async def _added(rt: Runtime, ref: StreamRef, written: Written) -> Memory:
    return _found(await ledgers.whole(rt, ref), ref, entries.id_of(await log.get_event(rt, ref, written.seq)))
