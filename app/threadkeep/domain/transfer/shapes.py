"""What the `data` of each type of event must look like for every view to read it."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model

from threadkeep.domain import erasure
from threadkeep.domain.document import MODEL
from threadkeep.domain.events import Event
from threadkeep.domain.fields import Count, JsonObject, Label, Positive
from threadkeep.domain.formats import FormatName
from threadkeep.domain.observations import ObservationStatus
from threadkeep.domain.policy import Policy
from threadkeep.domain.transitions.checkpoint import CheckpointStatus
from threadkeep.domain.transitions.task import TaskStatus

Fields = dict[str, Any]


def _model(required: Fields, optional: Fields | None = None, extra: Literal["allow", "forbid"] = "allow") -> Any:
    fields: Fields = {name: (type_, None) for name, type_ in (optional or {}).items()}
    fields |= {name: (type_, ...) for name, type_ in required.items()}
    return create_model("Data", __config__=ConfigDict(strict=True, extra=extra), **fields)


def _list(item: Any) -> Any:
    return list[item]


def _valid_policy(settings: JsonObject) -> JsonObject:
    Policy.model_validate(settings, strict=True)
    return settings


def _valid_patch(patch: JsonObject) -> JsonObject:
    return _valid_policy({key: value for key, value in patch.items() if value is not None})


def _with_offset(text: str) -> str:
    if not 1 < (moment := datetime.fromisoformat(text)).year < 9999 or moment.tzinfo is None:
        raise ValueError("must be a time with an offset")
    return text


Settings = Annotated[JsonObject, AfterValidator(_valid_policy)]
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_Ranges = list[Annotated[list[Count], Field(min_length=2, max_length=2)]]
_Format = Annotated[FormatName, Field(strict=False)]
_Status = Annotated[ObservationStatus, Field(strict=False)]
_RecordId = Annotated[str, Field(pattern="^[0-9a-f]{1,64}$")]

_ARTIFACT = {"artifact": _model({"sha256": Sha256, "size": Count, "media_type": str})}
_CELL: Fields = {"scope": Label, "cell": Label}
_CELL_OPTIONS: Fields = {"pinned": bool, "refs": JsonObject, "replaces": list[Label]}
_SPAN: Fields = {"from_seq": Count, "through_seq": Count}
_ORIGIN = _model({"stream_id": str, "through_seq": Count, "seq": Count}, extra="forbid")
_REVISION: Fields = {"revision": Count}
_BY: Fields = {"compactor": str}
_ATTEMPT: Fields = {
    **_BY,
    **_SPAN,
    **dict.fromkeys(("tokens_before", "tokens_after", "range_tokens"), Count),
    "purpose": str,
    "summary": str,
    "next_step": str | None,
    "reworded": _list(_model({"seq": Positive, "text": str})),
    "findings": _list(_model({"rule": str, "seq": int | None, "detail": str})),
    "missing_items": list[int],
}
_ACCEPTED = ("compactor", *_SPAN, "summary", "next_step", "reworded", "range_tokens", "tokens_after")
_NOTE: Fields = {**_BY, "sources": _list(_model({"thread": str, **_SPAN})), "replaces": list[Positive]}
_CHECKPOINT: Fields = {"id": _RecordId, "status": CheckpointStatus}
_CHECKPOINT_OPTIONS: Fields = {
    "tool_calls": JsonObject,
    "decisions": dict[str, bool],
    "reasons": dict[str, str],
    "claim_id": str,
    "claimant": str | None,
    "expires_at": Annotated[str, AfterValidator(_with_offset)],
}
_TASK: Fields = {"id": _RecordId, "status": TaskStatus}
_TEXT: Fields = {"text": str}
_MODEL_REVISION: Fields = {**_TEXT, **_REVISION, **_BY, "learned": str, "origin": _ORIGIN | None}

SHAPES: dict[str, tuple[Fields, Fields]] = {
    "message.added": ({"message": JsonObject}, {"format": _Format, "context_id": Label}),
    "cell.upserted": ({**_CELL, **_TEXT}, _CELL_OPTIONS),
    "cell.removed": (_CELL, _CELL_OPTIONS),
    "cell.pinned": (_CELL, _CELL_OPTIONS),
    "cell.unpinned": (_CELL, _CELL_OPTIONS),
    "cells.summarized": ({**_CELL, **_TEXT, "replaces": list[Label]}, _CELL_OPTIONS),
    "scope.cleared": ({"scope": Label}, _CELL_OPTIONS),
    "document.replaced": ({**_TEXT, **_REVISION}, _MODEL_REVISION),
    "document.noted": ({**_TEXT, **_REVISION, "section": str}, {}),
    "document.deleted": (_REVISION, {}),
    "activity.logged": ({"kind": Label}, {}),
    "item.resolved": ({"seqs": list[Positive]}, {}),
    "goal.set": (_TEXT, {}),
    "status.set": (_TEXT, {}),
    "next_step.set": (_TEXT, {}),
    "usage.reported": ({"context_tokens": Count}, {}),
    "compaction.queued": (_SPAN, _ATTEMPT),
    "compaction.accepted": ({name: _ATTEMPT[name] for name in _ACCEPTED}, _ATTEMPT),
    "compaction.rejected": ({}, _ATTEMPT),
    "observation.added": ({**_TEXT, "status": _Status, "covers": dict[str, _Ranges]}, _NOTE),
    "observation.moved": ({"seqs": list[Positive], "status": _Status}, {}),
    "observation.skipped": ({}, _SPAN),
    "reflection.added": (_TEXT, _NOTE),
    "checkpoint.created": ({**_CHECKPOINT, "calls": list[str]}, _CHECKPOINT_OPTIONS),
    "checkpoint.moved": (_CHECKPOINT, _CHECKPOINT_OPTIONS),
    "task.created": ({**_TASK, "tool": str}, {}),
    "task.moved": (_TASK, {}),
    "artifact.stored": (_ARTIFACT, {}),
    "document.considered": ({}, {"through_seq": Count}),
    "stream.configured": ({}, {}),
    "event.omitted": ({}, {}),
    "message.retracted": ({"seq": Positive}, {}),
    "messages.cleared": ({}, {}),
    "thread.rolled_back": ({"to_seq": Count}, {}),
    "events.erased": ({"ranges": _Ranges}, {}),
}
"""The required and the optional keys."""
_READ_ANYWHERE: Fields = {**_TEXT, **_ARTIFACT}
_SETTINGS: Fields = {"metadata": JsonObject, "policy": Annotated[JsonObject, AfterValidator(_valid_patch)]}


@cache
def _schema(type_: str, facet: str, erased: bool, by_model: bool) -> type[BaseModel]:
    required, optional = SHAPES[type_]
    if facet == "document" and by_model:
        required = _MODEL_REVISION
    optional = {**_READ_ANYWHERE, **optional, **required, **(_SETTINGS if facet == "settings" else {})}
    if erased:
        kept = erasure.blanked(Event(0, "", type_, facet, required, datetime.min.replace(tzinfo=UTC))).data
        required = {name: shape for name, shape in required.items() if name in kept}
    # The list of attempts shows every key of a compaction's data.
    schema: type[BaseModel] = _model(required, optional, "forbid" if facet == "compactions" else "allow")
    return schema


def check(event: Event) -> None:
    """Raises `ValueError`, which may be pydantic's."""
    data = event.data
    _schema(event.type, event.facet, event.erased, data.get("compactor") == MODEL).model_validate(data)
    if event.erased and erasure.blanked(event).data.keys() < data.keys():
        raise ValueError("an erased event holds content")
    if event.erased and replace(event, summary=None, metadata=None) != event:
        raise ValueError("an erased event holds a summary or metadata")
    earlier = {"message.retracted": "seq", "thread.rolled_back": "to_seq", "compaction.accepted": "through_seq"}
    if event.type in earlier and data[earlier[event.type]] >= event.seq:
        raise ValueError(f"`{earlier[event.type]}` must be that of an earlier event")
    if event.type == erasure.ERASED and not all(first <= last < event.seq for first, last in data["ranges"]):
        raise ValueError("`ranges` must hold earlier events")
    if event.source and not event.source[0] <= event.source[1] <= event.seq:
        raise ValueError("`source` must be a range of earlier events")
