"""Work on much text goes to a thread, so that other requests keep moving. Little text is not worth the trip."""

import asyncio
from collections.abc import Callable, Iterable
from typing import ParamSpec, TypeVar

from threadkeep.domain.events import Event

P = ParamSpec("P")
T = TypeVar("T")

LARGE = 256 * 1024


async def by_size(characters: int, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return work(*args, **kwargs) if characters < LARGE else await asyncio.to_thread(work, *args, **kwargs)


async def over(events: Iterable[Event], work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """`events` are those that the work reads."""
    return await by_size(sum(event.size for event in events), work, *args, **kwargs)
