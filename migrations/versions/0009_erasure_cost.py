"""What lets an erasure find its target without reading the rest of a history."""

from alembic import op

revision = "0009_erasure_cost"
down_revision = "0008_event_versions"

STATEMENTS = (
    # A stream that is indexed already gets its directory when it is next needed.
    """
    ALTER TABLE search_members
        ADD COLUMN directory bytea NOT NULL DEFAULT '',
        ADD COLUMN directory_seq bigint NOT NULL DEFAULT 0
    """,
    "ALTER TABLE streams ADD COLUMN closing boolean NOT NULL DEFAULT false",
    """
    CREATE TABLE erasure_steps (
        stream_id  uuid NOT NULL,
        erasure_id text COLLATE "C" NOT NULL,
        depth      bigint NOT NULL,
        steps      text NOT NULL,
        PRIMARY KEY (stream_id, erasure_id, depth)
    )
    """,
    # These rows point to receipts that are gone. Citus can join two streams' rows only by way of a materialized set.
    """
    WITH kept AS MATERIALIZED (SELECT stream_id, number FROM receipts)
    DELETE FROM dependencies WHERE kind = 'receipt' AND NOT EXISTS (
        SELECT FROM kept WHERE kept.stream_id = dependent_id AND kept.number = position
    )
    """,
    "CREATE INDEX dependencies_by_receipt ON dependencies (dependent_id, position) WHERE kind = 'receipt'",
    "CREATE INDEX dependencies_by_seq ON dependencies (stream_id, through_seq)",
    "CREATE INDEX receipts_by_seq ON receipts (stream_id, seq)",
    "CREATE INDEX writes_by_seq ON writes (stream_id, through_seq) WHERE hash IS NOT NULL",
    "CREATE INDEX events_with_source ON events (stream_id, seq) WHERE source_from IS NOT NULL",
    """
    CREATE INDEX events_with_artifact ON events (stream_id, seq)
    WHERE facet IN ('state', 'artifacts') AND strpos(body, '"sha256"') > 0
    """,
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
