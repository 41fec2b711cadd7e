"""A database URL, and how to connect to it."""

from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import asyncpg

CONNECT_SECONDS = 5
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
