"""Receipts: each holds what one context added to its parent. A reset starts a chain."""

from dataclasses import dataclass
from functools import cache
from uuid import UUID

import sqlalchemy as sa

from threadkeep.domain import jsontext
from threadkeep.domain.context.chain import Receipt, StoredAddition
from threadkeep.domain.streams import StreamRef
from threadkeep.store import streams
from threadkeep.store.query import Connection, Query, Row, arg, metadata

table = sa.Table(
    "receipts",
    metadata,
    sa.Column("stream_id", sa.Uuid, primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True),
    sa.Column("chain", sa.BigInteger, nullable=False),
    sa.Column("parent", sa.BigInteger),
    sa.Column("seq", sa.BigInteger, nullable=False),
    sa.Column("adds", sa.Boolean, nullable=False),
    sa.Column("settings", sa.LargeBinary, nullable=False),
    sa.Column("tenant", sa.Text, nullable=False),
    sa.Column("agent", sa.Text, nullable=False),
    sa.Column("run_id", sa.Text),
    sa.Column("key", sa.Text),
    sa.Column("key_hash", sa.LargeBinary),
    sa.Column("link", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Index("receipts_by_settings", "stream_id", "settings", "number"),
    sa.Index("receipts_by_key", "stream_id", "key", unique=True, postgresql_where=sa.text("key IS NOT NULL")),
    sa.Index("receipts_by_agent", "tenant", "agent", "number"),
    sa.Index("receipts_by_run", "tenant", "run_id", "agent", "number", postgresql_where=sa.text("run_id IS NOT NULL")),
)


@dataclass(frozen=True)
class ReceiptRow:
    stream_id: UUID
    receipt: Receipt
    key_hash: bytes | None


_ONE = sa.literal_column("1", sa.Integer)
_of_stream = table.c.stream_id == arg("stream_id")
_HEAD = [
    table.c[name]
    for name in ("stream_id", "number", "chain", "parent", "seq", "settings", "run_id", "key_hash", "body")
]
_INSERT = Query(streams.insert_at_epoch(table).on_conflict_do_nothing().returning(table.c.number))
_GET = Query(sa.select(*_HEAD).where(_of_stream, table.c.number == arg("number")))
_BY_KEY = Query(sa.select(*_HEAD).where(_of_stream, table.c.key == arg("key")))
_NEWEST = Query(
    sa.select(*_HEAD).where(_of_stream, table.c.settings == arg("settings")).order_by(table.c.number.desc()).limit(_ONE)
)
_LINKS = Query(
    sa.select(table.c.number, table.c.parent, table.c.link).where(
        _of_stream,
        table.c.settings == arg("settings"),
        table.c.number.between(arg("chain"), arg("number")),
        table.c.adds,
    )
)
_FIRST_SEQ_AFTER = Query(
    sa.select(sa.func.min(table.c.seq)).where(_of_stream, table.c.number > arg("number"), table.c.seq > arg("seq"))
)
_newer = table.alias("newer")
_EXPIRED = Query(
    sa.select(table.c.stream_id, table.c.settings, table.c.chain)
    .where(
        table.c.number == table.c.chain,
        table.c.number < arg("before"),
        ~sa.exists().where(
            _newer.c.stream_id == table.c.stream_id,
            _newer.c.settings == table.c.settings,
            _newer.c.number >= arg("before"),
            _newer.c.chain == table.c.chain,
        ),
    )
    .limit(arg("limit", sa.Integer))
)
_DELETE_CHAIN = Query(
    table.delete().where(
        _of_stream, table.c.settings == arg("settings"), table.c.number >= arg("chain"), table.c.chain == arg("chain")
    )
)


async def insert(
    connection: Connection,
    thread: StreamRef,
    receipt: Receipt,
    link: StoredAddition | None,
    key: str | None,
    key_hash: bytes | None,
) -> bool:
    """False if the thread's epoch has moved, or another request took the number or the key."""
    number = await _INSERT.value(
        connection,
        stream_id=thread.id,
        tenant=thread.tenant,
        agent=thread.agent,
        epoch=receipt.standing.epoch,
        number=receipt.number,
        chain=receipt.chain,
        parent=receipt.parent,
        seq=receipt.seq,
        settings=receipt.settings,
        run_id=receipt.run_id,
        key=key,
        key_hash=key_hash,
        adds=link is not None,
        link=link.dumps() if link else "",
        body=jsontext.dumps(receipt.standing),
    )
    return number is not None


async def get(connection: Connection, stream_id: UUID, number: int) -> Receipt | None:
    row = await _GET.row(connection, stream_id=stream_id, number=number)
    return _found(row).receipt if row else None


async def by_key(connection: Connection, stream_id: UUID, key: str) -> ReceiptRow | None:
    row = await _BY_KEY.row(connection, stream_id=stream_id, key=key)
    return _found(row) if row else None


async def newest(connection: Connection, stream_id: UUID, settings: bytes) -> Receipt | None:
    row = await _NEWEST.row(connection, stream_id=stream_id, settings=settings)
    return _found(row).receipt if row else None


async def lineage(connection: Connection, stream_id: UUID, receipt: Receipt) -> dict[int, StoredAddition] | None:
    """What the receipt and its ancestors added, by number, oldest first. None if any of them is gone."""
    rows = await _LINKS.rows(
        connection, stream_id=stream_id, settings=receipt.settings, chain=receipt.chain, number=receipt.number
    )
    by_number = {row["number"]: row for row in rows}
    line, number = [], receipt.number if receipt.number in by_number else receipt.parent
    while row := by_number.get(number):
        line.append(row)
        number = row["parent"]
    if not line or line[-1]["number"] != receipt.chain:
        return None
    return {row["number"]: StoredAddition.loads(row["link"]) for row in reversed(line)}


async def first_seq_after(connection: Connection, stream_id: UUID, receipt: Receipt) -> int | None:
    """The seq at which the thread was next given a context, with any settings."""
    seq: int | None = await _FIRST_SEQ_AFTER.value(
        connection, stream_id=stream_id, number=receipt.number, seq=receipt.seq
    )
    return seq


@cache
def _page(by_thread: bool, by_run: bool, by_seq: bool, newest_first: bool) -> Query:
    found = sa.select(*_HEAD).where(table.c.tenant == arg("tenant"), table.c.agent == arg("agent"))
    if by_thread:
        found = found.where(_of_stream)
    if by_run:
        found = found.where(table.c.run_id == arg("run_id"))
    if by_seq:
        found = found.where(table.c.seq <= arg("as_of"))
    if newest_first:
        past = (table.c.number < arg("number")) | (table.c.stream_id < arg("after_stream"))
        found = found.where(table.c.number <= arg("number"), past)
        return Query(found.order_by(table.c.number.desc(), table.c.stream_id.desc()).limit(arg("limit", sa.Integer)))
    past = (table.c.number > arg("number")) | (table.c.stream_id > arg("after_stream"))
    found = found.where(table.c.number >= arg("number"), past)
    return Query(found.order_by(table.c.number, table.c.stream_id).limit(arg("limit", sa.Integer)))


async def page(
    connection: Connection,
    tenant: str,
    agent: str,
    *,
    stream_id: UUID | None,
    run_id: str | None,
    after: tuple[UUID, int] | None,
    limit: int,
    as_of: int | None,
    newest_first: bool,
) -> list[ReceiptRow]:
    after_stream, number = after or (UUID(int=0), 2**63 - 1 if newest_first else 0)
    rows = await _page(stream_id is not None, run_id is not None, as_of is not None, newest_first).rows(
        connection,
        tenant=tenant,
        agent=agent,
        stream_id=stream_id,
        run_id=run_id,
        number=number,
        after_stream=after_stream,
        as_of=as_of,
        limit=limit,
    )
    return [_found(row) for row in rows]


async def expire(connection: Connection, *, before: int, limit: int) -> int:
    """Deletes up to `limit` chains whose every receipt has a number below `before`, and says how many."""
    chains = await _EXPIRED.rows(connection, before=before, limit=limit)
    for chain in chains:
        await _DELETE_CHAIN.run(connection, **chain)
    return len(chains)


def _found(row: Row) -> ReceiptRow:
    receipt = Receipt.restore(
        row["number"], row["chain"], row["parent"], row["seq"], row["settings"], row["run_id"], row["body"]
    )
    return ReceiptRow(row["stream_id"], receipt, row["key_hash"])
