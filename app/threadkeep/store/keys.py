"""API keys. Only a hash of each is kept."""

from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from threadkeep.domain.access import Grant, Key, Scope
from threadkeep.store.query import Connection, Query, Row, Time, arg, args, metadata

table = sa.Table(
    "api_keys",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("hash", sa.LargeBinary, nullable=False, unique=True),
    sa.Column("tenant", sa.Text, nullable=False),
    sa.Column("scopes", postgresql.ARRAY(sa.Text), nullable=False),
    sa.Column("agent", sa.Text),
    sa.Column("resource", sa.Text),
    sa.Column("label", sa.Text),
    sa.Column("created_at", Time, nullable=False, server_default=sa.func.now()),
    sa.Column("expires_at", Time),
    sa.Column("revoked_at", Time),
)

# Expiry goes by the database's clock, so that all processes agree on it.
_status = sa.case(
    (table.c.revoked_at.is_not(None), "revoked"), (table.c.expires_at <= sa.func.now(), "expired"), else_="active"
)
_keys = sa.select(table, _status.label("status"))
_INSERT = Query(
    table.insert().values(args("id", "hash", "tenant", "scopes", "agent", "resource", "label", "expires_at"))
)
_BY_HASH = Query(_keys.where(table.c.hash == arg("hash"), _status == "active"))
_BY_ID = Query(_keys.where(table.c.id == arg("id"), _status == "active"))
_LIST = Query(
    _keys.where(table.c.tenant == sa.func.coalesce(arg("tenant", sa.Text), table.c.tenant)).order_by(table.c.created_at)
)
_REVOKE = Query(
    table.update()
    .where(table.c.id == arg("id"))
    .values(revoked_at=sa.func.coalesce(table.c.revoked_at, sa.func.now()))
    .returning(table.c.id)
)


async def insert(
    connection: Connection, grant: Grant, key_hash: bytes, label: str | None, expires_at: datetime | None
) -> None:
    columns = {**vars(grant), "id": grant.key_id, "scopes": sorted(grant.scopes)}
    await _INSERT.run(connection, **columns, hash=key_hash, label=label, expires_at=expires_at)


async def active(connection: Connection, hash_or_id: bytes | str) -> Grant | None:
    query = _BY_HASH if isinstance(hash_or_id, bytes) else _BY_ID
    row = await query.row(connection, hash=hash_or_id, id=hash_or_id)
    return _grant(row) if row else None


async def of_tenant(connection: Connection, tenant: str | None) -> list[Key]:
    """Oldest first. None stands for every tenant."""
    rows = await _LIST.rows(connection, tenant=tenant)
    return [Key(_grant(row), row["label"], row["status"], row["created_at"], row["expires_at"]) for row in rows]


async def revoke(connection: Connection, key_id: str) -> bool:
    """False if there is no such key."""
    return await _REVOKE.row(connection, id=key_id) is not None


def _grant(row: Row) -> Grant:
    return Grant(row["tenant"], row["id"], frozenset(map(Scope, row["scopes"])), row["agent"], row["resource"])
