"""The messages that outlive the window: system text, and the person's first real request."""

import hashlib
from dataclasses import dataclass, field

from threadkeep.domain import formats
from threadkeep.domain.events import Event, Facet
from threadkeep.domain.folds import Fold
from threadkeep.domain.own_words import own_words


@dataclass
class Opening(Fold):
    facets = (Facet.MESSAGES,)
    version = 2

    system: dict[str, int] = field(default_factory=dict)
    """The seq of each distinct system text, by its hash. Many agents send theirs again with every turn."""
    task: int | None = None
    """The seq of the first message with a person's own words."""

    def apply(self, event: Event) -> None:
        if event.erased or "message" not in event.data:
            return
        if formats.is_system(event.data["message"]):
            if text := formats.decode(event.data).text.strip():
                self.system.setdefault(hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24], event.seq)
        elif self.task is None and own_words(formats.decode(event.data)):
            self.task = event.seq
