"""The search index. It is derived from the log, and `threadkeep reindex` builds it anew."""

from alembic import op

revision = "0004_search"
down_revision = "0003_records"

STATEMENTS = (
    """
    CREATE TABLE search_indexes (
        stream_id uuid PRIMARY KEY,
        tenant    text NOT NULL,
        agent     text NOT NULL,
        version   integer NOT NULL,
        chunks    integer NOT NULL DEFAULT 0,
        slots     integer NOT NULL DEFAULT 0
    ) WITH (fillfactor = 70)
    """,
    "CREATE INDEX search_indexes_by_agent ON search_indexes (tenant, agent)",
    """
    CREATE TABLE search_members (
        stream_id    uuid NOT NULL,
        member_id    uuid NOT NULL,
        slot         integer NOT NULL,
        last_message integer NOT NULL,
        seq          bigint NOT NULL,
        epoch        bigint NOT NULL,
        PRIMARY KEY (stream_id, member_id)
    ) WITH (fillfactor = 70)
    """,
    "CREATE INDEX search_members_by_slot ON search_members (stream_id, slot)",
    """
    CREATE TABLE search_blocks (
        stream_id uuid NOT NULL,
        block     integer NOT NULL,
        chunks    bytea NOT NULL,
        PRIMARY KEY (stream_id, block)
    )
    """,
    """
    CREATE TABLE search_postings (
        stream_id uuid NOT NULL,
        bucket    smallint NOT NULL,
        block     integer NOT NULL,
        postings  bytea NOT NULL,
        PRIMARY KEY (stream_id, bucket, block)
    ) WITH (toast_tuple_target = 8160)
    """,
    # Every query reads these, and decompressing them would take longer than ranking them.
    "ALTER TABLE search_blocks ALTER chunks SET STORAGE EXTERNAL",
    "ALTER TABLE search_postings ALTER postings SET STORAGE EXTERNAL",
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
