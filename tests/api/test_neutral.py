"""Messages and calls in no provider's shape, for whoever shows them."""

import pytest

from tests.support.api import assistant, cell, user

ARGUMENTS = {"order": 12345678901234567891}
CALL = {"id": "c1", "type": "function", "function": {"name": "track", "arguments": '{"order": 12345678901234567891}'}}


def said(neutral):
    return neutral["role"], [{name: value for name, value in part.items() if value} for part in neutral["parts"]]


def test_messages_events_and_contexts_give_the_same_neutral_form_if_asked(agent, thread):
    result = {"role": "tool", "tool_call_id": "c1", "content": "In Leeds"}
    thread.say(user("cut \ud83d"), {**assistant(None), "tool_calls": [CALL]}, result)
    thread.append(cell("tone", "Brief"))
    listed = [item["neutral"] for item in thread.every("/messages", neutral=True)]
    assert [said(message) for message in listed[:2]] == [
        ("user", [{"type": "text", "text": "cut \ud83d"}]),
        ("assistant", [{"type": "call", "name": "track", "call_id": "c1", "arguments": ARGUMENTS}]),
    ]
    [answer] = listed[2]["parts"]
    assert (listed[2]["role"], answer["call_id"], answer["content"][0]["text"]) == ("tool", "c1", "In Leeds")
    assert [event.get("neutral") for event in thread.every("/events", neutral=True)] == [*listed, None]
    assert thread.get("/events/2", neutral=True)["neutral"] == listed[1]
    assert agent.get(f"/contexts/{thread.context(2000)['id']}", neutral=True)["neutral"][-2:] == listed[1:]
    assert not any("neutral" in item for item in thread.every("/messages"))

    agent.post("/erasures", thread=thread.name, seqs=[1])
    assert "neutral" not in thread.get("/events/1", neutral=True)


@pytest.mark.parametrize(
    "sent",
    [
        CALL,
        {"type": "function_call", "call_id": "c1", **CALL["function"]},
        {"type": "tool_use", "id": "c1", "name": "track", "input": ARGUMENTS},
        {"functionCall": {"name": "track", "args": ARGUMENTS}},
        {"type": "tool-call", "toolCallId": "c1", "toolName": "track", "input": ARGUMENTS},
    ],
)
def test_a_pending_call_is_read_in_any_providers_shape_and_in_no_other(agent, thread, sent):
    calls = [sent, {"name": "refund", "amount": 40}, "close the account"]
    thread.post("/checkpoints", state={}, pending=[{"id": f"p{n}", "tool_call": call} for n, call in enumerate(calls)])
    for place in (agent, thread):
        read, *others = (call.get("neutral") for call in place.get("/checkpoints", neutral=True)["items"][0]["pending"])
        assert (read["name"], read["arguments"], others) == ("track", ARGUMENTS, [None, None])
