import itertools
import json
import random
import re
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import pytest

from tests.support.api import Agent, cell, event, refused, user
from tests.support.runs import chatter
from tests.support.servers import Server, eventually

MIB = 2**20


def exceeded(response):
    return refused(response, 422, "limit_exceeded")["limit"]


def test_a_body_may_be_32_mib(thread):
    body, url = b'{"text": "x"}'.ljust(32 * MIB), f"{thread.path}/document"
    for content in (body + b" ", iter([body, b" "])):
        assert refused(thread.http.put(url, content=content), 413, "body_too_large")["limit"] == "body_bytes"
    refused(thread.http.post(f"{thread.path}/artifacts", content=body + b" "), 413, "body_too_large")
    assert thread.http.put(url, content=body).json() == {"text": "x", "revision": 1, "seq": 1}


@pytest.mark.parametrize(("noun", "item"), [("events", cell("a", "x")), ("messages", user("x"))])
def test_a_batch_may_hold_5000(thread, noun, item):
    assert exceeded(thread.send("POST", f"/{noun}", {noun: [item] * 5001})) == "batch_events"
    assert thread.post(f"/{noun}", **{noun: [item] * 5000})["seq"] == 5000
    assert len(thread.get(f"/{noun}", limit=1000)["items"]) == 1000


def test_json_may_be_nested_100_deep(thread):
    def post(depth):
        lists = "[" * (depth - 3) + "]" * (depth - 3)
        return thread.http.post(f"{thread.path}/messages", content=f'{{"messages":[{{"content":{lists}}}]}}')

    assert exceeded(post(101)) == exceeded(post(100_000)) == "json_depth"
    assert post(100).json()["seq"] == 1
    assert "[" * 97 in thread.send("GET", "/messages").text


def test_a_name_may_have_200_characters_of_any_width(server):
    rng = random.Random(0)
    agent, thread, resource = ("".join(chr(rng.randrange(0x20000, 0x2A000)) for _ in range(200)) for _ in range(3))
    stream = Agent(server.http, agent).thread(thread)
    assert stream.put(resource=resource)["resource"] == resource
    assert stream.append({**cell(thread, "x", scope=thread), "id": thread, "run_id": thread}) == 1


def test_a_longer_name_is_refused_wherever_it_stands(agent, thread):
    name = "n" * 201
    for response in (
        agent.thread(name).send("PUT"),
        thread.send("PUT", "", {"resource": name}),
        thread.send("PUT", key=name),
        thread.send("POST", "/events", {"events": [cell(name, "x")]}),
    ):
        assert exceeded(response) == "name_characters"
    assert agent.every("/threads") == []


def test_a_page_may_hold_1000(agent, thread):
    for response in (
        agent.send("GET", "/threads", limit=1001),
        thread.send("GET", "/events", limit=1001),
        thread.send("GET", "/messages", last=1001),
    ):
        assert exceeded(response) == "page_items"


def test_a_page_of_large_events_ends_early_and_loses_none(thread):
    thread.append(*({**cell("a", "x"), "metadata": {"blob": "x" * 5 * MIB}} for _ in range(3)))
    page = thread.get("/events")
    assert (len(page["items"]), page["next"]) == (2, 2)
    assert [event["seq"] for event in thread.every("/events", after=2)] == [3]


def peak_memory(server):
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{server.process.pid}/status").read_text())[1]) * 1024


@pytest.mark.skipif(sys.platform != "linux", reason="reads the server's peak memory from /proc")
def test_what_is_far_beyond_a_limit_is_refused_in_bounded_memory(empty_database):
    with Server(**empty_database.settings) as server:
        thread = Agent(server.http).thread()
        thread.say(user("Hello."))
        cap = peak_memory(server) + 8 * 32 * MIB

        def post(route, content):
            response = server.http.post(thread.path + route, content=content)
            assert peak_memory(server) < cap
            return response

        for route in ("/messages", "/artifacts"):
            refused(post(route, itertools.repeat(b" " * MIB, 400)), 413, "body_too_large")
        assert exceeded(post("/messages", b"[" * 30 * MIB)) == "json_depth"
        assert exceeded(post("/messages", b'{"messages":[{}],"run_id":"%s"}' % (b"n" * 30 * MIB))) == "name_characters"
        for noun in ("messages", "events"):
            flood = b'{"%s":[%s{}]}' % (noun.encode(), b"{}," * 1_000_000)
            assert exceeded(post(f"/{noun}", flood)) == "batch_events"
        unknown = dict.fromkeys(map(str, range(500_000)), 0)
        for faults in (unknown, {"replaces": [0] * 1_000_000}):
            batch = {"events": [event("cells.summarized", scope="a", cell="a", text="a", **faults)]}
            refused(post("/events", json.dumps(batch)), 422, "invalid_request")
        assert thread.get()["seq"] == 1


def test_a_body_that_declares_too_much_is_refused_before_it_is_sent(server, thread):
    with closing(HTTPConnection(server.url.removeprefix("http://"), timeout=30)) as connection:
        connection.request("POST", f"{thread.path}/messages", headers={"Content-Length": str(2**40)})
        assert connection.getresponse().status == 413


@pytest.mark.slow
def test_other_requests_complete_while_a_30_mb_message_is_worked_on(empty_database):
    text = "Order A-1042 was sent to the depot on Tuesday, and is late.\n" * 500_000
    with Server(**empty_database.settings) as server, ThreadPoolExecutor(1) as pool:
        agent = Agent(server.http)
        thread, other = agent.thread(), agent.thread()

        def beside_others(work, *arguments, **options):
            running, completed = pool.submit(work, *arguments, **options), 0
            while not wait([running], 0.1 if completed >= 2 else 0).done:
                other.append(cell("a", "x"))
                completed += not running.done()
            assert completed >= 2
            return running.result()

        beside_others(thread.say, user(text), *chatter(6))
        assert beside_others(thread.messages)[0] == user(text)
        assert beside_others(thread.context, 4_000)["tokens"] <= 4_000
        assert beside_others(thread.post, "/compactions", keep_tokens=0)["outcome"] == "accepted"
        search = partial(agent.post, "/search", query="depot", thread=thread.name, kinds=["message"], limit=1)
        assert beside_others(eventually, lambda: search()["items"], 120)[0]["seq"] == 1
