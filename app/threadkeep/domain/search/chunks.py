"""What is searchable, and the chunks that it is cut into."""

from collections.abc import Iterator
from enum import StrEnum, auto

from threadkeep.domain.events import Event, Facet
from threadkeep.domain.formats import content
from threadkeep.domain.search import terms
from threadkeep.domain.texts import text_of

CHUNK_CHARACTERS = 1_200


class HitKind(StrEnum):
    """The index stores a kind as its position here, so new ones go at the end."""

    MESSAGE = auto()
    ACTIVITY = auto()
    CELL = auto()
    DOCUMENT = auto()
    OBSERVATION = auto()
    REFLECTION = auto()
    HANDOVER = auto()


KINDS = {
    "message.added": HitKind.MESSAGE,
    "activity.logged": HitKind.ACTIVITY,
    "cell.upserted": HitKind.CELL,
    "cells.summarized": HitKind.CELL,
    "document.replaced": HitKind.DOCUMENT,
    "document.noted": HitKind.DOCUMENT,
    "observation.added": HitKind.OBSERVATION,
    "reflection.added": HitKind.REFLECTION,
    "compaction.accepted": HitKind.HANDOVER,
}
SUPERSEDING = (Facet.CELLS, Facet.DOCUMENT, Facet.OBSERVATIONS, Facet.COMPACTIONS)
"""The facets in which a later event can put an earlier one out of date."""


def searchable(event: Event, whole_content: str | None = None) -> str:
    """Chunks are offsets into this text, so a change to it calls for a new `INDEX_VERSION`."""
    if event.erased or event.type not in KINDS:
        return ""
    if event.type == "compaction.accepted":
        return str(event.data.get("summary", ""))
    if whole_content is not None:
        return terms.without_base64(f"{event.summary}\n{whole_content}")
    if speaker_of(event):
        return terms.without_base64("\n".join(content.readable({**event.data["message"], "name": None})))
    return terms.without_base64(text_of(event))


def speaker_of(event: Event) -> str:
    message = event.data.get("message", {}) if event.type == "message.added" else {}
    return content.string(message.get("name")) if message.get("role") in ("user", "assistant") else ""


def spans(text: str) -> Iterator[tuple[int, int]]:
    """Cuts at a line's end if one is near, else at a space. Where there is neither, the chunks overlap."""
    start = 0
    while len(text) - start > CHUNK_CHARACTERS:
        half, end = start + CHUNK_CHARACTERS // 2, start + CHUNK_CHARACTERS
        cut = next((at for mark in ("\n", " ", ",") if (at := text.rfind(mark, half, end)) > 0), None)
        yield start, end if cut is None else cut + 1
        start = end - 100 if cut is None else cut + 1
    if text[start:].strip():
        yield start, len(text)
