"""What Honcho may hold of each mirrored stream."""

from alembic import op

revision = "0007_mirrors"
down_revision = "0006_erasure"


def upgrade() -> None:
    op.execute(
        """
        CREATE TABLE mirrors (
            stream_id uuid PRIMARY KEY,
            workspace text NOT NULL,
            peer      text NOT NULL,
            session   text,
            sent      bigint NOT NULL,
            offered   bigint NOT NULL,
            mark      text NOT NULL,
            card      bytea
        )
        """
    )
