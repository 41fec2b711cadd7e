"""The document: a stream's one markdown text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, pairwise

from threadkeep.domain import borrowing
from threadkeep.domain.event_types.documents import DOCUMENT_AMENDED, DOCUMENT_DELETED, DOCUMENT_NOTED, MODEL
from threadkeep.domain.events import Event, Facet
from threadkeep.domain.folds import Fold

DEFAULT_SECTION = "Notes"
_LINE = re.compile(r".*\n")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.*)")
_FENCE = re.compile(r"(\s*)(`{3,}+(?!.*`)|~{3,})")
_STRUCTURE = re.compile(r"\s*(#|```|~~~|[=-]+\s*$)")


@dataclass(frozen=True)
class Origin:
    """The thread that a model learned a line from: its messages through `through_seq`, as they stood at `seq`."""

    stream_id: str
    through_seq: int
    seq: int


@dataclass(frozen=True)
class Line:
    """A line that a model added."""

    text: str
    origin: Origin
    made_from: list[int]
    """The seq of the revision that added it, and of those whose words it took. It is erased with any of them."""


@dataclass
class Document(Fold):
    facets = (Facet.DOCUMENT,)
    version = 4

    text: str = ""
    revision: int = 0
    """0 while there is no document."""
    seqs: list[int] = field(default_factory=list)
    """The events that the text is made of: the last replacement, and the notes since."""
    own: str = ""
    """The text as callers alone made it, from the events in `own_seqs`."""
    own_seqs: list[int] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    """The part of the text that a model added."""

    @property
    def learned(self) -> str:
        return "\n".join(line.text for line in self.lines)

    def apply(self, event: Event) -> None:
        self.apply_all([event])

    def apply_all(self, events: Iterable[Event]) -> None:
        """Takes notes that follow each other in one pass over the text."""
        for are_notes, run in groupby(events, lambda event: event.type == DOCUMENT_NOTED.name):
            if are_notes:
                self._add_notes(list(run))
            else:
                for event in run:
                    self._revise(event)

    def lenders(self, learned: str, said: Iterable[str] = ()) -> list[list[int]]:
        """For each line of a model's next revision, the earlier revisions that it takes words from."""
        earlier = {line.text: line.made_from for line in self.lines if not is_heading(line.text)}
        return borrowing.lenders(earlier, learned.splitlines(), said)

    def learned_in(self, text: str) -> str:
        """The model's lines that a caller's new text has left as they were, under the headings that it gives them."""
        learned = {line.text for line in self.lines}
        lines = (line.rstrip() for line in text.splitlines()) if learned else ()
        return beyond("", "\n".join(line for line in lines if line in learned or is_heading(line)))

    def _revise(self, event: Event) -> None:
        if event.type == DOCUMENT_AMENDED.name:
            self.revision = self.revision and event.data["revision"]
            return
        self.revision = event.data["revision"]
        if event.data.get("compactor") != MODEL:
            is_gone = event.erased or event.type == DOCUMENT_DELETED.name
            self.own, self.own_seqs = ("", []) if is_gone else (event.data["text"], [event.seq])
            self._forget()
            if not is_gone and event.data.get("learned"):
                self._leave_to_model(event.data["learned"].splitlines(), event.seq)
            if event.type == DOCUMENT_DELETED.name:
                self.revision = 0
        elif event.erased:
            self._forget()
        else:
            self.text, self.seqs, self.lines = event.data["text"], [event.seq], self._lines_of(event)

    def _leave_to_model(self, lines: Sequence[str], seq: int) -> None:
        """The caller has sent these lines, so they rest on no thread any more. The model may still revise them."""
        facts = {line for line in lines if not is_heading(line)}
        self.own = "".join(line for line in self.own.splitlines(keepends=True) if line.rstrip() not in facts)
        self.lines = [Line(line, Origin("", 0, 0), [seq]) for line in lines]

    def _lines_of(self, event: Event) -> list[Line]:
        data, known = event.data, {line.text: line for line in self.lines}
        texts = data["learned"].splitlines()
        made_from, origins = data.get("made_from", ()), data.get("origins", ())
        # Not every revision has them, and redaction may have joined lines since they were worked out.
        if len(made_from) != len(texts):
            made_from = self.lenders(data["learned"])
        if len(origins) != len(texts):
            origins = [data["origin"]] * len(texts)
        added = [] if "origins" in data else [event.seq]
        return [
            known.get(text) or Line(text, Origin(**origin), [*seqs, *added] or [event.seq])
            for text, origin, seqs in zip(texts, origins, made_from, strict=True)
        ]

    def _add_notes(self, events: Sequence[Event]) -> None:
        self.revision = events[-1].data["revision"]
        events = [event for event in events if not event.erased]
        notes = [(event.data["text"], event.data["section"]) for event in events]
        self.own = with_notes(self.own, notes)
        self.text = with_notes(self.text, notes) if self.lines else self.own
        self.seqs += [event.seq for event in events]
        self.own_seqs += [event.seq for event in events]

    def _forget(self) -> None:
        self.text, self.seqs, self.lines = self.own, list(self.own_seqs), []


