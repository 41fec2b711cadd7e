"""Schemathesis over every operation of the live spec: no 500, and no answer that the spec does not describe."""

import json
import re
from contextlib import suppress
from itertools import filterfalse
from unittest import SkipTest
from urllib.parse import quote

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support.api import Agent, activity, assistant, cell, event, user
from tests.support.runs import chatter
from tests.support.servers import Server

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
]
ODD = "nul\0 half\ud83d"
CASES_WITH_A_BODY, CASES_WITHOUT, CASES_WITH_ANY_PATH = 8, 3, 2


@schemathesis.serializer("application/x-ndjson")
def json_lines(_, value):
    if isinstance(value, bytes):
        return value
    return "".join(
        f"{json.dumps(line, default=repr)}\n" for line in (value if isinstance(value, list) else [value])
    ).encode()


def remember(stream):
    """Writes what both threads and resources can hold. Returns path parameters that name some of it."""
    stream.append(
        *(cell(name, ODD, refs={"a": [1]}) for name in "abcd"),
        *(event(f"cell.{verb}", scope="notes", cell="a") for verb in ("pinned", "unpinned", "removed")),
        event("cells.summarized", scope="notes", replaces=["b"], cell="e", text="Both."),
        event("scope.cleared", scope="other"),
        activity("constraint", "Never refund more than 50 EUR."),
    )
    stream.append(event("item.resolved", seqs=[stream.append(activity("blocker", "No access."))]))
    stream.send("DELETE", "/document").raise_for_status()
    stream.put("/document", text="# Ann")
    stream.post("/document/notes", text=ODD)
    stream.post("/reflections", text="Travels.", replaces=[stream.post("/observations", text="Trains.")["seq"]])
    seq = stream.post("/observations", text="Tea.", status="buffered")["seq"]
    return {"seq": seq, "sha256": stream.post("/artifacts", any="bytes")["sha256"]}


def converse(thread):
    """Writes what only threads can hold. Returns the ids of its records, by the noun that they follow in a path."""
    thread.say(user("Before the clear."))
    thread.append(event("messages.cleared"))
    thread.append(event("message.retracted", seq=thread.say(user("Retracted."))))
    thread.agent.post("/erasures", thread=thread.name, seqs=[thread.say(user("Erased."))])
    thread.post("/rollbacks", to_seq=thread.say(user("Kept."), user("Rolled back.")) - 1)
    call = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"order": "A-1042"}'}}
    thread.say({"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c1", "content": ODD})
    thread.say(*chatter(20))
    thread.patch("/state", goal="Refund.", status="Going.", next_step="Ask.", files=["a.py"], context_tokens=900)
    plan = thread.get("/compaction-plan")["plan"]
    thread.send("POST", "/compactions", {"plan": plan, "candidate_text": "No candidate."})
    thread.post("/compactions", keep_tokens=100)
    thread.say(*chatter(4), assistant(ODD))
    checkpoint = thread.post("/checkpoints", state={"step": ODD}, pending=[{"id": "a", "tool_call": call}])["id"]
    thread.post(f"/checkpoints/{checkpoint}/decisions", decisions=[{"id": "a", "approved": True}])
    task = thread.post("/tasks", tool="build", input=[ODD])["id"]
    thread.patch(f"/tasks/{task}", status="running")
    return {
        "checkpoints": checkpoint,
        "claims": thread.post(f"/checkpoints/{checkpoint}/claims")["claim_id"],
        "tasks": task,
        "contexts": thread.context(4_000)["id"],
        "erasures": thread.agent.every("/erasures")[0]["id"],
    }


