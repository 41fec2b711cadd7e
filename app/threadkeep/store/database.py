"""The connection pool. Nothing relies on a connection's state, so any pooler may stand in between."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import asyncpg

from threadkeep.domain.errors import Code, Refusal
from threadkeep.store import arrays
from threadkeep.store.query import Connection
from threadkeep.store.url import CONNECT_SECONDS, UNAVAILABLE, Url
from threadkeep.telemetry import metrics

QUEUE_SECONDS = 5
"""How long work may wait for its turn at the database."""
_STATEMENT_SECONDS = 60

logger = logging.getLogger(__name__)


def overloaded() -> Refusal:
    detail = "Too much is waiting for the database. Send the request again, with the same Idempotency-Key."
    return Refusal(Code.OVERLOADED, detail)


async def _keep_state(_: object) -> None:
    """Replaces asyncpg's reset, which costs a round trip. An open transaction is still rolled back."""


class Database:
    def __init__(self, pool: "asyncpg.Pool[asyncpg.Record]") -> None:
        self._pool = pool
        self._free = asyncio.Semaphore(pool.get_max_size())
        metrics.pool_size.set(pool.get_max_size())
        self._reachable = True

    @classmethod
    @asynccontextmanager
    async def open(cls, url: Url, *, size: int, prepare: bool | None = None) -> AsyncIterator["Database"]:
        """Connects on demand, so that the service outlives an outage."""
        if prepare is None:
            prepare = not await url.is_pooler()
        pool = await asyncpg.create_pool(
            url.dsn,
            min_size=0,
            max_size=size,
            timeout=CONNECT_SECONDS,
            command_timeout=_STATEMENT_SECONDS,
            statement_cache_size=256 if prepare else 0,
            max_cached_statement_lifetime=0,
            init=arrays.declare,
            reset=_keep_state,
        )
        try:
            yield cls(pool)
        finally:
            pool.terminate()

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        """Each statement commits by itself. Never take a second connection while holding one."""
        await self._wait_turn()
        metrics.pool_in_use.inc()
        try:
            async with self._pool.acquire() as connection:
                yield connection
        except UNAVAILABLE as error:
            if self._reachable:
                logger.warning("The database is unavailable (%s).", type(error).__name__)
            self._reachable = False
            detail = "The database is unavailable. Send the request again, with the same Idempotency-Key."
            raise Refusal(Code.DATABASE_UNAVAILABLE, detail) from error
        finally:
            metrics.pool_in_use.dec()
            self._free.release()
        self._reachable = True

    async def _wait_turn(self) -> None:
        """The pool's own timeout could not tell a long queue from a database that does not answer."""
        if not self._free.locked():
            await self._free.acquire()
            return
        try:
            with metrics.pool_waits.time():
                async with asyncio.timeout(QUEUE_SECONDS):
                    await self._free.acquire()
        except TimeoutError:
            raise overloaded() from None

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        async with self.connection() as connection, transaction(connection):
            yield connection


@asynccontextmanager
async def transaction(connection: Connection) -> AsyncIterator[None]:
    try:
        async with connection.transaction(isolation="read_committed"):
            yield
    except asyncpg.InternalServerError as error:
        # Citus has no code of its own for a worker that was lost at commit, and may have committed.
        if "could not commit transaction" in str(error):
            raise asyncpg.TransactionResolutionUnknownError(str(error)) from error
        raise
