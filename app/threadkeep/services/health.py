"""Whether the service can do its work."""

import asyncio
from contextlib import suppress

from threadkeep.domain.errors import Code, Refusal
from threadkeep.services.runtime import Runtime
from threadkeep.store import backlog, installation
from threadkeep.store.url import CONNECT_SECONDS
from threadkeep.telemetry.metrics import Backlog


async def check(rt: Runtime) -> None:
    try:
        async with asyncio.timeout(CONNECT_SECONDS), rt.db.connection() as connection:
            await installation.is_keyed(connection)
    except TimeoutError:
        raise Refusal(Code.DATABASE_UNAVAILABLE, "The database did not answer in time.") from None


async def backlogs(rt: Runtime) -> list[Backlog]:
    """Empty while the database is away or busy, which is when the other metrics are needed most."""
    with suppress(Refusal, TimeoutError):
        async with asyncio.timeout(2), rt.db.connection() as connection:
            return await backlog.by_kind(connection)
    return []
