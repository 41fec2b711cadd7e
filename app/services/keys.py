"""Making API keys, and finding out whom a request acts for."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Callable

from app.domain.access import Grant
from app.domain.errors import Code, Refusal
from app.domain.streams import DEFAULT_TENANT
from app.store import installation, keys
from app.store.database import Database
from app.store.query import Connection

TRUSTED_SECONDS = 1.0
"""How long a process goes on what it last read. Commands that take access away wait this long before they return."""


def _hash(key: str) -> bytes:
    """A key is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(key.encode(errors="replace")).digest()


async def issue(connection: Connection, tenant: str) -> str:
    key_id = secrets.token_hex(6)
    key = f"tk_{key_id}_{secrets.token_hex(32)}"
    await keys.insert(connection, Grant(tenant, key_id), _hash(key))
    return key


async def create(db: Database, tenant: str) -> str:
    async with db.transaction() as connection:
        first = await installation.require_keys(connection)
        key = await issue(connection, tenant)
    if first:
        await asyncio.sleep(TRUSTED_SECONDS)
    return key


async def create_first(db: Database, deliver: Callable[[str], None]) -> None:
    """Makes a key for the default tenant if none was ever made. It counts only once it has been delivered."""
    async with db.transaction() as connection:
        if await installation.require_keys(connection):
            deliver(await issue(connection, DEFAULT_TENANT))


async def are_required(db: Database) -> bool:
    async with db.connection() as connection:
        return await installation.is_keyed(connection)


class Gate:
    """Checks keys, with at most one query a second for each."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._keyed = False
        self._grants: dict[str | None, Grant] = {}
        self._read_at = 0.0

    async def admit(self, key: str | None) -> Grant:
        """In keyless mode everyone gets the grant that has no key id."""
        now = time.monotonic()
        if now - self._read_at >= TRUSTED_SECONDS:
            self._grants, self._read_at = {}, now
        grants = self._grants
        if key not in grants:
            grants[key] = await self._look_up(key)
        return grants[key]

    async def _look_up(self, key: str | None) -> Grant:
        grant = None
        if key or not self._keyed:
            async with self._db.connection() as connection:
                self._keyed = self._keyed or await installation.is_keyed(connection)
                if not self._keyed:
                    return Grant()
                grant = await keys.find(connection, _hash(key)) if key else None
        if grant is None:
            fault = "This API key is unknown, revoked or expired." if key else "Send `Authorization: Bearer <API key>`."
            raise Refusal(Code.UNAUTHORIZED, f"{fault} `threadkeep keys create` makes one.")
        return grant
