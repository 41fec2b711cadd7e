"""The messages that outlive the window: system text, and the user's first message, which states the task."""

import hashlib
from dataclasses import dataclass, field

from threadkeep.domain import formats
from threadkeep.domain.events import Event, Facet
from threadkeep.domain.folds import Fold
from threadkeep.domain.formats import content


@dataclass
class Opening(Fold):
    facets = (Facet.MESSAGES,)

    system: dict[str, int] = field(default_factory=dict)
    """The seq of each distinct system text, by its hash. Many agents send theirs again with every turn."""
    task: int | None = None

    def apply(self, event: Event) -> None:
        message = event.data.get("message", {})
        if formats.is_system(message):
            if text := content.prose(message).strip():
                self.system.setdefault(hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24], event.seq)
        elif self.task is None and message.get("role") == "user" and content.prose(message).strip():
            self.task = event.seq
