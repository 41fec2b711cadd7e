"""One caller cannot stop another."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support import locks, uploads
from tests.support.api import Agent, refused, user
from tests.support.runs import chatter
from tests.support.servers import Server, eventually, threadkeep

MIB = 2**20


@pytest.fixture(scope="module")
def keyed(postgres):
    return postgres.sibling()


@pytest.fixture(scope="module")
def service(keyed):
    with Server(**keyed.settings, max_in_flight=96, pool_size=3, body_timeout=1.5, no_background=True) as running:
        yield running
        assert "ERROR" not in running.log, running.log


@pytest.fixture(scope="module")
def keys(service, keyed):
    tenants = ("default", "other")
    return [threadkeep("keys", "create", "--tenant", tenant, **keyed.settings).stdout.strip() for tenant in tenants]


@pytest.fixture
def heavy(service, keys):
    return Agent(service.http, api_key=keys[0])


@pytest.fixture
def other(service, keys):
    return Agent(service.http, api_key=keys[1]).thread()


def test_stalled_uploads_take_only_their_keys_share_and_then_time_out(heavy, other):
    with ExitStack() as sockets:
        stalled = [sockets.enter_context(uploads.begin(heavy.thread(), "/messages", 31 * MIB, b"{")) for _ in range(16)]
        assert other.turn(user("word " * MIB))["seq"] == 1
        answers = [uploads.answer(connection) for connection in stalled]
    assert sorted(json.loads(body)["code"] for _, body in answers) == ["overloaded"] * 14 + ["request_timeout"] * 2
    assert {status for status, _ in answers} == {408, 503}
    assert heavy.every("/threads") == []


@pytest.mark.parametrize("route", ["/messages", "/artifacts", "/import"])
def test_a_body_that_trickles_times_out_too(heavy, route):
    with uploads.begin(heavy.thread(), route, 10_000) as connection:
        connection.settimeout(0.1)

        def answered():
            connection.sendall(b" ")
            try:
                return connection.recv(12)
            except TimeoutError:
                return None

        assert eventually(answered) == b"HTTP/1.1 408"


def test_large_bodies_wait_for_room_and_all_are_stored(heavy):
    body = json.dumps({"text": "x"}).encode().ljust(25 * MIB)

    def put(chunked):
        thread = heavy.thread()
        content = iter([body[:MIB], body[MIB:]]) if chunked else body
        return thread.http.put(f"{thread.path}/document", content=content, headers=thread.headers).status_code

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(put, [True] * 5 + [False])) == [200] * 6


def test_a_key_that_waits_for_locks_leaves_connections_to_others(heavy, other, keyed):
    thread = heavy.thread()
    thread.say(user("first"))
    with ThreadPoolExecutor(5) as pool:
        with locks.locked(keyed, thread):
            waiting = [pool.submit(thread.put, "/document", text="x") for _ in range(5)]
            eventually(lambda: len(locks.waiting(keyed)) >= 2)
            assert other.turn(user("Hi."))["seq"] == other.say(user("Hi.")) - 1
        assert sorted(reply.result()["revision"] for reply in waiting) == [1, 2, 3, 4, 5]


def test_work_stops_when_its_caller_has_left_and_writes_nothing(heavy, keyed, service):
    thread, body = heavy.thread(), json.dumps({"messages": [user("late")], "max_tokens": 500}).encode()
    thread.say(user("first"))
    with locks.locked(keyed, thread):
        with uploads.begin(thread, "/turns", len(body), body):
            eventually(lambda: locks.waiting(keyed))
        eventually(lambda: not locks.waiting(keyed))
        eventually(lambda: '"operation": "take_turn", "status": 499' in service.log)
    assert thread.turn()["messages"] == [user("first")]


def test_an_erasure_is_finished_although_its_caller_has_left(heavy, keyed):
    thread = heavy.thread()
    thread.say(user("first"))
    body = json.dumps({"thread": thread.name}).encode()
    with locks.locked(keyed, thread):
        with uploads.begin(heavy, "/erasures", len(body), body):
            eventually(lambda: locks.waiting(keyed))
        eventually(lambda: locks.waiting(keyed, seconds=1.5))
    eventually(lambda: heavy.every("/threads") == [])


def test_open_streams_have_a_share_too(empty_database):
    with Server(**empty_database.settings, max_in_flight=1, no_background=True) as server, ExitStack() as streams:
        thread = Agent(server.http).thread()
        for _ in range(8):
            assert streams.enter_context(server.http.stream("GET", f"{thread.path}/events/live")).status_code == 200
        refused(thread.send("GET", "/events", wait=20), 503, "overloaded")
        assert thread.say(user("Hi.")) == 1


def test_many_callers_share_one_fold_of_a_long_thread_which_is_saved_as_it_goes(empty_database):
    with Server(**empty_database.settings, pool_size=2, no_background=True) as server, ThreadPoolExecutor(8) as pool:
        agent = Agent(server.http)
        thread = agent.thread()
        for _ in range(2):
            thread.say(*chatter(10) * 450)
        with locks.holding(
            empty_database, "LOCK snapshots IN SHARE MODE"
        ):  # So the fold cannot save, and does not end.
            contexts = [pool.submit(thread.context, 2_000) for _ in range(8)]
            eventually(lambda: locks.waiting(empty_database))
            assert [agent.thread().turn(user("Hi."))["seq"] for _ in range(3)] == [1] * 3
            assert len(locks.waiting(empty_database)) == 1
        assert len({str(context.result()["messages"]) for context in contexts}) == 1
    assert {4096, 8192} <= {seq for (seq,) in empty_database.sql("SELECT seq FROM snapshots WHERE fold LIKE 'Usage%'")}


def test_a_long_fold_whose_caller_has_left_stops_at_its_next_snapshot(heavy, keyed, service):
    thread, body = heavy.thread(), json.dumps({"max_tokens": 2_000}).encode()
    for _ in range(2):
        thread.say(*chatter(10) * 450)
    with locks.holding(keyed, "LOCK snapshots IN SHARE MODE"):
        with uploads.begin(thread, "/contexts", len(body), body):
            eventually(lambda: locks.waiting(keyed))
        eventually(lambda: locks.waiting(keyed, seconds=1.5))
    eventually(lambda: '"operation": "create_context", "status": 499' in service.log)
    saved = keyed.sql("SELECT seq FROM snapshots WHERE stream_id = $1", locks.id_of(thread))
    assert {seq for (seq,) in saved} == {4096}
