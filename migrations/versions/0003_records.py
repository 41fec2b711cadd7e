"""The index of checkpoints and tasks."""

from alembic import op

revision = "0003_records"
down_revision = "0002_contexts"


def upgrade() -> None:
    op.execute(
        """
        CREATE TABLE records (
            stream_id uuid NOT NULL,
            kind      text NOT NULL,
            id        text COLLATE "C" NOT NULL,
            tenant    text NOT NULL,
            agent     text NOT NULL,
            status    text NOT NULL,
            seqs      bigint[] NOT NULL,
            PRIMARY KEY (stream_id, kind, id)
        )
        """
    )
    op.execute("CREATE INDEX records_by_agent ON records (tenant, agent, kind, id, stream_id)")
    op.execute("CREATE INDEX records_by_status ON records (tenant, agent, kind, status, id, stream_id)")
