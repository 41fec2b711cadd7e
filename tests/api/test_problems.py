import json

import pytest

from tests.support.api import activity, cell, event, refused, user

CUT = "cut \ud83d"
HI = [user("hi")]


@pytest.mark.parametrize(
    ("route", "body", "field"),
    [
        ("/messages", {"mesages": HI}, "mesages"),
        ("/messages", {"messages": []}, "messages"),
        ("/messages", {"messages": [CUT]}, "messages[0]"),
        ("/messages", {"messages": HI, CUT: 1}, "body"),
        ("/messages", {"messages": HI, "cell.upserted": 1}, "cell.upserted"),
        ("/messages", {"messages": HI, "format": CUT}, "format"),
        ("/messages", {"messages": HI, "run_id": CUT}, "run_id"),
        ("/messages", {"messages": HI, "occurred_at": CUT}, "occurred_at"),
        ("/messages", {"messages": HI, "occurred_at": "0001-01-01T00:00:00+02:00"}, "occurred_at"),
        ("/messages", {"messages": HI, "importance": 4}, "importance"),
        ("/messages", {"messages": HI, "expected_seq": True}, "expected_seq"),
        ("/messages", {"messages": HI, "expected_seq": 2**64}, "expected_seq"),
        ("/messages", {"messages": HI, "resource": "a\0"}, "resource"),
        ("/messages", HI, "body"),
        ("/events", {"events": [event(CUT)]}, "events[0].type"),
        ("/events", {"events": [{"data": {}}]}, "events[0].type"),
        ("/events", {"events": [{"type": ["x"]}]}, "events[0].type"),
        ("/events", {"events": [cell("a", CUT, pined=True)]}, "events[0].data.pined"),
        ("/events", {"events": [cell("a", "x", **{CUT: 1})]}, "events[0].data"),
        ("/events", {"events": [activity("decision", " ")]}, "events[0].summary"),
        ("/document/notes", {"text": "\n"}, "text"),
    ],
)
def test_an_invalid_body_is_refused_by_its_field(thread, route, body, field):
    problem = refused(thread.send("POST", route, body), 422, "invalid_request")
    assert problem["field"] == field
    assert all(problem[name] for name in ("type", "title", "detail"))
    assert thread.get("/events")["seq"] == 0


@pytest.mark.parametrize(
    ("name", "value"),
    [("limit", 0), ("after", "x"), ("before", -1), ("as_of", 2**64), ("run_id", "\0"), ("type", "\0")],
)
def test_an_invalid_parameter_is_refused_by_its_name(thread, name, value):
    assert refused(thread.send("GET", "/events", **{name: value}), 422, "invalid_request")["field"].startswith(name)


def test_an_unknown_policy_setting_is_named(thread):
    assert refused(thread.send("PUT", "", {"policy": {"cells": 1}}), 422, "invalid_request")["field"] == "policy.cells"


def test_unknown_routes_and_methods_are_problems_too(thread):
    refused(thread.send("GET", "/nothing"), 404, "not_found")
    refused(thread.send("DELETE", "/events"), 405, "method_not_allowed")


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b'{"text":\n"a",}', "line 2"),
        (b'{"text": "caf\xe9"}', "UTF-8"),
        (b'{"text": NaN}', "NaN"),
        (b"text=a", "line 1"),
    ],
)
def test_broken_json_is_refused_with_the_cause(thread, raw, cause):
    assert cause in refused(thread.http.put(f"{thread.path}/document", content=raw), 400, "invalid_json")["detail"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("content_type", [None, "application/x-www-form-urlencoded", "text/plain"])
def test_a_byte_order_mark_or_a_wrong_content_type_changes_nothing(thread, encoding, content_type):
    raw = json.dumps({"messages": [user("café & a=b+c")]}, ensure_ascii=False).encode(encoding)
    thread.http.post(f"{thread.path}/messages", content=raw, headers=content_type and {"Content-Type": content_type})
    assert thread.messages() == [user("café & a=b+c")]
