"""The log, and what surrounds it.

The stream's id leads every unique key of every per-stream table, and there are no foreign keys, so that the tables
can be sharded by stream.
"""

from alembic import op

revision = "0001_log"
down_revision = None

STATEMENTS = (
    """
    CREATE TABLE installation (
        id     boolean PRIMARY KEY CHECK (id),
        secret bytea NOT NULL,
        keyed  boolean NOT NULL
    )
    """,
    "INSERT INTO installation VALUES (true, uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()), false)",
    """
    CREATE TABLE api_keys (
        id         text PRIMARY KEY,
        hash       bytea NOT NULL UNIQUE,
        tenant     text NOT NULL,
        scopes     text[] NOT NULL,
        agent      text,
        resource   text CHECK (resource IS NULL OR agent IS NOT NULL),
        label      text,
        created_at timestamptz NOT NULL DEFAULT now(),
        expires_at timestamptz,
        revoked_at timestamptz
    )
    """,
    # An append changes no indexed column here, and the free space lets it update the row in place.
    """
    CREATE TABLE streams (
        id         uuid PRIMARY KEY,
        tenant     text NOT NULL,
        agent      text COLLATE "C" NOT NULL,
        kind       text NOT NULL,
        name       text COLLATE "C",
        resource   text COLLATE "C",
        head       bigint NOT NULL DEFAULT 0,
        caller_seq bigint NOT NULL DEFAULT 0,
        epoch      bigint NOT NULL DEFAULT 0,
        turns      bigint NOT NULL DEFAULT 0,
        format     text,
        metadata   text NOT NULL DEFAULT '{}',
        policy     text NOT NULL DEFAULT '{}',
        created_at timestamptz,
        updated_at timestamptz,
        erased_at  timestamptz
    ) WITH (fillfactor = 70)
    """,
    "CREATE INDEX streams_by_name ON streams (tenant, agent, kind, name)",
    "CREATE INDEX streams_by_resource ON streams (tenant, agent, resource, name) WHERE resource IS NOT NULL",
    """
    CREATE TABLE events (
        stream_id      uuid NOT NULL,
        seq            bigint NOT NULL,
        recorded_at    timestamptz NOT NULL,
        occurred_at    timestamptz,
        turn           bigint,
        source_from    bigint,
        source_through bigint,
        tokens         integer NOT NULL,
        version        smallint NOT NULL,
        importance     smallint NOT NULL,
        erased         boolean NOT NULL DEFAULT false,
        id             text COLLATE "C" NOT NULL,
        type           text NOT NULL,
        facet          text COLLATE "C" NOT NULL,
        run_id         text COLLATE "C",
        actor          text,
        hash           bytea,
        body           text NOT NULL,
        PRIMARY KEY (stream_id, seq)
    )
    """,
    "CREATE UNIQUE INDEX events_by_id ON events (stream_id, id)",
    "CREATE INDEX events_by_facet ON events (stream_id, facet, seq)",
    "CREATE INDEX events_by_run ON events (run_id, stream_id, seq) WHERE run_id IS NOT NULL",
    """
    CREATE TABLE writes (
        stream_id   uuid NOT NULL,
        key         text COLLATE "C" NOT NULL,
        after_seq   bigint NOT NULL,
        through_seq bigint NOT NULL,
        hash        bytea,
        PRIMARY KEY (stream_id, key)
    )
    """,
    """
    CREATE TABLE snapshots (
        stream_id uuid NOT NULL,
        fold      text COLLATE "C" NOT NULL,
        seq       bigint NOT NULL,
        epoch     bigint NOT NULL,
        mark      text NOT NULL,
        state     text NOT NULL,
        PRIMARY KEY (stream_id, fold, seq)
    )
    """,
    """
    CREATE TABLE dependencies (
        stream_id    uuid NOT NULL,
        dependent_id uuid NOT NULL,
        kind         text NOT NULL,
        position     bigint NOT NULL,
        from_seq     bigint NOT NULL,
        through_seq  bigint NOT NULL,
        PRIMARY KEY (stream_id, dependent_id, kind, position, from_seq, through_seq)
    )
    """,
    """
    CREATE TABLE jobs (
        stream_id uuid NOT NULL,
        kind      text NOT NULL,
        target    bigint NOT NULL,
        attempts  integer NOT NULL DEFAULT 0,
        run_at    timestamptz DEFAULT now(),
        lease     uuid,
        error     text,
        PRIMARY KEY (stream_id, kind)
    ) WITH (fillfactor = 50)
    """,
    "CREATE INDEX jobs_by_time ON jobs (kind, run_at)",
    # The serving role has no right to change events. The trigger guards set-ups in which the owner serves.
    """
    CREATE FUNCTION keep_events() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        RAISE EXCEPTION 'events are append-only' USING ERRCODE = 'insufficient_privilege';
    END $$
    """,
    # Two triggers, because one that fires on TRUNCATE has no effect on the shards of Citus.
    "CREATE TRIGGER events_are_never_removed BEFORE DELETE ON events EXECUTE FUNCTION keep_events()",
    "CREATE TRIGGER events_are_never_truncated BEFORE TRUNCATE ON events EXECUTE FUNCTION keep_events()",
    """
    CREATE TRIGGER events_change_only_by_erasure BEFORE UPDATE ON events
    FOR EACH ROW WHEN (NOT NEW.erased) EXECUTE FUNCTION keep_events()
    """,
    # Handles the ordinary append and declines everything else, which the service then examines under the same lock.
    """
    CREATE FUNCTION append_events(
        p_stream uuid, p_wait boolean, p_key text, p_key_hash bytea, p_expected_seq bigint, p_format text,
        p_resource text, p_by_caller boolean, p_work text, p_version smallint,
        p_ids text[], p_hashes bytea[], p_types text[], p_facets text[], p_importances smallint[], p_tokens integer[],
        p_run_ids text[], p_actors text[], p_occurred timestamptz[], p_source_from bigint[], p_source_through bigint[],
        p_bodies text[]
    ) RETURNS bigint LANGUAGE plpgsql AS $$
    DECLARE
        s record;
        v_head bigint;
        v_turns bigint;
        v_now timestamptz;
    BEGIN
        IF p_wait THEN
            SELECT * INTO s FROM streams WHERE id = p_stream FOR NO KEY UPDATE;
        ELSE
            SELECT * INTO s FROM streams WHERE id = p_stream FOR NO KEY UPDATE SKIP LOCKED;
            IF NOT FOUND THEN
                RETURN -1;
            END IF;
        END IF;
        IF s.created_at IS NULL
            OR s.erased_at IS NOT NULL
            OR p_expected_seq NOT BETWEEN s.caller_seq AND s.head
            OR p_format <> s.format
            OR (p_resource IS NOT NULL AND p_resource IS DISTINCT FROM s.resource)
        THEN
            RETURN NULL;
        END IF;

        -- These are statements of their own so that they see what committed while we waited for the lock.
        v_head := s.head + cardinality(p_ids);
        IF cardinality(array_remove(p_hashes, NULL)) > 0 THEN
            IF EXISTS (SELECT FROM events WHERE stream_id = p_stream AND id = ANY (p_ids)) THEN
                RETURN NULL;
            END IF;
        END IF;
        IF p_key IS NOT NULL THEN
            INSERT INTO writes VALUES (p_stream, p_key, s.head, v_head, p_key_hash) ON CONFLICT DO NOTHING;
            IF NOT FOUND THEN
                RETURN NULL;
            END IF;
        END IF;
        IF v_head = s.head THEN
            RETURN v_head;
        END IF;

        v_now := greatest(clock_timestamp(), s.updated_at);
        v_turns := s.turns + ('messages' = ANY (p_facets))::integer;
        INSERT INTO events (
            stream_id, seq, recorded_at, turn, version, id, hash, type, facet, importance, tokens,
            run_id, actor, occurred_at, source_from, source_through, body
        )
        SELECT p_stream, s.head + e.n, v_now, CASE WHEN e.facet = 'messages' THEN v_turns END, p_version,
            e.id, e.hash, e.type, e.facet, e.importance, e.tokens,
            e.run_id, e.actor, e.occurred_at, e.source_from, e.source_through, e.body
        FROM unnest(
            p_ids, p_hashes, p_types, p_facets, p_importances, p_tokens,
            p_run_ids, p_actors, p_occurred, p_source_from, p_source_through, p_bodies
        ) WITH ORDINALITY AS e (
            id, hash, type, facet, importance, tokens, run_id, actor, occurred_at, source_from, source_through, body, n
        );
        UPDATE streams SET
            head = v_head,
            caller_seq = CASE WHEN p_by_caller THEN v_head ELSE caller_seq END,
            epoch = epoch + cardinality(array_positions(p_facets, 'control')),
            turns = v_turns,
            format = coalesce(p_format, format),
            updated_at = v_now
        WHERE id = p_stream;
        IF p_work <> '{}' THEN
            INSERT INTO jobs (stream_id, kind, target)
            SELECT p_stream, work.key, v_head FROM jsonb_each(p_work::jsonb) AS work
            WHERE coalesce(s.policy::jsonb -> work.key, work.value) = 'true'
            ON CONFLICT (stream_id, kind) DO UPDATE SET target = excluded.target;
        END IF;
        RETURN v_head;
    END $$
    """,
)


def upgrade() -> None:
    for statement in STATEMENTS:
        op.execute(statement)
