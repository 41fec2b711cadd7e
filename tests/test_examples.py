"""The examples run as their docs say, against a scripted model."""

import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.support.models import Failure, Model, Reply, ToolCall
from tests.support.servers import environment

AGENT_LOOP = Path(__file__).parents[1] / "examples" / "agent_loop.py"


@pytest.fixture
def ask(server):
    thread = f"ticket/{uuid.uuid4()}"

    def run(model, question):
        provider = {"OPENAI_BASE_URL": model.openai_url, "OPENAI_API_KEY": "scripted", "no_proxy": "127.0.0.1"}
        command = [sys.executable, AGENT_LOOP, "--model", "small", "--thread", thread, question]
        env = environment(url=server.url) | provider
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)

    return run


def test_the_agent_uses_its_tool_and_remembers_in_the_next_run(ask):
    call = ToolCall("find_order", {"id": "A-1042"})
    with Model(Reply(calls=[call]), lambda request: f"It is {request.messages[-1]['content']}.", "A-1042.") as model:
        assert ask(model, "Where is order A-1042?").stdout == "It is shipped, arrives on Friday.\n"
        assert ask(model, "Which order was that?").stdout == "A-1042.\n"

    first, second, third = (request.messages for request in model.requests)
    assert [message["role"] for message in third] == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert (third[:2], third[:4]) == (first, second)
    assert third[3]["tool_call_id"] == call.id
    assert model.requests[0].headers["authorization"] == "Bearer scripted"


def test_broken_tool_arguments_go_back_to_the_model(ask):
    with Model(Reply(calls=[ToolCall("find_order", '{"id": ')]), "Sorry.") as model:
        assert ask(model, "Where is my order?").stdout == "Sorry.\n"
    assert model.requests[1].messages[-1]["content"].startswith("error:")


def test_a_failed_model_call_is_reported_and_loses_no_message(ask):
    with Model(Failure(429, "Slow down.", retry_after=1), "Here I am.") as model:
        failed = ask(model, "Where is order A-1042?")
        assert ask(model, "Hello?").stdout == "Here I am.\n"
    assert failed.returncode == 1
    assert "answered 429" in failed.stderr
    assert [message["content"] for message in model.requests[1].messages[1:]] == ["Where is order A-1042?", "Hello?"]
