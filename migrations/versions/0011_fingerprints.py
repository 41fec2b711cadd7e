"""Erasing a message that came in a `history` leaves its fingerprint, so that resending it does not store it again."""

import sqlalchemy as sa
from alembic import op

revision = "0011_fingerprints"
down_revision = "0010_unwritten_threads"

STATEMENTS = (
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
