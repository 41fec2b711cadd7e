"""What a candidate is checked against."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Protected:
    seq: int
    importance: int
    text: str


@dataclass(frozen=True)
class Evidence:
    required: Sequence[Protected]
    """The candidate must list each of these."""
    carried: Sequence[Protected]
    """Other live items: it may list them, and need not."""
    sources: Sequence[str]
    """All the text that the candidate stands for."""
    allowance: int
    """The summary and the next step together must take fewer tokens than this."""

    @property
    def protected(self) -> dict[int, Protected]:
        return {item.seq: item for item in (*self.carried, *self.required)}
