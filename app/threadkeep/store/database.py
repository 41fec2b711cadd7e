"""The connection pool. Nothing relies on a connection's state, so any pooler may stand in between."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import asyncpg

from threadkeep.domain.errors import Code, Refusal
from threadkeep.store import arrays
from threadkeep.store.query import Connection
from threadkeep.telemetry import metrics

CONNECT_SECONDS = 5
QUEUE_SECONDS = 5
"""How long work may wait for its turn at the database."""
_STATEMENT_SECONDS = 60
_SCHEMES = ("postgres", "postgresql", "postgresql+asyncpg")
_NOT_FOR_ASYNCPG = ("connect_timeout", "channel_binding", "pgbouncer")
_SSL_SWITCH = {"true": "require", "false": "disable"}

UNAVAILABLE = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.TransactionRollbackError,
)
"""Faults that may pass without any change to the request."""

logger = logging.getLogger(__name__)


class DatabaseProblem(Exception):
    """Why a command cannot use the database, in one line."""


class Url:
    """A database URL in any of the usual spellings. Its `str` holds no password."""

    def __init__(self, text: str) -> None:
        try:
            self._parts = urlsplit(text.strip())
        except ValueError:
            raise DatabaseProblem("The database URL cannot be read. Percent-encode its password.") from None
        if self._parts.scheme not in _SCHEMES:
            raise DatabaseProblem(f"The database URL must start with one of {', '.join(f'{s}://' for s in _SCHEMES)}.")
        options = parse_qsl(self._parts.query)
        self._options = {"sslmode" if k == "ssl" else k: v for k, v in options if k not in _NOT_FOR_ASYNCPG}
        if mode := _SSL_SWITCH.get(self._options.get("sslmode", "").lower()):
            self._options["sslmode"] = mode

    @property
    def dsn(self) -> str:
        query = urlencode(self._options, quote_via=quote)
        # asyncpg ends the password at the first `@`, not the last.
        login, at, hosts = self._parts.netloc.rpartition("@")
        return f"postgresql://{login.replace('@', '%40')}{at}{hosts}{self._parts.path}" + (f"?{query}" if query else "")

    @property
    def user(self) -> str | None:
        return unquote(self._parts.username) if self._parts.username else self._options.get("user")

    @property
    def password(self) -> str | None:
        return unquote(self._parts.password) if self._parts.password else self._options.get("password")

    def __str__(self) -> str:
        if "@" in self._parts.path or "@" in self._parts.query or self._parts.fragment:
            return "the given URL (is its password percent-encoded?)"
        return (self._parts.netloc.rpartition("@")[2] or self._options.get("host", "localhost")) + self._parts.path

    async def connect(self) -> "asyncpg.Connection[asyncpg.Record]":
        """One connection, for a command that is starting."""
        try:
            return await asyncpg.connect(self.dsn, timeout=CONNECT_SECONDS, statement_cache_size=0)
        except ValueError:
            raise DatabaseProblem(f"Cannot use {self}: its host, port or an option is malformed.") from None
        except (*UNAVAILABLE, asyncpg.PostgresError) as error:
            cause = " ".join(str(error).split()) or "no answer in time"
            raise DatabaseProblem(f"Cannot reach the database at {self}: {cause}") from None

    async def is_pooler(self) -> bool:
        """Postgres greets a client with the id of its process. A pooler has not chosen one yet, and makes one up."""
        connection = await self.connect()
        try:
            return bool(await connection.fetchval("SELECT pg_backend_pid()") != connection.get_server_pid())
        except UNAVAILABLE:
            raise DatabaseProblem(f"The database at {self} went away while it was being checked.") from None
        finally:
            connection.terminate()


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
