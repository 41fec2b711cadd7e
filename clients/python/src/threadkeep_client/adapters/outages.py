"""What an adapter does while the service is down."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

from threadkeep_client.client import Threadkeep
from threadkeep_client.errors import APIError, RateLimited, Unavailable, Unreachable

OnError = Literal["raise", "continue"]

log = logging.getLogger("threadkeep_client")


def connect(agent: str, base_url: str | None, api_key: str | None, on_error: OnError) -> Threadkeep:
    """A run that can do without memory does not wait long for it."""
    if on_error not in get_args(OnError):
        raise ValueError(f'on_error must be "raise" or "continue", not {on_error!r}.')
    if on_error == "continue":
        return Threadkeep(agent, base_url, api_key, timeout=10, max_retries=1)
    return Threadkeep(agent, base_url, api_key)


def is_tolerated(on_error: OnError, error: Exception) -> bool:
    """Only an outage is. A wrong key or request would last, and leave the agent without memory for good."""
    passing = isinstance(error, Unreachable | Unavailable | RateLimited)
    return on_error == "continue" and (passing or (isinstance(error, APIError) and error.status >= 500))


@contextmanager
def tolerating(on_error: OnError, thread: str) -> Iterator[None]:
    """An error that is tolerated ends the block, and is logged."""
    try:
        yield
    except Exception as error:
        if not is_tolerated(on_error, error):
            raise
        log.warning("Thread %r goes on without memory: %s", thread, error)
