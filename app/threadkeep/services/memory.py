"""Working memory and protected items, for their own routes and for contexts."""

from collections.abc import Sequence
from dataclasses import dataclass

from threadkeep.domain import items
from threadkeep.domain.cells import Cells, Projection
from threadkeep.domain.compaction.handover import Handover
from threadkeep.domain.context import memory, notes
from threadkeep.domain.context.addition import Part
from threadkeep.domain.context.memory import Memory
from threadkeep.domain.context.notes import Note
from threadkeep.domain.document import Document
from threadkeep.domain.items import Item, Items
from threadkeep.domain.observations import HERE, Observations
from threadkeep.domain.ranges import Range, SeqSet
from threadkeep.domain.streams import Kind, StreamRef
from threadkeep.services import streams
from threadkeep.services.runtime import Runtime
from threadkeep.services.views import View, reading


@dataclass(frozen=True)
class WorkingMemory:
    seq: int
    last_event_id: str | None
    cells: Projection
    document: Document
    prompt: str


async def working_memory(
    rt: Runtime, ref: StreamRef, as_of: int | None, *, max_cells: int | None, max_tokens: int | None, scope: str | None
) -> WorkingMemory:
    async with reading(rt, ref, as_of) as view:
        policy = rt.policy(await streams.as_seen(view))
        cells = (await view.fold(Cells)).project(
            policy.max_cells if max_cells is None else max_cells,
            policy.max_cell_tokens if max_tokens is None else max_tokens,
            scope,
        )
        document = await view.fold(Document)
        prompt = notes.markdown(memory.working_memory(ref, document, cells))
        return WorkingMemory(view.seq, await view.last_event_id(), cells, document, prompt)


async def list_items(
    rt: Runtime, ref: StreamRef, as_of: int | None, *, after: int, limit: int
) -> tuple[int, list[tuple[Item, str]]]:
    async with reading(rt, ref, as_of) as view:
        page = [item for item in (await view.fold(Items)).protected if item.seq > after][:limit]
        texts = await item_texts(view, page)
    return view.seq, [(item, texts[item.seq]) for item in page]


async def item_texts(view: View, wanted: Sequence[Item], handover: Handover | None = None) -> dict[int, str]:
    """With a handover, an item that it reworded has that wording."""
    reworded = handover.reworded if handover else {}
    originals = await view.at(item.seq for item in wanted if item.seq not in reworded)
    return {
        item.seq: f"{reworded[item.seq]} [reworded]" if item.seq in reworded else items.item_text(originals[item.seq])
        for item in wanted
    }


async def load(rt: Runtime, views: Sequence[View], handover: Handover, allowance: int) -> Memory:
    """The memory of a resource and its thread. Beyond the standing items, `allowance` tokens of texts are read."""
    loaded, covered = Memory(), list[Range]()
    for view in views:
        if not view.seq:
            continue
        policy = rt.policy(await streams.as_seen(view))
        cells = (await view.fold(Cells)).project(policy.max_cells, policy.max_cell_tokens)
        loaded.add_working_memory(view.ref, await view.fold(Document), cells)
        shown = [item for item in (await view.fold(Items)).open.values() if item.protected or item.of_state]
        own_handover = handover if view.ref.kind is Kind.THREAD else None
        texts = await item_texts(view, items.within(shown, allowance), own_handover)
        loaded.add(memory.item_notes(view.ref, shown, texts))
        observed = await view.fold(Observations)
        loaded.add(await _observation_notes(view, observed, allowance))
        covered += observed.covering(_name_in(view, views))
        if own_handover and handover.seq:
            loaded.add(
                [Note(Part.HANDOVER, view.ref, "the handover", handover.text, [handover.seq], where="/handover")]
            )
    loaded.covered = SeqSet(covered)
    return loaded


async def coverage(views: Sequence[View]) -> SeqSet:
    """What the observations of a resource and its thread cover of that thread."""
    return SeqSet([span for v in views for span in (await v.fold(Observations)).covering(_name_in(v, views))])


def _name_in(view: View, views: Sequence[View]) -> str:
    """What the view's observations call the thread, which is the last of the views."""
    return HERE if view is views[-1] else views[-1].ref.name


async def _observation_notes(view: View, observed: Observations, allowance: int) -> list[Note]:
    active, wanted = observed.active, []
    for entry in sorted(active, key=lambda entry: (entry.is_reflection, entry.seq), reverse=True):
        if entry.tokens <= allowance:
            wanted.append(entry.seq)
            allowance -= entry.tokens
    events = await view.at(wanted) if wanted else {}
    return [memory.observation_note(view.ref, entry, events.get(entry.seq)) for entry in active]
