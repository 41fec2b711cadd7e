"""A fork's `Idempotency-Key`. It is kept with the source's other keys, as that is the thread the request names."""

from uuid import UUID

from sqlalchemy.dialects import postgresql

from app.store.query import Connection, Query, args
from app.store.writes import Write, table

_INSERT = Query(postgresql.insert(table).values(args(*table.c.keys())).on_conflict_do_nothing().returning(table.c.key))


async def remember(connection: Connection, source_id: UUID, key: str, write: Write) -> bool:
    """`write` runs from the last seq copied through the fork's head. False if the key is taken."""
    return await _INSERT.row(connection, stream_id=source_id, key=key, **write._asdict()) is not None
