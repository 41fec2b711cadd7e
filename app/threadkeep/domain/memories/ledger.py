"""The memories of a resource and its threads, or of a thread without one, each with what has become of it."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from threadkeep.domain.memories.entries import Entry, Mark, MemoryStatus, Statement
from threadkeep.domain.search import terms
from threadkeep.domain.streams import Stream, StreamRef

_WORD = re.compile(r"\w+[+#]*|[^\w\s.,;:!?'\"’“”()-]")
_BYTES_A_MEMORY, _BYTES_A_CHARACTER = 1_500, 16


def wording(text: str) -> str:
    """Equal for texts that differ only in case, spacing and punctuation."""
    return " ".join(_WORD.findall(text.casefold()))


@dataclass(frozen=True, slots=True, eq=False)
class Memory:
    statement: Statement
    stream: StreamRef
    seq: int
    """Of the event that it is derived from."""
    recorded_at: datetime
    key: tuple[str | None, str]
    """The speaker and the wording, which its repeats share."""
    status: MemoryStatus
    superseded_by: str | None


class Ledger:
    """It never changes, so whatever is worked out from it is worked out once."""

    def __init__(self, entries: Iterable[tuple[Stream, Entry]] = ()) -> None:
        # Of a fork's copy and its original, the original comes last, and so stands for both.
        ordered = sorted(entries, key=lambda pair: pair[0].created_at or pair[1].recorded_at, reverse=True)
        ordered.sort(key=lambda pair: (pair[1].recorded_at, pair[1].seq))
        self.streams = {stream.ref: stream for stream, _ in ordered}
        self.memories = sorted(_with_status(ordered), key=lambda memory: memory.statement.said_at)
        """Oldest first, with repeats."""

    @property
    def footprint(self) -> int:
        return sum(_BYTES_A_MEMORY + _BYTES_A_CHARACTER * len(memory.statement.text) for memory in self.memories)

    @cached_property
    def current(self) -> list[Memory]:
        return self.distinct()

    def distinct(self, status: MemoryStatus = MemoryStatus.CURRENT, stream: StreamRef | None = None) -> list[Memory]:
        """Oldest first. Of repeats, the newest stands for all."""
        found = [memory for memory in self.memories if memory.status is status and stream in (None, memory.stream)]
        newest = {memory.key: memory for memory in found}
        return [memory for memory in found if newest[memory.key] is memory]

    def find(self, id_: str, stream: StreamRef | None = None) -> Memory | None:
        return next((m for m in reversed(self.memories) if m.statement.id == id_ and stream in (None, m.stream)), None)

    def repeats(self, memory: Memory) -> list[Memory]:
        """Itself among them."""
        return [other for other in self.memories if other.key == memory.key]

    def scores(self, wanted: Sequence[int]) -> dict[Memory, float]:
        """For each memory that has some of these terms, the share of their weight that it has."""
        weights = {term: math.log(1 + len(self.memories) / len(self._by_term.get(term) or [0])) for term in wanted}
        total, scores = sum(weights.values()), Counter[Memory]()
        for term in wanted:
            scores.update(dict.fromkeys(self._by_term.get(term, ()), weights[term]))
        return {memory: score / total for memory, score in scores.items()}

    @cached_property
    def _by_term(self) -> Mapping[int, Sequence[Memory]]:
        found: dict[int, list[Memory]] = {}
        for memory in self.memories:
            for term in terms_of(memory.statement):
                found.setdefault(term, []).append(memory)
        return found


def terms_of(statement: Statement) -> set[int]:
    return set(terms.of_text(f"{statement.speaker or ''} {statement.text}"))


def _with_status(ordered: Sequence[tuple[Stream, Entry]]) -> Iterable[Memory]:
    """A mark reaches the memories that it names and their earlier repeats. What is said again afterwards is current."""
    said = [(stream, entry, s, (s.speaker, wording(s.text))) for stream, entry in ordered for s in entry.statements]
    keys = {statement.id: key for _, _, statement, key in said}
    by_id: dict[str, Mark] = {}
    by_key: dict[tuple[str | None, str], tuple[datetime, Mark]] = {}
    for _, entry in ordered:
        if mark := entry.mark:
            by_id |= dict.fromkeys(mark.ids, mark)
            by_key |= {keys[id_]: (entry.recorded_at, mark) for id_ in mark.ids if id_ in keys}
    for stream, entry, statement, key in said:
        marked_at, mark = by_key.get(key, (entry.recorded_at, None))
        mark = mark if marked_at > entry.recorded_at else by_id.get(statement.id)
        status, by = (mark.status, mark.by) if mark else (MemoryStatus.CURRENT, None)
        yield Memory(statement, stream.ref, entry.seq, entry.recorded_at, key, status, by)
