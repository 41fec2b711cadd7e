"""Reads what a reset needs. The cost follows the budget, not the length of the thread."""

from collections.abc import Sequence

from threadkeep.domain import formats
from threadkeep.domain.context import units
from threadkeep.domain.context.memory import Memory
from threadkeep.domain.context.rebuild import ResetInput
from threadkeep.domain.context.settings import ContextSettings
from threadkeep.domain.digest import Digest
from threadkeep.domain.events import Event, Facet
from threadkeep.domain.opening import Opening
from threadkeep.domain.ranges import SeqSet
from threadkeep.services.views import View


async def gather(thread: View, frame: ContextSettings, memory: Memory, covered_through: int) -> ResetInput:
    recent, complete = await _recent(thread, frame, covered_through, memory.covered)
    opening = await thread.fold(Opening)
    wanted = {*opening.system.values(), *filter(None, [opening.task])}
    known = {event.seq: event for event in recent}
    known |= await thread.at(wanted - known.keys())
    return ResetInput(
        memory,
        system=[known[seq] for seq in opening.system.values()],
        task=known[opening.task] if opening.task else None,
        recent=recent,
        digest=await thread.fold(Digest, through=recent[0].seq - 1 if recent else 0),
        covered_through=covered_through,
        complete=complete,
    )


async def _recent(
    thread: View, frame: ContextSettings, covered_through: int, observed: SeqSet
) -> tuple[list[Event], bool]:
    """The newest messages, oldest first, and whether they include all that are not covered."""
    newest_first: list[Event] = []
    through, newest_unit = thread.seq, None
    while True:
        async for page in thread.pages([Facet.MESSAGES], through=through, newest_first=True, size=64):
            newest_first += [event for event in page if not event.erased]
            if not page:
                continue
            if observed.ranges and (newest_unit := newest_unit or _newest_unit(newest_first, frame)):
                newest_first = [e for e in newest_first if e.seq >= newest_unit or e.seq not in observed]
            # A long message may end up as an excerpt, so it counts as no more than one.
            weight = sum(min(event.tokens, frame.budget // 8 + 1) for event in newest_first)
            reached = page[-1].seq <= covered_through
            if (reached or weight > frame.budget) and (newest_unit or _newest_unit(newest_first, frame)):
                return newest_first[::-1], reached
            if newest_unit and (span := observed.around(page[-1].seq)):
                through = span[0] - 1
                break
        else:
            return newest_first[::-1], True


def _newest_unit(newest_first: Sequence[Event], frame: ContextSettings) -> int | None:
    """Its first seq. The oldest unit may have lost its start to the page boundary, so the newest must be another."""
    starts = [
        unit.first
        for unit in units.group(newest_first[::-1], frame.format).units
        if not unit.needs_earlier and not formats.is_system(unit.pieces[0].message)
    ]
    return starts[-1] if len(starts) > 1 else None
