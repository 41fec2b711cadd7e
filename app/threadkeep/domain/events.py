"""Events, and the facet that each type belongs to."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto

from threadkeep.domain.errors import Code, Refusal
from threadkeep.domain.fields import JsonObject

VERSION = 1
"""The schema version written with every event."""

NORMAL, PROTECTED, CRITICAL = 1, 2, 3


class Facet(StrEnum):
    MESSAGES = auto()
    CELLS = auto()
    DOCUMENT = auto()
    STATE = auto()
    COMPACTIONS = auto()
    OBSERVATIONS = auto()
    CHECKPOINTS = auto()
    TASKS = auto()
    ARTIFACTS = auto()
    SETTINGS = auto()
    OMITTED = auto()
    """Holds the seq of an event that a fork did not take. No view reads it."""
    CONTROL = auto()
    """Events that change what is visible. Each advances the epoch."""


FACETS = {
    "message.added": Facet.MESSAGES,
    "cell.upserted": Facet.CELLS,
    "cell.removed": Facet.CELLS,
    "cell.pinned": Facet.CELLS,
    "cell.unpinned": Facet.CELLS,
    "cells.summarized": Facet.CELLS,
    "scope.cleared": Facet.CELLS,
    "document.replaced": Facet.DOCUMENT,
    "document.noted": Facet.DOCUMENT,
    "document.deleted": Facet.DOCUMENT,
    "activity.logged": Facet.STATE,
    "item.resolved": Facet.STATE,
    "goal.set": Facet.STATE,
    "status.set": Facet.STATE,
    "next_step.set": Facet.STATE,
    "usage.reported": Facet.STATE,
    "compaction.queued": Facet.COMPACTIONS,
    "compaction.accepted": Facet.COMPACTIONS,
    "compaction.rejected": Facet.COMPACTIONS,
    "observation.added": Facet.OBSERVATIONS,
    "observation.moved": Facet.OBSERVATIONS,
    "observation.skipped": Facet.OBSERVATIONS,
    "reflection.added": Facet.OBSERVATIONS,
    "checkpoint.created": Facet.CHECKPOINTS,
    "checkpoint.moved": Facet.CHECKPOINTS,
    "task.created": Facet.TASKS,
    "task.moved": Facet.TASKS,
    "artifact.stored": Facet.ARTIFACTS,
    "document.considered": Facet.SETTINGS,
    "stream.configured": Facet.SETTINGS,
    "event.omitted": Facet.OMITTED,
    "message.retracted": Facet.CONTROL,
    "messages.cleared": Facet.CONTROL,
    "thread.rolled_back": Facet.CONTROL,
    "events.erased": Facet.CONTROL,
}
VERSIONS = dict.fromkeys(FACETS, VERSION)


def upcast(type_: str, version: int, data: JsonObject, erased: bool = False) -> JsonObject:
    """Gives stored data the shape of its type's current version. Refuses what a newer release wrote."""
    if version != VERSIONS.get(type_):
        raise Refusal(Code.INTERNAL_ERROR, f"A newer Threadkeep stored version {version} of {type_}. Upgrade this one.")
    return data


@dataclass(slots=True)
class Draft:
    """An event that is about to be appended."""

    type: str
    data: JsonObject
    id: str | None = None
    run_id: str | None = None
    actor: str | None = None
    importance: int = NORMAL
    summary: str | None = None
    occurred_at: datetime | None = None
    metadata: JsonObject | None = None
    source: tuple[int, int] | None = None
    """The first and last seq of this stream that the event was derived from."""

    @property
    def facet(self) -> Facet:
        return FACETS[self.type]

    @property
    def as_sent(self) -> list[object]:
        """What a repeat must match. Its hash is stored, so the list cannot change."""
        return [
            self.type,
            self.data,
            self.run_id,
            self.actor,
            self.importance,
            self.summary,
            self.occurred_at,
            self.metadata,
        ]


@dataclass(slots=True)
class Event:
    """An event in the log. Once erased, its `data` keeps only structure, such as a cell's name."""

    seq: int
    id: str
    type: str
    facet: str
    data: JsonObject
    recorded_at: datetime
    occurred_at: datetime | None = None
    importance: int = NORMAL
    tokens: int = 0
    turn: int | None = None
    run_id: str | None = None
    actor: str | None = None
    summary: str | None = None
    metadata: JsonObject | None = None
    source: tuple[int, int] | None = None
    erased: bool = False
    size: int = 0
    """The length of its stored JSON."""

    @property
    def time(self) -> datetime:
        return self.occurred_at or self.recorded_at
