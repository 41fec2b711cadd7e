"""The events that callers may append, as a union on `type`."""

from typing import Annotated, Any, Literal

from pydantic import Field

from threadkeep.domain import items, limits
from threadkeep.domain.events import NORMAL, Draft
from threadkeep.domain.fields import Importance, JsonObject, Label, Moment, Positive, Strict, Text
from threadkeep.domain.formats import FormatName


class _Event(Strict):
    type: str
    data: Strict
    id: Label | None = None
    """Unique in the stream. A batch whose ids are stored already is a repeat."""
    run_id: Label | None = None
    actor: Label | None = None
    importance: Importance | None = None
    """0 trace, 1 normal, 2 decision or result, 3 critical. 2 and 3 are protected from compaction."""
    summary: str | None = None
    occurred_at: Moment | None = None
    metadata: JsonObject | None = None

    def draft(self) -> Draft:
        data = {name: value for name, value in vars(self.data).items() if value is not None}
        default = items.default_importance(data["kind"]) if self.type == "activity.logged" else NORMAL
        return Draft(
            self.type,
            data,
            id=self.id,
            run_id=self.run_id,
            actor=self.actor,
            importance=default if self.importance is None else self.importance,
            summary=self.summary,
            occurred_at=self.occurred_at,
            metadata=self.metadata,
        )


class ScopeData(Strict):
    scope: Label


class CellData(ScopeData):
    cell: Label


class CellUpsertData(CellData):
    text: str
    pinned: bool | None = None
    """Left out, the cell keeps its pin."""
    refs: JsonObject | None = None


class CellSummaryData(CellData):
    replaces: Annotated[list[Label], Field(fail_fast=True)]
    text: str
    pinned: bool | None = None


class ActivityData(Strict):
    kind: Label
    """Such as `instruction`, `constraint`, `decision`, `blocker`, `completed`, `file_change`, `tool_call`,
    `tool_result`, `command_output` or `error`."""
    content: Any = None
    """Text, or any JSON. What is oversized or binary becomes an artifact."""


class ResolutionData(Strict):
    seqs: Annotated[list[Positive], Field(min_length=1, max_length=limits.BATCH_EVENTS, fail_fast=True)]
    reason: str | None = None


class MessageData(Strict):
    message: JsonObject
    format: FormatName | None = None
    context_id: Label | None = None


class RetractionData(Strict):
    seq: Positive


class EmptyData(Strict):
    pass


class CellUpserted(_Event):
    type: Literal["cell.upserted"]
    data: CellUpsertData


class CellRemoved(_Event):
    type: Literal["cell.removed"]
    data: CellData


class CellPinned(_Event):
    type: Literal["cell.pinned"]
    data: CellData


class CellUnpinned(_Event):
    type: Literal["cell.unpinned"]
    data: CellData


class CellsSummarized(_Event):
    type: Literal["cells.summarized"]
    data: CellSummaryData


class ScopeCleared(_Event):
    type: Literal["scope.cleared"]
    data: ScopeData


class ActivityLogged(_Event):
    type: Literal["activity.logged"]
    data: ActivityData
    summary: Text
    """What happened. For a protected item, this is the text that is kept."""


class ItemResolved(_Event):
    type: Literal["item.resolved"]
    data: ResolutionData


class MessageAdded(_Event):
    type: Literal["message.added"]
    data: MessageData


class MessageRetracted(_Event):
    type: Literal["message.retracted"]
    data: RetractionData


class MessagesCleared(_Event):
    type: Literal["messages.cleared"]
    data: EmptyData = Field(default_factory=EmptyData)


NewEvent = Annotated[
    CellUpserted
    | CellRemoved
    | CellPinned
    | CellUnpinned
    | CellsSummarized
    | ScopeCleared
    | ActivityLogged
    | ItemResolved
    | MessageAdded
    | MessageRetracted
    | MessagesCleared,
    Field(discriminator="type"),
]
