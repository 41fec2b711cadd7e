"""Observations, and the reflections that fold them."""

from dataclasses import dataclass, field

from app.domain.events import Event, Facet
from app.domain.folds import Fold


@dataclass
class Observations(Fold):
    facets = (Facet.OBSERVATIONS,)

    current: list[int] = field(default_factory=list)
    """The seqs of the observations and reflections that no reflection has replaced."""

    def apply(self, event: Event) -> None:
        if event.type in ("observation.added", "reflection.added"):
            self.current = [*(seq for seq in self.current if seq not in event.data.get("replaces", ())), event.seq]
