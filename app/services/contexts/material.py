"""Reads what a reset needs. The cost follows the budget, not the length of the thread."""

from app.domain.context import units
from app.domain.context.frame import Frame
from app.domain.context.memory import Memory
from app.domain.context.rebuild import Material
from app.domain.digest import Digest
from app.domain.events import Event, Facet
from app.domain.opening import Opening
from app.services.reading import View


async def gather(thread: View, frame: Frame, memory: Memory, covered_through: int) -> Material:
    recent, complete = await _recent(thread, frame, covered_through)
    opening = await thread.fold(Opening)
    wanted = {*opening.system.values(), *filter(None, [opening.task])}
    known = {event.seq: event for event in recent}
    known |= await thread.at(wanted - known.keys())
    return Material(
        memory,
        system=[known[seq] for seq in opening.system.values()],
        task=known[opening.task] if opening.task else None,
        recent=recent,
        digest=await thread.fold(Digest, through=recent[0].seq - 1 if recent else 0),
        covered_through=covered_through,
        complete=complete,
    )


async def _recent(thread: View, frame: Frame, covered_through: int) -> tuple[list[Event], bool]:
    """The newest messages, oldest first, and whether they include all that are not covered."""
    newest_first: list[Event] = []
    weight = 0
    async for page in thread.pages([Facet.MESSAGES], newest_first=True, size=64):
        newest_first += [event for event in page if not event.erased]
        # A long message may end up as an excerpt, so it counts as no more than one.
        weight += sum(min(event.tokens, frame.budget // 8 + 1) for event in page)
        reached = bool(newest_first) and newest_first[-1].seq <= covered_through
        if reached or weight > frame.budget:
            recent = newest_first[::-1]
            # The oldest unit may have lost its start to the page boundary, so the newest must be another.
            if sum(not unit.needs_earlier for unit in units.group(recent, frame.format).units) > 1:
                return recent, reached
    return newest_first[::-1], True
