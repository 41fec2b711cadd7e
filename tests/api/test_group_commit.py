"""Appends share commits, and yet each stands alone."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import asyncpg

from app.domain.streams import Kind, StreamRef
from tests.support.api import Agent, user
from tests.support.servers import Server, eventually

WAITING = """
    SELECT 1 FROM pg_stat_activity
    WHERE datname = current_database() AND state = 'active' AND query LIKE 'SELECT append_events(%'
"""


def id_of(thread):
    return StreamRef("default", thread.agent.name, Kind.THREAD, thread.name).id


@contextmanager
def locked(database, thread):
    """As a long import would lock it."""
    with asyncio.Runner() as runner:
        connection = runner.run(asyncpg.connect(database.owner_url, statement_cache_size=0))
        try:
            runner.run(connection.execute(f"BEGIN; SELECT FROM streams WHERE id = '{id_of(thread)}' FOR UPDATE"))
            yield
        finally:
            runner.run(connection.close())


def test_a_locked_stream_holds_up_no_other_and_its_appends_then_share_commits(database, agent):
    busy, free = agent.thread(), agent.thread()
    busy.say(user("first"))
    with ThreadPoolExecutor(24) as pool:
        with locked(database, busy):
            # More than the pool has connections.
            waiting = [pool.submit(busy.say, user(f"{number}")) for number in range(24)]
            eventually(lambda: database.sql(WAITING))
            assert [free.say(user("Not held up.")) for _ in range(20)] == list(range(1, 21))
            assert not any(append.done() for append in waiting)
        seqs = [append.result() for append in waiting]

    stored = {item["seq"]: item["message"] for item in busy.every("/messages")}
    assert [stored[seq] for seq in seqs] == [user(f"{number}") for number in range(24)]
    commits = database.sql("SELECT DISTINCT xmin::text FROM events WHERE stream_id = $1", id_of(busy))
    assert len(commits) < len(stored)


def test_an_append_that_the_database_refuses_fails_alone(empty_database):
    with Server(**empty_database.settings) as server, ThreadPoolExecutor(12) as pool:
        thread = Agent(server.http).thread()
        thread.say(user("first"))
        empty_database.sql("ALTER TABLE events ADD CHECK (body NOT LIKE '%poison%')")
        texts = ["poison" if number % 4 == 3 else f"{number}" for number in range(12)]
        with locked(empty_database, thread):
            sent = [pool.submit(thread.send, "POST", "/messages", {"messages": [user(text)]}) for text in texts]
            eventually(lambda: empty_database.sql(WAITING))
        assert [reply.result().status_code for reply in sent] == [500 if text == "poison" else 201 for text in texts]
        assert sorted(message["content"] for message in thread.messages()) == sorted({*texts, "first"} - {"poison"})
