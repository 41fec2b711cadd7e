"""What lets a search of a whole agent find the indexes that match, without reading the others."""

from alembic import op

revision = "0016_search_terms"
down_revision = "0015_usage"

STATEMENTS = (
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
