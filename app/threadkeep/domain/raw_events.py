"""Events exactly as they are stored, for moving them between streams."""

from datetime import datetime
from typing import NamedTuple

from threadkeep.domain import jsontext
from threadkeep.domain.events import VERSION


class RawEvent(NamedTuple):
    seq: int
    id: str
    type: str
    facet: str
    body: str
    recorded_at: datetime
    version: int = VERSION
    importance: int = 0
    tokens: int = 0
    erased: bool = False
    hash: bytes | None = None
    turn: int | None = None
    run_id: str | None = None
    actor: str | None = None
    occurred_at: datetime | None = None
    source_from: int | None = None
    source_through: int | None = None

    @property
    def artifact(self) -> str | None:
        """The hash of the artifact that it refers to."""
        if self.type not in ("activity.logged", "artifact.stored"):
            return None
        match jsontext.loads(self.body)["data"]:
            case {"artifact": {"sha256": str(sha256)}} if sha256.isascii() and sha256.isalnum():
                return sha256
        return None
