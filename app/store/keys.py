"""API keys. Only a hash of each is kept."""

import sqlalchemy as sa

from app.domain.access import Grant
from app.store.query import Connection, Query, Time, arg, args, metadata

table = sa.Table(
    "api_keys",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("hash", sa.LargeBinary, nullable=False, unique=True),
    sa.Column("tenant", sa.Text, nullable=False),
    sa.Column("created_at", Time, nullable=False, server_default=sa.func.now()),
)

_INSERT = Query(table.insert().values(args("id", "hash", "tenant")))
_FIND = Query(sa.select(table).where(table.c.hash == arg("hash")))


async def insert(connection: Connection, grant: Grant, key_hash: bytes) -> None:
    await _INSERT.run(connection, id=grant.key_id, hash=key_hash, tenant=grant.tenant)


async def find(connection: Connection, key_hash: bytes) -> Grant | None:
    row = await _FIND.row(connection, hash=key_hash)
    return Grant(row["tenant"], row["id"]) if row else None