def is_heading(line: str) -> bool:
    return _HEADING.match(line) is not None


def section_title(section: str) -> str:
    """Callers write `Notes` or `## Notes`."""
    return _title(section.lstrip("\ufeff")).lstrip("# ") or DEFAULT_SECTION


def with_notes(document: str, notes: Sequence[tuple[str, str]]) -> str:
    """Adds each `(note, section)` as a bullet after the section's own text. A missing section is added at the end."""
    return _extended(document, [(section, f"## {section}", _bullet(note)) for note, section in notes])


def beyond(own: str, proposed: str) -> str:
    """What a proposed text adds to the callers' own: no line of theirs, no code fence, no heading over nothing."""
    theirs = {line.strip() for line in own.splitlines()}
    kept: list[str] = []
    for line in reversed([line.rstrip() for line in proposed.splitlines() if line.strip()]):
        if _HEADING.match(line):
            if kept and _depth(kept[-1]) > _depth(line):
                kept.append(line)
        elif line.strip() not in theirs and not _FENCE.match(line):
            kept.append(line)
    return "\n".join(reversed(kept))


def with_learned(own: str, learned: str) -> str:
    """Puts each learned line under its heading. Every line of the callers' stays, in its order."""
    sections: list[tuple[str, str, list[str]]] = []
    for line in learned.splitlines():
        if match := _HEADING.match(line):
            sections.append((_title(match[1]), line, []))
        elif sections:
            sections[-1][2].append(line)
        else:
            sections.append((DEFAULT_SECTION, f"## {DEFAULT_SECTION}", [line]))
    return _extended(own, sections)


def _depth(line: str) -> int:
    """Of a heading. Any other line lies deeper than all."""
    return len(line.split()[0]) if _HEADING.match(line) else 7


def _extended(document: str, additions: Sequence[tuple[str, str, list[str]]]) -> str:
    """Each addition has a section's title, the heading to give it if it is missing, and the lines to add."""
    # The first addition drops the blank lines at the end, which may change the prevailing line ending.
    for batch in filter(None, (additions[:1], additions[1:])):
        sections = _Sections(document)
        for addition in batch:
            sections.add(*addition)
        document = sections.text()
    return document


class _Sections:
    """A document cut at its headings, so that adding to one section does not read the others."""

    def __init__(self, document: str) -> None:
        self._newline = newline = "\r\n" if document.count("\r\n") * 2 > document.count("\n") else "\n"
        lines = _LINE.findall(document.rstrip() + newline) if document.strip() else []
        headings, open_fence = _outline(lines)
        if open_fence:
            # Left open, it would swallow this note and every later one.
            lines.append(open_fence + newline)
        self._runs: list[list[str]] = []
        """The lines of each section, and the blank ones between two sections."""
        self._by_title: dict[str, list[str]] = {}
        for (start, title), (stop, _) in pairwise([(0, None), *headings, (len(lines), None)]):
            end = stop
            while end > start and not lines[end - 1].strip():
                end -= 1
            self._runs += filter(None, (own := lines[start:end], lines[end:stop]))
            if title is not None:
                self._by_title.setdefault(title, own)

    def add(self, title: str, heading: str, added: list[str]) -> None:
        if self._runs:
            self._runs[-1][-1] = self._runs[-1][-1].rstrip() + self._newline
        if (section := self._by_title.get(title.casefold())) is None:
            section = [*([self._newline] if self._runs else []), heading + self._newline]
            self._runs.append(section)
            for _, found in _outline([heading])[0]:
                self._by_title.setdefault(found, section)
        section += [line + self._newline for line in added]

    def text(self) -> str:
        return "".join(chain.from_iterable(self._runs))


def _bullet(note: str) -> list[str]:
    """Continuation lines are quoted when they could be read as a heading or open a code fence."""
    first, *rest = note.strip().splitlines() or [""]
    return [f"- {first}", *((f"  > {line}" if _STRUCTURE.match(line) else f"  {line}").rstrip() for line in rest)]


def _outline(lines: list[str]) -> tuple[list[tuple[int, str]], str]:
    """The headings outside code fences, and the fence at the margin that is still open at the end, if any."""
    headings, fence, indented = [], "", False
    for index, line in enumerate(line.lstrip("\ufeff").rstrip() for line in lines):
        if indented and line[:1].strip():
            # An indented fence stands in a list item, and ends with it.
            fence, indented = "", False
        if fence:
            if line.lstrip().startswith(fence) and not line.lstrip().strip(fence[0]):
                fence = ""
        elif match := _FENCE.match(line):
            fence, indented = match[2], bool(match[1])
        elif match := _HEADING.match(line):
            headings.append((index, _title(match[1]).casefold()))
    return headings, "" if indented else fence


def _title(heading: str) -> str:
    """Without the `#`s that may close a heading."""
    title = " ".join(heading.split())
    unclosed = title.rstrip("#")
    return unclosed.rstrip() if unclosed.endswith(" ") else title
