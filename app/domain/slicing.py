"""Cuts long text into slices.

A regular expression or a `split` keeps every other thread waiting until it is through, the event loop included. Run
on one slice at a time, it lets other requests in between.
"""

from collections.abc import Iterator

LONGEST = 200_000
_BEST_CUTS_FIRST = "\n 。,"


def slices(text: str) -> Iterator[str]:
    """At least one, and together the whole text. Each ends after the best mark in its second half, if there is one."""
    start = 0
    while len(text) - start > LONGEST:
        found = (text.rfind(mark, start + LONGEST // 2, start + LONGEST) + 1 for mark in _BEST_CUTS_FIRST)
        end = next(filter(None, found), start + LONGEST)
        yield text[start:end]
        start = end
    yield text[start:]
