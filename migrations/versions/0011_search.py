"""Additions to the search index. They start empty, since an index of an earlier version is built anew when used."""

from alembic import op

revision = "0011_search"
down_revision = "0010_unwritten_threads"

STATEMENTS = (
    # Which blocks hold a stream's chunks, so that an erasure reads no others.
    "ALTER TABLE search_members ADD COLUMN directory bytea NOT NULL DEFAULT ''",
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
    # Lets a search of a whole agent find the indexes that match, without reading the others.
    """
    CREATE TABLE search_terms (
        stream_id uuid NOT NULL,
        chunk     integer NOT NULL,
        terms     integer[] NOT NULL,
        PRIMARY KEY (stream_id, chunk)
    )
    """,
    # They do not compress.
    "ALTER TABLE search_terms ALTER terms SET STORAGE EXTERNAL",
    # Each look-up reads the whole list of pending entries.
    "CREATE INDEX search_terms_by_term ON search_terms USING gin (terms) WITH (gin_pending_list_limit = 512)",
    "DROP INDEX search_indexes_by_agent",
    "CREATE INDEX search_indexes_by_agent ON search_indexes (tenant, agent, version)",
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
