"""Whether the service can do its work."""

import asyncio

from app.domain.errors import Code, Refusal
from app.services.runtime import Runtime
from app.store import installation
from app.store.database import CONNECT_SECONDS


async def check(rt: Runtime) -> None:
    try:
        async with asyncio.timeout(CONNECT_SECONDS), rt.db.connection() as connection:
            await installation.is_keyed(connection)
    except TimeoutError:
        raise Refusal(Code.DATABASE_UNAVAILABLE, "The database did not answer in time.") from None
