"""The vectors of the search index. They are plain arrays, so that the schema is the same without pgvector."""

from alembic import op

revision = "0005_vectors"
down_revision = "0004_search"


def upgrade() -> None:
    op.execute(
        """
        CREATE TABLE search_vectors (
            stream_id uuid NOT NULL,
            model     text NOT NULL,
            chunk     integer NOT NULL,
            embedding real[] NOT NULL,
            PRIMARY KEY (stream_id, model, chunk)
        ) WITH (toast_tuple_target = 8160)
        """
    )
    # They do not compress.
    op.execute("ALTER TABLE search_vectors ALTER embedding SET STORAGE EXTERNAL")
    op.execute(
        """
        CREATE TABLE search_vector_cursors (
            stream_id uuid PRIMARY KEY,
            model     text NOT NULL,
            chunks    integer NOT NULL,
            turn      uuid NOT NULL
        )
        """
    )
