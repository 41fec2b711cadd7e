"""Recalled items: what a search found that the context does not hold yet, added at its tail."""

from collections.abc import Sequence
from datetime import datetime

from threadkeep.domain.context import notes
from threadkeep.domain.context.addition import Addition, Part, Reason
from threadkeep.domain.context.notes import Note
from threadkeep.domain.streams import StreamRef

TITLE = "# Recalled\nStored data that may bear on this turn. Lines that start with > quote stored text."
HITS = 12
_LONGEST = 2_000


def share(budget: int) -> int:
    return min(budget // 6, _LONGEST)


def note(stream: StreamRef, seq: int, source: str, time: datetime, text: str) -> Note:
    label = f"{time:%Y-%m-%d}, {source} (event {seq})"
    return Note(Part.RECALL, stream, f"event {seq}", text, [seq], label)


def select(best_first: Sequence[Note], allowance: int, addition: Addition) -> list[Note]:
    """Those that fit the allowance. The others are reported in `addition`."""
    chosen: list[Note] = []
    for candidate in best_first:
        trial = Addition()
        add(trial, [*chosen, candidate])
        if trial.tokens <= allowance:
            chosen.append(candidate)
        else:
            addition.omitted.append(candidate.omitted(Reason.OVER_BUDGET))
    return chosen


def add(addition: Addition, chosen: Sequence[Note]) -> None:
    notes.add_message(addition, sorted(chosen, key=lambda note: (note.stream.label, note.seqs[0])), TITLE)
