"""Sets of seqs, written as ranges."""

from collections.abc import Iterable, Sequence

Range = tuple[int, int]
"""A first and a last seq."""


def merged(ranges: Iterable[Sequence[int]]) -> list[Range]:
    """The same seqs as sorted ranges that do not touch."""
    joined: list[Range] = []
    for first, last in sorted((first, last) for first, last in ranges):
        if joined and first <= joined[-1][1] + 1:
            joined[-1] = (joined[-1][0], max(joined[-1][1], last))
        else:
            joined.append((first, last))
    return joined


def within(ranges: Iterable[Range], first: int, last: int) -> list[Range]:
    return [(max(start, first), min(end, last)) for start, end in ranges if start <= last and first <= end]
