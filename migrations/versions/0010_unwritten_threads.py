"""Contexts of threads that nothing was written to: whose they are, and how long they have been idle."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0010_unwritten_threads"
down_revision = "0009_erasure"

_MARK = sa.text("UPDATE receipts SET unowned = true WHERE stream_id = :stream_id AND number = :number")


def upgrade() -> None:
    op.execute("ALTER TABLE receipts ADD COLUMN unowned boolean NOT NULL DEFAULT false")
    connection = op.get_bind()
    # Parsed here, because Postgres cannot take a value out of JSON that holds a NUL.
    for row in connection.execute(sa.text("SELECT stream_id, number, body FROM receipts WHERE seq = 0")):
        if json.loads(row.body).get("resource") is None:
            connection.execute(_MARK, {"stream_id": row.stream_id, "number": row.number})
    # Their retention counts from the upgrade.
    op.execute("UPDATE streams SET updated_at = now() WHERE kind = 'thread' AND created_at IS NULL")
