"""Lists of threads and resources by last activity, by metadata and by title."""

import hashlib
import json
from uuid import UUID

import sqlalchemy as sa
from alembic import op

revision = "0012_stream_lists"
down_revision = "0011_search"

STATEMENTS = (
    # An index on `updated_at` would make every append write to all the indexes of the table. This column changes at
    # most once a second, and otherwise the row is still updated in place.
    """
    ALTER TABLE streams ADD COLUMN active_second timestamptz
    GENERATED ALWAYS AS (date_bin('1 second', updated_at, timestamptz '2000-01-01 00:00:00+00')) STORED
    """,
    # The conditions keep Postgres from choosing these for a list by name, while it has no statistics.
    "CREATE INDEX streams_by_activity ON streams (tenant, agent, kind, active_second) WHERE active_second IS NOT NULL",
    """
    CREATE INDEX streams_by_resource_activity ON streams (tenant, agent, resource, active_second)
    WHERE resource IS NOT NULL AND active_second IS NOT NULL
    """,
    """
    CREATE TABLE captions (
        stream_id      uuid PRIMARY KEY,
        request        text,
        searched       text NOT NULL,
        epoch          bigint NOT NULL,
        looked_through bigint
    )
    """,
    "CREATE TABLE metadata_pairs (stream_id uuid NOT NULL, hash uuid NOT NULL, PRIMARY KEY (stream_id, hash))",
    "CREATE INDEX metadata_pairs_by_hash ON metadata_pairs (hash, stream_id)",
)
_PAGE = sa.text(
    "SELECT id, tenant, agent, kind, metadata FROM streams WHERE id > :after AND metadata <> '{}' ORDER BY id LIMIT 500"
)
_INSERT = sa.text("INSERT INTO metadata_pairs SELECT * FROM unnest(CAST(:ids AS uuid[]), CAST(:hashes AS uuid[]))")


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
    connection, after = op.get_bind(), UUID(int=0)
    while rows := connection.execute(_PAGE, {"after": after}).all():
        pairs = {
            (row.id, _hash(row.tenant, row.agent, row.kind, pair)) for row in rows for pair in _pairs(row.metadata)
        }
        connection.execute(_INSERT, {"ids": [id_ for id_, _ in pairs], "hashes": [hash_ for _, hash_ in pairs]})
        after = rows[-1].id


def _pairs(metadata: str) -> list[str]:
    """Parsed here, because Postgres cannot take a value out of JSON that holds a NUL. Numbers keep their text."""
    return [
        f"{key}:{value if isinstance(value, str) else json.dumps(value)}"
        for key, value in json.loads(metadata, parse_float=str, parse_int=str).items()
        if not isinstance(value, dict | list)
    ]


def _hash(*parts: str) -> UUID:
    return UUID(bytes=hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).digest()[:16])
