"""Cells: small named texts in scopes, and the caps that decide which of them are shown."""

from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

from threadkeep.domain.events import Event, Facet
from threadkeep.domain.fields import JsonObject
from threadkeep.domain.folds import Fold


@dataclass(frozen=True)
class Cell:
    id: str
    text: str
    pinned: bool
    approx_tokens: int
    refs: JsonObject | None
    seq: int
    """The seq of the event that wrote the text."""
    event_id: str


class EvictionReason(StrEnum):
    OVERSIZED = auto()
    MAX_CELLS = auto()
    MAX_TOKENS = auto()


@dataclass(frozen=True)
class Eviction:
    scope: str
    id: str
    reason: EvictionReason
    seq: int


@dataclass(frozen=True)
class Projection:
    scopes: dict[str, list[Cell]]
    evicted: list[Eviction]

    @property
    def counts(self) -> dict[str, int]:
        return {scope: len(cells) for scope, cells in self.scopes.items()}


def approx_tokens(text: str) -> int:
    """UTF-16 units divided by four, rounded up."""
    units = len(text.encode("utf-16-le", "surrogatepass")) // 2
    return (units + 3) // 4


@dataclass
class Cells(Fold):
    facets = (Facet.CELLS,)

    scopes: dict[str, dict[str, Cell]] = field(default_factory=dict)
    """Each scope's cells, oldest first."""

    def apply(self, event: Event) -> None:
        data = event.data
        cells = self.scopes.setdefault(data["scope"], {})
        if event.type == "scope.cleared":
            cells.clear()
        else:
            for replaced in data.get("replaces", ()):
                cells.pop(replaced, None)
            # Taking the cell out and putting it back makes it the newest.
            if cell := _after(event, cells.pop(data["cell"], None)):
                cells[cell.id] = cell
        if not cells:
            del self.scopes[data["scope"]]

    def project(self, max_cells: int, max_tokens: int, only: str | None = None) -> Projection:
        projection = Projection({}, [])
        for scope, cells in self.scopes.items():
            if only in (None, scope):
                hidden = _over_caps(list(cells.values()), max_cells, max_tokens)
                projection.evicted.extend(Eviction(scope, id_, why, cells[id_].seq) for id_, why in hidden.items())
                if shown := [cell for cell in cells.values() if cell.id not in hidden]:
                    projection.scopes[scope] = shown
        return projection


def _after(event: Event, before: Cell | None) -> Cell | None:
    if event.type in ("cell.pinned", "cell.unpinned"):
        return before and replace(before, pinned=event.type == "cell.pinned")
    if event.type == "cell.removed" or event.erased:
        return None
    data = event.data
    pinned = data.get("pinned")
    if pinned is None:
        pinned = event.type == "cell.upserted" and before is not None and before.pinned
    return Cell(data["cell"], data["text"], pinned, approx_tokens(data["text"]), data.get("refs"), event.seq, event.id)


def _over_caps(cells: list[Cell], max_cells: int, max_tokens: int) -> dict[str, EvictionReason]:
    hidden = {cell.id: EvictionReason.OVERSIZED for cell in cells if cell.approx_tokens > max_tokens}
    rest = [cell for cell in cells if cell.id not in hidden]
    number, tokens = len(rest), sum(cell.approx_tokens for cell in rest)
    for cell in sorted(rest, key=lambda cell: cell.pinned):
        if number <= max_cells and tokens <= max_tokens:
            break
        hidden[cell.id] = EvictionReason.MAX_CELLS if number > max_cells else EvictionReason.MAX_TOKENS
        number, tokens = number - 1, tokens - cell.approx_tokens
    return hidden