class World:
    """An agent whose thread and resource hold every kind of event."""

    def __init__(self, http):
        agent = Agent(http)
        thread, resource = agent.thread(), agent.resource()
        thread.put(resource=resource.name, metadata={"odd": ODD})
        self._names = {"agent": agent.name, "thread": thread.name, "resource": resource.name}
        self._held = {"thread": remember(thread), "resource": remember(resource)}
        self._ids = converse(thread)

    def parameters(self, path):
        """Those of the path that can name something stored. Any other is left to the fuzzer."""
        known = self._names | self._held["resource" if "{resource}" in path else "thread"]
        segments = path.split("/")
        return {
            name: quote(str(value), safe="")
            for noun, segment in zip(segments, segments[1:], strict=False)  # noqa: RUF007
            if segment.startswith("{") and (value := known.get(name := segment.strip("{}"), self._ids.get(noun)))
        }


def is_endless(operation):
    answers = operation.definition.raw["responses"].values()
    return any("text/event-stream" in answer.get("content", {}) for answer in answers)


def fuzz(operation, mode, stored):
    """Returns the status of each answer."""
    statuses = []
    cases = CASES_WITH_A_BODY if "requestBody" in operation.definition.raw else CASES_WITHOUT

    def check(case):
        if case.query and "wait" in case.query:
            case.query["wait"] = 0
        statuses.append(case.call_and_validate(checks=CHECKS, timeout=60).status_code)

    # Most cases aim at what is stored. The rest make up their path too, which is slow when it must be invalid.
    for count, fixed in ((cases, {"path_parameters": stored}), (CASES_WITH_ANY_PATH, {})):
        strategy = operation.as_strategy(generation_mode=mode, **fixed)
        # An operation that takes no input has no invalid one.
        with suppress(*([Unsatisfiable, SkipTest] if mode is GenerationMode.NEGATIVE else [])):
            settings(max_examples=count, phases=[Phase.generate])(given(strategy)(check))()
    return statuses


def spoiled(value):
    """Each copy of the JSON in which one leaf is what Postgres or UTF-8 cannot hold. Schemathesis makes few such."""
    if isinstance(value, dict):
        return [{**value, key: copy} for key, item in value.items() for copy in spoiled(item)]
    if isinstance(value, list):
        return [[*value[:at], copy, *value[at + 1 :]] for at, item in enumerate(value) for copy in spoiled(item)]
    return [f"{value}\0", f"{value}\ud83d"] if isinstance(value, str) else [2**53 - 1, 2**64]


def examples(operation, spec):
    content = operation.definition.raw.get("requestBody", {}).get("content", {})
    name = content.get("application/json", {}).get("schema", {}).get("$ref", "").rpartition("/")[2]
    return spec["components"]["schemas"].get(name, {}).get("examples", [])


@pytest.fixture(scope="module")
def target(postgres):
    """A server of its own, since the fuzzer may call anything."""
    with Server(**postgres.sibling().settings) as server:
        yield server
        assert "ERROR" not in server.log, server.log


@pytest.fixture(scope="module")
def operations(target):
    """Reads come first, while all that was stored is still visible."""
    found = [result.ok() for result in schemathesis.openapi.from_url(f"{target.url}/openapi.json").get_all_operations()]
    return sorted(filterfalse(is_endless, found), key=lambda operation: operation.method.upper() != "GET")


@pytest.mark.parametrize("mode", GenerationMode, ids=lambda mode: mode.value)
def test_every_answer_is_within_the_spec(target, operations, mode, subtests):
    world, succeeded = World(target.http), 0
    for operation in operations:
        with subtests.test(operation.label):
            succeeded += any(status < 300 for status in fuzz(operation, mode, world.parameters(operation.path)))
    if mode is GenerationMode.POSITIVE:
        assert succeeded > len(operations) * 3 // 4, "the fuzzer does not get past the first checks"


def test_a_spoiled_example_is_answered_within_the_spec(target, operations, subtests):
    world, spec = World(target.http), target.http.get("/openapi.json").json()
    documented = [(operation, body) for operation in operations for body in examples(operation, spec)]
    assert documented
    for operation, example in documented:
        stored = dict.fromkeys(re.findall(r"{(\w+)}", operation.path), "1") | world.parameters(operation.path)
        with subtests.test(operation.label):
            for body in spoiled(example):
                operation.Case(path_parameters=stored, body=body).call_and_validate(checks=CHECKS, timeout=60)
