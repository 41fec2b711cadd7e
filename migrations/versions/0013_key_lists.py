"""Lists of keys, of which a product may make one for each user."""

from alembic import op

revision = "0013_key_lists"
down_revision = "0012_stream_lists"


def upgrade() -> None:
    op.execute("CREATE INDEX api_keys_by_tenant ON api_keys (tenant, created_at, id)")
    op.execute("CREATE INDEX api_keys_by_resource ON api_keys (tenant, resource, created_at, id)")
