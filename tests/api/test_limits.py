import random

import pytest

from tests.support.api import Agent, cell, refused, user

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
