"""A process refuses what it cannot take on, and finishes what it has taken on."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import httpx
import pytest

from tests.support import locks
from tests.support.api import Agent, refused, user
from tests.support.locks import locked
from tests.support.servers import Server, eventually


@pytest.fixture(scope="module")
def small(database):
    with Server(**database.settings, max_in_flight=4, pool_size=2, no_background=True) as server:
        yield server


def add(thread, text):
    return thread.send("POST", "/messages", {"messages": [user(text)]}, key=text)


def started(server):
    thread = Agent(server.http).thread()
    thread.say(user("first"))
    return thread


def test_requests_beyond_the_limit_are_refused_while_the_others_wait_and_can_be_sent_again(small, database):
    thread, texts = started(small), [f"{number}" for number in range(10)]
    with ThreadPoolExecutor(10) as pool:
        with locked(database, thread):
            sent = [pool.submit(add, thread, text) for text in texts]
            for reply in islice(as_completed(sent), 6):
                refused(reply.result(), 503, "overloaded")
                assert reply.result().headers["retry-after"] == "1"
            assert [small.http.get(path).status_code for path in ("/healthz", "/metrics")] == [200, 200]
        assert sorted(reply.result().status_code for reply in sent) == [201] * 4 + [503] * 6
    assert len(thread.messages()) == 5
    assert {add(thread, text).status_code for text in texts} == {201}
    assert sorted(message["content"] for message in thread.messages()) == [*texts, "first"]


def test_a_large_body_takes_more_places_but_is_served_alone(small, database):
    busy, thread, large = started(small), started(small), {"messages": [user("word " * 2**20)]}
    with ThreadPoolExecutor(1) as pool, locked(database, busy):
        pool.submit(add, busy, "waits")
        eventually(lambda: locks.waiting(database))
        refused(thread.send("POST", "/messages", large), 503, "overloaded")
        assert add(thread, "small").status_code == 201
    assert thread.send("POST", "/messages", large).status_code == 201


def test_followers_take_no_place(small):
    thread = started(small)
    request = small.http.build_request("GET", f"{thread.path}/events/live")
    streams = [small.http.send(request, stream=True) for _ in range(6)]
    assert {stream.status_code for stream in streams} == {200}

    def poll():
        return eventually(lambda: thread.send("GET", "/events", after=1, wait=20).json().get("items"))

    with ThreadPoolExecutor(6) as pool:
        polls = [pool.submit(poll) for _ in range(6)]
        eventually(lambda: add(thread, "second").status_code == 201, 10)
        assert [poll.result()[0]["seq"] for poll in polls] == [2] * 6
    for stream in streams:
        stream.close()


def test_no_wait_for_the_database_is_endless(small, database):
    busy, other = started(small), started(small)
    with ThreadPoolExecutor(4) as pool:
        with locked(database, busy):
            held = [pool.submit(add, busy, "sent"), pool.submit(busy.send, "PUT", "/document", {"text": "sent"})]
            eventually(lambda: len(locks.waiting(database)) >= 2)
            behind_an_append, behind_the_pool = pool.submit(add, busy, "late"), pool.submit(other.send, "GET")
            refused(behind_an_append.result(), 503, "overloaded")
            refused(behind_the_pool.result(), 503, "overloaded")
        assert all(reply.result().is_success for reply in held)
    assert busy.messages() == [user("first"), user("sent")]


def test_a_stopping_service_takes_no_new_connection_and_finishes_its_requests(database, server):
    def refuses_connections():
        try:
            httpx.get(f"{stopping.url}/healthz", trust_env=False)
        except httpx.TransportError:
            return True

    with Server(**database.settings) as stopping, ThreadPoolExecutor(1) as pool:
        thread = started(stopping)
        with locked(database, thread):
            sent = pool.submit(add, thread, "in hand")
            eventually(lambda: locks.waiting(database))
            stopping.process.terminate()
            eventually(refuses_connections)
        assert sent.result().status_code == 201
        assert stopping.process.wait(30) == 0
    assert Agent(server.http, thread.agent.name).thread(thread.name).messages() == [user("first"), user("in hand")]
