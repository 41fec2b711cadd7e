"""Receipts of contexts, and artifacts."""

from alembic import op

revision = "0002_contexts"
down_revision = "0001_log"

STATEMENTS = (
    """
    CREATE TABLE receipts (
        stream_id uuid NOT NULL,
        number    bigint NOT NULL,
        chain     bigint NOT NULL,
        parent    bigint,
        seq       bigint NOT NULL,
        adds      boolean NOT NULL,
        settings  bytea NOT NULL,
        tenant    text NOT NULL,
        agent     text NOT NULL,
        run_id    text,
        key       text,
        key_hash  bytea,
        link      text NOT NULL,
        body      text NOT NULL,
        PRIMARY KEY (stream_id, number)
    )
    """,
    "CREATE INDEX receipts_by_settings ON receipts (stream_id, settings, number)",
    "CREATE UNIQUE INDEX receipts_by_key ON receipts (stream_id, key) WHERE key IS NOT NULL",
    "CREATE INDEX receipts_by_agent ON receipts (tenant, agent, number)",
    "CREATE INDEX receipts_by_run ON receipts (tenant, run_id, agent, number) WHERE run_id IS NOT NULL",
    """
    CREATE TABLE artifacts (
        stream_id  uuid NOT NULL,
        sha256     text COLLATE "C" NOT NULL,
        media_type text NOT NULL,
        content    bytea NOT NULL,
        PRIMARY KEY (stream_id, sha256)
    )
    """,
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
