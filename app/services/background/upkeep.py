"""Housekeeping that any number of processes may do at once."""

import asyncio
from contextlib import suppress

from app.domain.errors import Refusal
from app.services.contexts import receipts
from app.services.runtime import Runtime
from app.store import backfill, jobs

_LONGEST_PAUSE_SECONDS = 3600.0


async def run(rt: Runtime) -> None:
    lifetime = rt.receipt_lifetime.total_seconds() if rt.receipt_lifetime else _LONGEST_PAUSE_SECONDS
    while True:
        # An outage is reported where it is met, and the next round does this one's work.
        with suppress(Refusal):
            await receipts.expire(rt)
            async with rt.db.connection() as connection:
                await jobs.revive(connection)
                if rt.embedder:
                    await backfill.request(connection, rt.embedder.identity)
        await asyncio.sleep(min(max(lifetime / 4, 1), _LONGEST_PAUSE_SECONDS))
