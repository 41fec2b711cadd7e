"""Recalled items: what a search found that the context does not hold yet, added at its tail."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from threadkeep.domain.context import notes
from threadkeep.domain.context.addition import Addition, Inclusion, Part, Reason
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


def not_held(hits: Sequence[Note], included: Iterable[Inclusion]) -> list[Note]:
    """The best hits that a context does not hold. A digest only alludes to its events, so those may be recalled."""
    if not hits:
        return []
    held = {(entry.stream, seq) for entry in included if entry.part is not Part.DIGEST for seq in entry.seqs}
    return [hit for hit in hits if (hit.stream.label, hit.seqs[0]) not in held][:HITS]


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
