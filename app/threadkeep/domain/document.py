"""The document: a stream's one markdown text."""

import re
from dataclasses import dataclass, field

from threadkeep.domain.event_types.documents import DOCUMENT_DELETED, DOCUMENT_NOTED, MODEL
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


@dataclass
class Document(Fold):
    facets = (Facet.DOCUMENT,)
    version = 2

    text: str = ""
    revision: int = 0
    """0 while there is no document."""
    seqs: list[int] = field(default_factory=list)
    """The events that the text is made of: the last replacement, and the notes since."""
    own: str = ""
    """The text as callers alone made it, from the events in `own_seqs`."""
    own_seqs: list[int] = field(default_factory=list)
    learned: str = ""
    """The part of the text that a model added."""
    origins: list[Origin] = field(default_factory=list)
    """One for each line of `learned`."""

    def apply(self, event: Event) -> None:
        self.revision = event.data["revision"]
        if event.type == DOCUMENT_NOTED.name:
            if not event.erased:
                self._note(event)
        elif event.data.get("compactor") != MODEL:
            is_gone = event.erased or event.type == DOCUMENT_DELETED.name
            self.own, self.own_seqs = ("", []) if is_gone else (event.data["text"], [event.seq])
            self._forget()
            if event.type == DOCUMENT_DELETED.name:
                self.revision = 0
        elif event.erased:
            self._forget()
        else:
            known = dict(zip(self.learned.splitlines(), self.origins, strict=True))
            self.text, self.seqs, self.learned = event.data["text"], [event.seq], event.data["learned"]
            self.origins = [known.get(line) or Origin(**event.data["origin"]) for line in self.learned.splitlines()]

    def _note(self, event: Event) -> None:
        note = event.data["text"], event.data["section"]
        self.own = with_note(self.own, *note)
        self.text = with_note(self.text, *note) if self.learned else self.own
        self.seqs.append(event.seq)
        self.own_seqs.append(event.seq)

    def _forget(self) -> None:
        self.text, self.seqs, self.learned, self.origins = self.own, list(self.own_seqs), "", []


def section_title(section: str) -> str:
    """Callers write `Notes` or `## Notes`."""
    return _title(section.lstrip("\ufeff")).lstrip("# ") or DEFAULT_SECTION


def with_note(document: str, note: str, section: str) -> str:
    """Adds a bullet at the end of the section's own text. A missing section is added at the end."""
    return _extended(document, section, f"## {section}", _bullet(note))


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
    for section in sections:
        own = _extended(own, *section)
    return own


def _depth(line: str) -> int:
    """Of a heading. Any other line lies deeper than all."""
    return len(line.split()[0]) if _HEADING.match(line) else 7


def _extended(document: str, section: str, heading: str, added: list[str]) -> str:
    newline = "\r\n" if document.count("\r\n") * 2 > document.count("\n") else "\n"
    lines = _LINE.findall(document.rstrip() + newline) if document.strip() else []
    headings, open_fence = _outline(lines)
    if open_fence:
        # Left open, it would swallow this note and every later one.
        lines.append(open_fence + newline)
    end = len(lines)
    start = next((index for index, title in headings if title == section.casefold()), None)
    if start is None:
        added = [*([""] if lines else []), heading, *added]
    else:
        end = next((index for index, _ in headings if index > start), end)
        while not lines[end - 1].strip():
            end -= 1
    lines[end:end] = [line + newline for line in added]
    return "".join(lines)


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
