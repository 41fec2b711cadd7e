"""A cache of folds. Deleting every row changes no answer."""

from typing import NamedTuple
from uuid import UUID

import sqlalchemy as sa

from threadkeep.store import streams
from threadkeep.store.query import Connection, Query, arg, metadata

_STRETCH = 4096
_KEPT_PER_STRETCH = 3
"""So an `as_of` read anywhere in a long history finds a snapshot nearby, and the table stays small."""

table = sa.Table(
    "snapshots",
    metadata,
    sa.Column("stream_id", sa.Uuid, primary_key=True),
    sa.Column("fold", sa.Text(collation="C"), primary_key=True),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("epoch", sa.BigInteger, nullable=False),
    sa.Column("mark", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
)


class Snapshot(NamedTuple):
    seq: int
    mark: str
    """Which events were visible to the fold: see `Visibility.mark`."""
    state: str


_of_fold = (table.c.stream_id == arg("stream")) & (table.c.fold == arg("fold"))
_NEWEST = Query(
    sa.select(table.c.seq, table.c.mark, table.c.state)
    .where(_of_fold, table.c.seq <= arg("through"))
    .order_by(table.c.seq.desc())
    .limit(sa.literal_column("1"))
)
_insert = streams.insert_at_epoch(table)
_SAVE = Query(
    _insert.on_conflict_do_update(
        index_elements=list(table.primary_key),
        set_={name: _insert.excluded[name] for name in ("epoch", "mark", "state")},
    )
)
_THIN = Query(
    table.delete().where(
        _of_fold,
        table.c.seq.in_(
            sa.select(table.c.seq)
            .where(_of_fold, table.c.seq.between(arg("first"), arg("last")), table.c.seq != arg("seq"))
            .order_by(table.c.seq.desc())
            .offset(_KEPT_PER_STRETCH - 1)
            .correlate(None)
        ),
    )
)


async def newest(connection: Connection, stream_id: UUID, fold: str, through: int) -> Snapshot | None:
    row = await _NEWEST.row(connection, stream=stream_id, fold=fold, through=through)
    return Snapshot(*row) if row else None


async def save(connection: Connection, stream_id: UUID, fold: str, epoch: int, snapshot: Snapshot) -> None:
    """Does nothing if the epoch has moved, since the state may then hold erased text."""
    await _SAVE.run(connection, stream_id=stream_id, fold=fold, epoch=epoch, **snapshot._asdict())
    first = snapshot.seq - snapshot.seq % _STRETCH
    await _THIN.run(connection, stream=stream_id, fold=fold, seq=snapshot.seq, first=first, last=first + _STRETCH - 1)
