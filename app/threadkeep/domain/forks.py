"""What a fork takes from its source."""

from threadkeep.domain import jsontext
from threadkeep.domain.event_types.streams import EVENT_OMITTED, STREAM_CONFIGURED
from threadkeep.domain.events import Draft, Facet
from threadkeep.domain.fields import JsonObject
from threadkeep.domain.raw_events import RawEvent
from threadkeep.domain.streams import Stream

_LIVE_ONCE = frozenset({Facet.CHECKPOINTS, Facet.TASKS})
"""A copy of these would let one approval be claimed, or one task be run, twice."""


def inherited(event: RawEvent) -> RawEvent:
    if event.facet not in _LIVE_ONCE:
        return event
    body = jsontext.dumps({"data": {"type": event.type}})
    omitted = EVENT_OMITTED
    return RawEvent(event.seq, event.id, omitted.name, omitted.facet, body, event.recorded_at, omitted.version)


def later_settings(then: Stream, now: Stream) -> list[Draft]:
    """Settings are never rewound, so a fork's log must also hold those made after the point of the fork."""
    patches = {"metadata": _patch(then.metadata, now.metadata), "policy": _patch(then.policy, now.policy)}
    changed = {name: patch for name, patch in patches.items() if patch}
    return [Draft(STREAM_CONFIGURED.name, changed)] if changed else []


def _patch(before: JsonObject, after: JsonObject) -> JsonObject:
    return {
        key: after.get(key)
        for key in before | after
        if jsontext.encode(before.get(key)) != jsontext.encode(after.get(key))
    }
