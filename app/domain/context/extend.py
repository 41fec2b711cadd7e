"""Extends a context: the new messages, then the memory that changed, after everything the parent had."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from app.domain import formats
from app.domain.context import excerpts, notes, units
from app.domain.context.addition import Addition, Part, Reset
from app.domain.context.frame import Frame
from app.domain.context.notes import Note
from app.domain.events import Event
from app.domain.formats import Message

UPDATE_TITLE = "# Memory update\nStored data that changed. Lines that start with > quote stored text."


@dataclass(frozen=True)
class Parent:
    messages: Sequence[Message]
    tokens: int
    floor: int
    """The tokens that no reset could free: tools and system text."""
    repaired: frozenset[str]
    open_calls: list[str]


def extend(
    frame: Frame,
    parent: Parent,
    events: Sequence[Event],
    changes: Sequence[Note],
    made_under_chain: Callable[[Event], bool],
) -> Addition | Reset:
    """What to add to the parent, or why the context has to start anew."""
    frame.check(events)
    if frame.format.system_apart and any(formats.is_system(event.data["message"]) for event in events):
        return Reset.SYSTEM_CHANGED
    grouping = units.group(
        events,
        frame.format,
        earlier=parent.messages,
        keeps_thinking=lambda event: frame.keep_thinking or made_under_chain(event),
    )
    if parent.repaired.intersection(grouping.orphans):
        return Reset.LATE_RESULT

    # A unit that a reset could not show whole either is cut here, which spares the reset.
    room, left = frame.budget - parent.floor, frame.budget - parent.tokens
    allowance = min(room // 3, left * 9 // 10)
    cuts = allowance >= room // 6
    shown = [
        excerpts.of_unit(unit, allowance, frame.thread.path) if cuts and unit.tokens > room * 2 // 3 else unit
        for unit in grouping.units
    ]
    addition = Addition(open_calls=parent.open_calls)
    frame.add_units(addition, grouping, shown)

    raw = {event.seq for event in events}
    changes = [n for n in changes if not (n.part is Part.PROTECTED and n.stream == frame.thread and raw & {*n.seqs})]
    if any(note.text is None for note in changes):
        return Reset.BUDGET_FULL
    notes.add_message(addition, changes, UPDATE_TITLE)
    if not changes:
        frame.close(addition, shown)
    return addition if addition.tokens <= left else Reset.BUDGET_FULL
