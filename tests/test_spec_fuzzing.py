"""Schemathesis over every operation of the live spec: no 500, and no answer that the spec does not describe."""

from contextlib import suppress
from urllib.parse import quote

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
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
CASES_WITH_A_BODY, CASES_WITHOUT = 15, 6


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
    cases = CASES_WITH_A_BODY if "requestBody" in operation.definition.raw else CASES_WITHOUT

    @settings(max_examples=cases, phases=[Phase.generate])
    @given(operation.as_strategy(generation_mode=mode), st.integers(0, 4))
    def check(case, aim):
        if aim < 4:
            case.path_parameters = {**(case.path_parameters or {}), **stored}
        if case.query and "wait" in case.query:
            case.query["wait"] = 0
        case.call_and_validate(checks=CHECKS, timeout=60)

    # An operation that takes no input has no invalid one.
    with suppress(*([Unsatisfiable] if mode is GenerationMode.NEGATIVE else [])):
        check()


@pytest.mark.parametrize("mode", GenerationMode, ids=lambda mode: mode.value)
def test_every_answer_is_within_the_spec(empty_database, mode, subtests):
    with Server(**empty_database.settings) as server:
        schema = schemathesis.openapi.from_url(f"{server.url}/openapi.json")
        operations = [found.ok() for found in schema.get_all_operations()]
        assert len(operations) > 50
        world = World(server.http)
        # Reads go first, while all that was stored is still visible.
        for operation in sorted(operations, key=lambda operation: operation.method.upper() != "GET"):
            if not is_endless(operation):
                with subtests.test(operation.label):
                    fuzz(operation, mode, world.parameters(operation.path))
        assert "ERROR" not in server.log, server.log
