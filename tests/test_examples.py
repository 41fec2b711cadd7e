"""The examples run as their docs say, against a scripted model."""

import json
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.support.models import Failure, Model, Reply, ToolCall
from tests.support.providers import faults
from tests.support.servers import environment

EXAMPLES = Path(__file__).parents[1] / "examples"
# A developer's own keys, endpoints and tracing must not take an example to a real service.
OUTSIDE = ("OPENAI_", "ANTHROPIC_", "LANGCHAIN_", "LANGSMITH_")
SHIPPED = "shipped, arrives on Friday"


@pytest.fixture
def ask(server):
    thread = f"ticket/{uuid.uuid4()}"

    def run(model, question, example="agent_loop.py", exits=0):
        env = {name: value for name, value in environment(url=server.url).items() if not name.startswith(OUTSIDE)}
        env |= {"OPENAI_BASE_URL": model.openai_url, "OPENAI_API_KEY": "scripted", "no_proxy": "127.0.0.1"}
        env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "scripted"}
        command = [sys.executable, EXAMPLES / example, "--model", "small", "--thread", thread, question]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
        assert done.returncode == exits, done.stderr
        return done

    return run


@pytest.mark.parametrize("example", ["agent_loop.py", "openai_sdk.py", "langgraph_agent.py"])
def test_an_openai_model_gets_its_tool_results_and_the_turns_of_an_earlier_run(ask, example):
    good, bad = ToolCall("find_order", {"id": "A-1042"}), ToolCall("find_order", {"number": 7})
    with Model(Reply(calls=[good, bad]), "On Friday.", "A-1042.") as model:
        assert ask(model, "Where is order A-1042?", example).stdout == "On Friday.\n"
        assert ask(model, "Which order was that?", example).stdout == "A-1042.\n"

    first, second, third = (request.messages for request in model.requests)
    assert (third[:2], third[:5]) == (first, second)
    assert faults("openai-chat", third) == []
    system, question, calls, found, refused, reply, follow_up = third
    assert system["role"] == "system"
    assert system["content"].startswith("You are a support agent.")
    assert question == {"role": "user", "content": "Where is order A-1042?"}
    assert [(call["id"], json.loads(call["function"]["arguments"])) for call in calls["tool_calls"]] == [
        (good.id, good.arguments),
        (bad.id, bad.arguments),
    ]
    assert (found["tool_call_id"], found["content"]) == (good.id, SHIPPED)
    assert (refused["tool_call_id"], refused["content"][:5].lower()) == (bad.id, "error")
    assert (reply["role"], reply["content"]) == ("assistant", "On Friday.")
    assert follow_up == {"role": "user", "content": "Which order was that?"}
    for request in model.requests:
        assert request.headers["authorization"] == "Bearer scripted"
        assert [tool["function"]["name"] for tool in request.body["tools"]] == ["find_order"]


def test_an_anthropic_model_gets_its_tool_results_and_the_turns_of_an_earlier_run(ask):
    good, bad = ToolCall("find_order", {"id": "A-1042"}, "toolu_01"), ToolCall("find_order", {"number": 7}, "toolu_02")
    with Model(Reply("Let me look.", calls=[good, bad]), "On Friday.", "A-1042.") as model:
        assert ask(model, "Where is order A-1042?", "anthropic_sdk.py").stdout == "On Friday.\n"
        assert ask(model, "Which order was that?", "anthropic_sdk.py").stdout == "A-1042.\n"

    first, second, third = (request.messages for request in model.requests)
    assert (third[:1], third[:3]) == (first, second)
    assert faults("anthropic", third) == []
    question, calls, results, reply, follow_up = (message["content"] for message in third)
    assert (question, follow_up) == ("Where is order A-1042?", "Which order was that?")
    assert calls == [
        {"type": "text", "text": "Let me look."},
        *({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in (good, bad)),
    ]
    assert results[0] == {"type": "tool_result", "tool_use_id": good.id, "content": SHIPPED}
    assert (results[1]["tool_use_id"], results[1]["is_error"]) == (bad.id, True)
    assert reply == [{"type": "text", "text": "On Friday."}]
    for request in model.requests:
        assert request.headers["authorization"] == "Bearer scripted"
        assert request.body["system"].startswith("You are a support agent.")
        assert [tool["name"] for tool in request.body["tools"]] == ["find_order"]


def test_broken_tool_arguments_go_back_to_the_model(ask):
    with Model(Reply(calls=[ToolCall("find_order", '{"id": ')]), "Sorry.") as model:
        assert ask(model, "Where is my order?").stdout == "Sorry.\n"
    assert model.requests[1].messages[-1]["content"].startswith("error:")


def test_a_failed_model_call_is_reported_and_loses_no_message(ask):
    with Model(Failure(429, "Slow down.", retry_after=1), "Here I am.") as model:
        failed = ask(model, "Where is order A-1042?", exits=1)
        assert ask(model, "Hello?").stdout == "Here I am.\n"
    assert "answered 429" in failed.stderr
    assert [message["content"] for message in model.requests[1].messages[1:]] == ["Where is order A-1042?", "Hello?"]
