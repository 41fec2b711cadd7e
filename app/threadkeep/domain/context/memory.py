"""A stream's memory as notes, and what changed in it between two contexts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from threadkeep.domain import quoting
from threadkeep.domain.cells import Projection
from threadkeep.domain.context.addition import Omission, Part, Reason
from threadkeep.domain.context.notes import Note
from threadkeep.domain.document import Document
from threadkeep.domain.events import Event
from threadkeep.domain.items import Item
from threadkeep.domain.observations import Entry
from threadkeep.domain.ranges import SeqSet
from threadkeep.domain.streams import StreamRef

_ORDER = {part: index for index, part in enumerate(Part)}


@dataclass
class Memory:
    """Of a thread and its resource together."""

    notes: list[Note] = field(default_factory=list)
    evicted: list[Omission] = field(default_factory=list)
    cell_counts: dict[str, int] = field(default_factory=dict)
    covered: SeqSet = field(default_factory=SeqSet)

    def add(self, notes: Sequence[Note]) -> None:
        self.notes = sorted([*self.notes, *notes], key=lambda note: _ORDER[note.part])

    def add_working_memory(self, stream: StreamRef, document: Document, cells: Projection) -> None:
        self.add(working_memory(stream, document, cells))
        if cells.evicted:
            self.evicted.append(Omission(Part.CELLS, stream.label, [e.seq for e in cells.evicted], Reason.EVICTED))
        for scope, count in cells.counts.items():
            self.cell_counts[scope] = self.cell_counts.get(scope, 0) + count


def working_memory(stream: StreamRef, document: Document, cells: Projection) -> list[Note]:
    notes = []
    if document.text.strip():
        rank = (stream.kind == "thread",)
        notes.append(
            Note(Part.DOCUMENT, stream, "the document", document.text, document.seqs, where="/document", rank=rank)
        )
    for scope, members in cells.scopes.items():
        for age, cell in enumerate(members, start=-len(members)):
            name = f"{quoting.name(scope)} / {quoting.name(cell.id)}"
            label = f"[pinned] {name}" if cell.pinned else name
            notes.append(
                Note(Part.CELLS, stream, name, cell.text, [cell.seq], label, required=cell.pinned, rank=(age,))
            )
    return notes


def item_notes(stream: StreamRef, items: Sequence[Item], texts: Mapping[int, str]) -> list[Note]:
    notes = []
    for item in items:
        part = Part.STATE if item.of_state else Part.PROTECTED
        rank = (item.importance, item.seq)
        notes.append(
            Note(part, stream, item.name, texts.get(item.seq), [item.seq], item.name, required=item.standing, rank=rank)
        )
    return sorted(notes, key=lambda note: _ORDER[note.part])


def observation_note(stream: StreamRef, entry: Entry, event: Event | None) -> Note:
    """Without its event, the note has no text. Where room is short, the newest are shown."""
    part, kind = (Part.REFLECTIONS, "reflection") if entry.is_reflection else (Part.OBSERVATIONS, "observation")
    name = f"{kind} (event {entry.seq})"
    if event is None:
        return Note(part, stream, name, None, [entry.seq], name, rank=(0, entry.seq))
    label, rank = f"{event.time:%Y-%m-%d}, {name}", (int(event.time.timestamp()), entry.seq)
    return Note(part, stream, name, event.data.get("text"), [entry.seq], label, rank=rank)


def changes(before: Sequence[Note], after: Sequence[Note]) -> list[Note]:
    """Notes that bring a reader of `before` up to date. Each names what it replaces or removes."""
    old = {note.key: note for note in before}
    news = []
    for note in after:
        was = old.pop(note.key, None)
        if was is None:
            news.append(note)
        elif _differs(was, note):
            if not note.label:
                news.append(_remark(note, f"This replaces {note.name} shown earlier:"))
            news.append(replace(note, label=note.label and f"{note.label} (replaces the earlier one)"))
    for note in old.values():
        fate = "Resolved, and no longer in force" if note.part is Part.PROTECTED else "Removed, and no longer valid"
        news.append(_remark(note, f"- {fate}: {note.name}"))
    return sorted(news, key=lambda note: (_ORDER[note.part], note.stream.kind))


def _differs(before: Note, after: Note) -> bool:
    if before.part in (Part.DOCUMENT, Part.CELLS):
        return (before.label, before.text) != (after.label, after.text)
    return list(before.seqs) != list(after.seqs)


def _remark(about: Note, text: str) -> Note:
    return Note(about.part, about.stream, f"on {about.name}", text, (), ours=True)
