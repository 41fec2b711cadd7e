"""Counts of contexts and of the service's own model calls."""

from alembic import op

revision = "0014_usage"
down_revision = "0013_key_lists"

STATEMENTS = (
    # A turn changes no indexed column here, and the free space lets it update the row in place.
    """
    CREATE TABLE usage (
        stream_id       uuid NOT NULL,
        day             date NOT NULL,
        purpose         text NOT NULL,
        owner_id        uuid NOT NULL,
        tenant          text NOT NULL,
        agent           text NOT NULL,
        calls           bigint NOT NULL,
        failures        bigint NOT NULL,
        input_tokens    bigint NOT NULL,
        output_tokens   bigint NOT NULL,
        extended_tokens bigint NOT NULL,
        history_tokens  bigint NOT NULL,
        PRIMARY KEY (stream_id, day, purpose, owner_id)
    ) WITH (fillfactor = 80)
    """,
    "CREATE INDEX usage_by_agent ON usage (tenant, agent, day)",
    "CREATE INDEX usage_by_owner ON usage (owner_id, day)",
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
