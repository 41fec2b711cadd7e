"""What erasure leaves of an event, and the steps in which it spreads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum, auto
from uuid import UUID

from threadkeep.domain.events import Event, Facet
from threadkeep.domain.fields import JsonObject
from threadkeep.domain.ranges import Range, merged, within
from threadkeep.domain.transitions.record import STRUCTURAL_KEYS

ERASED = "events.erased"

_STRUCTURE: dict[str, Iterable[str]] = {
    Facet.CELLS: ("scope", "cell", "replaces"),
    Facet.DOCUMENT: ("revision", "compactor"),
    Facet.STATE: ("kind", "seqs", "context_tokens"),
    Facet.COMPACTIONS: ("purpose", "compactor", "from_seq", "through_seq", "tokens_before", "tokens_after"),
    Facet.OBSERVATIONS: ("seq", "seqs", "status", "replaces"),
    Facet.CHECKPOINTS: STRUCTURAL_KEYS,
    Facet.TASKS: STRUCTURAL_KEYS,
    Facet.CONTROL: ("seq", "to_seq", "ranges"),
}
"""The keys of `data` that folds need in order to keep an event's effect. Any other is content, and goes."""


def blanked(event: Event) -> Event:
    data = {key: event.data[key] for key in _STRUCTURE.get(event.facet, ()) if key in event.data}
    if event.type == "stream.configured":
        data = _blank_settings(event.data)
    return replace(event, data=data, summary=None, metadata=None, actor=None, tokens=0, erased=True)


def _blank_settings(data: JsonObject) -> JsonObject:
    """Texts become removals, so that no older value comes back."""
    policy = {key: None if isinstance(value, str) else value for key, value in data.get("policy", {}).items()}
    return {"metadata": dict.fromkeys(data.get("metadata", ())), "policy": policy}


def with_derived(ranges: Sequence[Range], derived: Iterable[tuple[int, int, int]]) -> list[Range]:
    """Adds the events that were made from these, and from those. `derived` has each seq and its source, in order."""
    reached = list(ranges)
    for seq, first, last in derived:
        if within(reached, first, last):
            reached.append((seq, seq))
    return merged(reached)


class Action(StrEnum):
    EVENTS = auto()
    STREAM = auto()
    THREADS = auto()
    """Those of a resource, one at a time."""
    RECEIPTS = auto()


@dataclass(frozen=True)
class Step:
    """One transaction on one stream."""

    action: Action
    stream_id: UUID
    ranges: Sequence[Range] = ()
    receipts: Sequence[int] = ()
    resource: str | None = None


@dataclass
class Erasure:
    """The record of an erasure. Once its steps are done, it holds neither content nor a name."""

    id: str
    stream_id: UUID
    tenant: str
    agent: str
    kind: str
    reason: str
    key_id: str | None
    request_hash: bytes | None
    steps: list[Step] = field(default_factory=list)
    streams: int = 0
    events: int = 0
    created_at: datetime | None = None
    erased_at: datetime | None = None
