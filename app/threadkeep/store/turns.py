"""The two statements of an ordinary turn: one that reads where its thread stands, and one that commits it."""

from typing import NamedTuple

import asyncpg
import sqlalchemy as sa

from threadkeep.domain.context.chain import Context, Receipt
from threadkeep.domain.streams import Stream, StreamRef
from threadkeep.store import events, receipts, streams, writes
from threadkeep.store.events import Append
from threadkeep.store.query import Connection, Query, arg

_stream, _receipt = streams.table.c, receipts.table.c
_id, _key = arg("stream", sa.Uuid), arg("key", sa.Text)

_newest = (
    sa.select(*(_receipt[name] for name in receipts.RECEIPT_COLUMNS))
    .where(_receipt.stream_id == _id)
    .order_by(_receipt.number.desc())
    .limit(sa.literal_column("1"))
    .subquery("newest")
)
_key_is_used = sa.or_(
    *(sa.exists().where(table.c.stream_id == _id, table.c.key == _key) for table in (receipts.table, writes.table))
)
_HEAD = Query(
    sa.select(streams.table, _newest, _key_is_used.label("key_is_used"))
    .select_from(streams.table.outerjoin(_newest, sa.true()))
    .where(_stream.id == _id)
)

# Each step takes its row from the one before, so nothing is written unless the stream still stands where it stood.
_held = (
    sa.select(_stream.id)
    .where(_stream.id == _id, _stream.head == arg("head"), _stream.epoch == arg("epoch"))
    .with_for_update(key_share=True)
    .cte("held")
    .prefix_with("MATERIALIZED")
)
_appended = sa.select(events.APPEND_CALL.label("head")).select_from(_held).cte("appended").prefix_with("MATERIALIZED")
_row = sa.select(*(arg(f"receipt_{column.name}", column.type) for column in _receipt))
_SAVE = Query(
    receipts.table.insert()
    .from_select(list(_receipt), _row.select_from(_appended).where(_appended.c.head.is_not(None)))
    .returning(_receipt.number)
)


class Head(NamedTuple):
    thread: Stream
    newest: Receipt | None
    """The thread's newest receipt, with whatever settings."""
    key_is_used: bool


async def head(connection: Connection, thread: StreamRef, key: str | None) -> Head:
    if (row := await _HEAD.row(connection, stream=thread.id, key=key)) is None:
        return Head(Stream(thread), None, False)
    newest = None if row["number"] is None else receipts.from_row(row)
    return Head(streams.named(thread, row), newest, row["key_is_used"])


async def save(connection: Connection, thread: Stream, append: Append, context: Context) -> bool:
    """Appends and keeps the receipt, both or neither. False if the thread has moved on, or the append was declined.

    Citus cannot route this statement. With a false result, a transaction around it must be rolled back.
    """
    conditions = append.conditions
    receipt = receipts.values_of(context, conditions.key, conditions.key_hash)
    values = events.values_of(append, wait=True) | {f"receipt_{name}": value for name, value in receipt.items()}
    try:
        return await _SAVE.row(connection, **values, head=thread.head, epoch=thread.epoch) is not None
    except asyncpg.UniqueViolationError:
        return False  # Another request took the receipt's number or key.
