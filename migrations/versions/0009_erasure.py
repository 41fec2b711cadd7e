"""An erasure finds its target without reading the rest of a history, and leaves the fingerprints of messages."""

import sqlalchemy as sa
from alembic import op

revision = "0009_erasure"
down_revision = "0008_event_versions"

STATEMENTS = (
    "ALTER TABLE streams ADD COLUMN closing boolean NOT NULL DEFAULT false",
    """
    CREATE TABLE erasure_steps (
        stream_id  uuid NOT NULL,
        erasure_id text COLLATE "C" NOT NULL,
        depth      bigint NOT NULL,
        steps      text NOT NULL,
        PRIMARY KEY (stream_id, erasure_id, depth)
    )
    """,
    # These rows point to receipts that are gone. Citus can join two streams' rows only by way of a materialized set.
    """
    WITH kept AS MATERIALIZED (SELECT stream_id, number FROM receipts)
    DELETE FROM dependencies WHERE kind = 'receipt' AND NOT EXISTS (
        SELECT FROM kept WHERE kept.stream_id = dependent_id AND kept.number = position
    )
    """,
    "CREATE INDEX dependencies_by_receipt ON dependencies (dependent_id, position) WHERE kind = 'receipt'",
    "CREATE INDEX dependencies_by_seq ON dependencies (stream_id, through_seq)",
    "CREATE INDEX receipts_by_seq ON receipts (stream_id, seq)",
    "CREATE INDEX writes_by_seq ON writes (stream_id, through_seq) WHERE hash IS NOT NULL",
    "CREATE INDEX events_with_source ON events (stream_id, seq) WHERE source_from IS NOT NULL",
    """
    CREATE INDEX events_with_artifact ON events (stream_id, seq)
    WHERE facet IN ('state', 'artifacts') AND strpos(body, '"sha256"') > 0
    """,
    "DROP FUNCTION erase_events",
    # It runs with the owner's rights, and only on events that a later `events.erased` owns up to.
    # With no bodies, the stream is being erased whole: its events keep nothing and leave their facets.
    """
    CREATE FUNCTION erase_events(p_stream uuid, p_first bigint, p_last bigint, p_seqs bigint[], p_bodies text[])
    RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = {schema}, pg_temp AS $$
    DECLARE
        v_fresh bigint;
    BEGIN
        IF NOT EXISTS (
            SELECT FROM events
            WHERE stream_id = p_stream AND facet = 'control' AND seq > p_last AND type = 'events.erased'
        ) THEN
            RAISE EXCEPTION 'events are append-only' USING ERRCODE = 'insufficient_privilege';
        END IF;
        IF p_bodies IS NULL THEN
            SELECT count(*) INTO v_fresh FROM events
            WHERE stream_id = p_stream AND seq BETWEEN p_first AND p_last AND NOT erased AND type <> 'events.erased';
            UPDATE events SET
                erased = true, body = '{{"data":{{}}}}', facet = 'erased', hash = NULL, tokens = 0, importance = 0,
                actor = NULL, run_id = NULL, occurred_at = NULL, source_from = NULL, source_through = NULL
            WHERE stream_id = p_stream AND seq BETWEEN p_first AND p_last AND facet <> 'erased';
        ELSE
            -- A hash of 4 bytes is the fingerprint of a message from a `history`. It stays, so that resending the
            -- history does not store the message again.
            -- A join, because a subscript of `p_bodies` here crashes Citus 13.
            UPDATE events SET
                erased = true, body = blank.body, hash = CASE WHEN length(hash) = 4 THEN hash END, tokens = 0,
                actor = NULL
            FROM unnest(p_seqs, p_bodies) AS blank (at, body)
            WHERE stream_id = p_stream AND seq = blank.at AND seq BETWEEN p_first AND p_last AND NOT erased;
            GET DIAGNOSTICS v_fresh = ROW_COUNT;
        END IF;
        RETURN v_fresh;
    END $$
    """,
    "REVOKE EXECUTE ON FUNCTION erase_events FROM PUBLIC",
)


def upgrade() -> None:
    schema = op.get_bind().scalar(sa.text("SELECT quote_ident(current_schema())"))
    for statement in STATEMENTS:
        op.get_bind().exec_driver_sql(statement.format(schema=schema))
