"""Stops a request's work once its caller has left. Each write is one transaction, so none is left half done."""

import asyncio

_GRACE_SECONDS = 0.25
"""A quick write still goes through for a caller that did not wait for its answer."""


class HangUp:
    """Make it in the request's task. The HTTP protocol calls `noticed` when the connection is lost."""

    def __init__(self) -> None:
        self._task = asyncio.current_task()
        self.stops_work = True
        """Turned off for work that is worth finishing anyway, and once the answer has started."""
        self.stopped_work = False

    def noticed(self) -> None:
        asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._stop)

    def _stop(self) -> None:
        if self.stops_work and self._task:
            self.stopped_work = self._task.cancel()
