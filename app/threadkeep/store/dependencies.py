"""Where a stream's text was copied to. Kept under the source, so that an erasure can follow it."""

from enum import StrEnum, auto
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from threadkeep.store.query import Connection, Query, Row, arg, args, metadata

table = sa.Table(
    "dependencies",
    metadata,
    sa.Column("stream_id", sa.Uuid, primary_key=True),
    sa.Column("dependent_id", sa.Uuid, primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("position", sa.BigInteger, primary_key=True),
    sa.Column("from_seq", sa.BigInteger, primary_key=True),
    sa.Column("through_seq", sa.BigInteger, primary_key=True),
)

_INSERT = Query(postgresql.insert(table).values(args(*table.c.keys())).on_conflict_do_nothing())


class Copy(StrEnum):
    """What holds the copy, and so what `position` is."""

    RECEIPT = auto()
    """The receipt with that number, and those that extend it."""
    EVENT = auto()
    """The event at that seq."""
    FORK = auto()
    """The same seqs of another thread; the position is 0."""


_IN_LOGS = Query(
    sa.select(table).where(table.c.stream_id == arg("stream"), table.c.kind != Copy.RECEIPT.value).order_by(*table.c)
)


async def in_logs(connection: Connection, source_id: UUID) -> list[Row]:
    """The copies that other streams hold as events."""
    return await _IN_LOGS.rows(connection, stream=source_id)


async def record(
    connection: Connection, source_id: UUID, seqs: tuple[int, int], dependent_id: UUID, kind: Copy, position: int
) -> None:
    """Call it in the transaction that makes the copy, while holding the source at the epoch it was read in."""
    await _INSERT.run(
        connection,
        stream_id=source_id,
        dependent_id=dependent_id,
        kind=kind,
        position=position,
        from_seq=seqs[0],
        through_seq=seqs[1],
    )
