"""The document: a stream's one markdown text."""

import re
from dataclasses import dataclass, field

from app.domain.events import Event, Facet
from app.domain.folds import Fold

DEFAULT_SECTION = "Notes"
_LINE = re.compile(r".*\n")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.*)")
_FENCE = re.compile(r"(\s*)(`{3,}+(?!.*`)|~{3,})")
_STRUCTURE = re.compile(r"\s*(#|```|~~~|[=-]+\s*$)")


@dataclass
class Document(Fold):
    facets = (Facet.DOCUMENT,)

    text: str = ""
    revision: int = 0
    """0 while there is no document."""
    seqs: list[int] = field(default_factory=list)
    """The events that the text is made of: the last replacement, and the notes since."""

    def apply(self, event: Event) -> None:
        self.revision = event.data["revision"]
        if event.type == "document.deleted":
            self.text, self.revision, self.seqs = "", 0, []
        elif event.type == "document.replaced":
            self.text, self.seqs = ("", []) if event.erased else (event.data["text"], [event.seq])
        elif not event.erased:
            self.text = with_note(self.text, event.data["text"], event.data["section"])
            self.seqs.append(event.seq)


def section_title(section: str) -> str:
    """Callers write `Notes` or `## Notes`."""
    return _title(section.lstrip("\ufeff")).lstrip("# ") or DEFAULT_SECTION


def with_note(document: str, note: str, section: str) -> str:
    """Adds a bullet at the end of the section's own text. A missing section is added at the end."""
    newline = "\r\n" if document.count("\r\n") * 2 > document.count("\n") else "\n"
    lines = _LINE.findall(document.rstrip() + newline) if document.strip() else []
    headings, open_fence = _outline(lines)
    if open_fence:
        # Left open, it would swallow this note and every later one.
        lines.append(open_fence + newline)
    added, end = _bullet(note), len(lines)
    start = next((index for index, title in headings if title == section.casefold()), None)
    if start is None:
        added = [*([""] if lines else []), f"## {section}", *added]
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
