"""Memories. They are derived from the log, as part of the search index."""

from alembic import op

revision = "0012_memories"
down_revision = "0011_fingerprints"

STATEMENTS = (
    """
    CREATE TABLE memories (
        stream_id      uuid NOT NULL,
        member_id      uuid NOT NULL,
        seq            bigint NOT NULL,
        facet          text NOT NULL,
        source_from    bigint,
        source_through bigint,
        recorded_at    timestamptz NOT NULL,
        live           boolean NOT NULL,
        terms          bigint[] NOT NULL,
        statements     text NOT NULL,
        mark           text,
        PRIMARY KEY (stream_id, member_id, seq)
    )
    """,
    "ALTER TABLE search_indexes ADD COLUMN memories_revision uuid",
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
