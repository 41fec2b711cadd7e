"""The document: a stream's one markdown text."""

import re
from dataclasses import dataclass, field

from app.domain.events import Event, Facet
from app.domain.folds import Fold

DEFAULT_SECTION = "Notes"
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")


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
    return " ".join(section.lstrip("\ufeff").split()).lstrip("# ") or DEFAULT_SECTION


def with_note(document: str, note: str, section: str) -> str:
    """Adds a bullet at the end of the section's own text. A missing section is added at the end."""
    newline = "\r\n" if "\r\n" in document else "\n"
    first, *rest = note.strip().splitlines() or [""]
    # Continuation lines are quoted when they could be read as a heading or open a code fence.
    bullet = [f"- {first}", *(f"  > {line}" if line.lstrip()[:1] in "#`~=-" else f"  {line}" for line in rest)]
    lines = document.rstrip().split(newline) if document.strip() else []
    headings = _headings(lines)
    start = next((index for index, title in headings if title == section.casefold()), None)
    if start is None:
        lines += [*([""] if lines else []), f"## {section}", *bullet]
    else:
        end = next((index for index, _ in headings if index > start), len(lines))
        while not lines[end - 1].strip():
            end -= 1
        lines[end:end] = bullet
    return newline.join(lines) + newline


def _headings(lines: list[str]) -> list[tuple[int, str]]:
    found, fenced = [], False
    for index, line in enumerate(lines):
        if line.lstrip().startswith(("```", "~~~")):
            fenced = not fenced
        elif not fenced and (match := _HEADING.match(line.lstrip("\ufeff"))):
            title = " ".join(match[2].split())
            closed = title.rstrip("#")
            found.append((index, (closed.rstrip() if closed.endswith(" ") else title).casefold()))
    return found
