"""Working memory and protected items."""

from collections.abc import Sequence
from dataclasses import dataclass

from threadkeep.domain.cells import Cells, Projection
from threadkeep.domain.compaction.handover import Handover
from threadkeep.domain.context import memory, notes
from threadkeep.domain.document import Document
from threadkeep.domain.items import Item, Items
from threadkeep.domain.streams import StreamRef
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


async def get(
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
        prompt = notes.markdown(memory.working_memory(ref, document, cells.scopes))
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
    handover = handover or Handover()
    originals = await view.at(item.seq for item in wanted if item.seq not in handover.reworded)
    return {item.seq: handover.wording(item.seq, originals) or "" for item in wanted}
