import asyncio

import pytest
from apps import Adk, find_order, stored
from google.adk import Workflow
from google.adk.agents import LlmAgent
from google.adk.tools import AgentTool, ToolContext
from google.genai.types import Part
from providers import SIGNATURE, Calls
from pydantic import BaseModel

LOOKUP = Calls("find_order", [{"id": "A-1"}])


def llm_agent(name="support", **options):
    return LlmAgent(name=name, model="gemini-scripted", **options)


@pytest.fixture
def build(agent, model):
    return lambda root, persistent=True: Adk(agent, persistent, root, max_tokens=4000)


def test_signatures_and_files_come_back_from_the_thread_unchanged(build, model):
    app, model.script = build(None, persistent=False), [LOOKUP, "Shipped.", "Bye."]
    app.ask([Part(text="Where is this?"), Part.from_bytes(data=b"\xfb\xff\xfe", mime_type="image/png")])
    app.ask("Thanks")
    first, _, last = (asked.body["contents"] for asked in model.requests)
    assert last[0] == first[0]
    assert last[1]["parts"][0]["thoughtSignature"] == SIGNATURE


def test_what_adk_adds_for_one_call_reaches_the_model_and_is_not_stored(build, memory, model):
    app = build(llm_agent(static_instruction="Be kind.", instruction="It is Monday.", tools=[find_order]))
    model.script = [LOOKUP, "Shipped.", "Bye."]
    app.ask("Where?")
    app.ask("Thanks")
    assert all(asked.text.count("It is Monday.") == 1 and "Be kind." in asked.system for asked in model.requests)
    assert [who for who, _ in stored(memory, app)] == ["user", "call", "result", "assistant", "user", "assistant"]
    assert "threadkeep" not in repr(app.session())


def test_each_agent_of_a_session_has_its_own_thread(build, memory, model):
    app = build(llm_agent(sub_agents=[llm_agent("billing")]))
    model.script = [Calls("transfer_to_agent", [{"agent_name": "billing"}]), "Refunded.", "Bye."]
    assert app.ask("Refund me") == "Refunded."
    app.ask("Thanks")
    assert [thread.name for thread in memory.threads()] == ["ann:ticket", "ann:ticket:billing"]
    assert model.requests[-1].said[-2:] == [("assistant", "Refunded."), ("user", "Thanks")]
    assert model.requests[-1].said.count(("user", "Refund me")) == 1
    assert memory.thread("ann:ticket:billing").events(type="messages.truncated") == []


def test_an_agent_that_is_called_as_a_tool_has_no_thread(build, memory, model):
    app = build(llm_agent(tools=[AgentTool(llm_agent("finder"))]))
    model.script = [Calls("finder", [{"request": "I need A-1"}]), "In Leeds.", "It is in Leeds."]
    app.ask("Where?")
    assert [thread.name for thread in memory.threads()] == ["ann:ticket"]
    assert stored(memory, app)[1:] == [("call", "finder"), ("result", "In Leeds."), ("assistant", "It is in Leeds.")]


def test_in_a_workflow_only_the_node_that_the_user_asks_has_a_thread(build, memory, model):
    async def run(question):
        async with app.events(question) as events:
            async for _ in events:
                pass

    app = build(Workflow(name="desk", edges=[("START", llm_agent("writer"), llm_agent("editor"))]))
    model.script = ["I live in Rome.", "Edited.", "Again.", "Edited."]
    for question in ("Write", "More"):
        asyncio.run(run(question))
    assert [asked.text for asked in model.requests[-2:]] == ["Write\nI live in Rome.\nMore", "Again."]
    assert [thread.name for thread in memory.threads()] == ["ann:ticket:writer"]


def test_a_run_that_ends_with_a_tool_result_is_stored_whole(build, memory, model):
    def close_ticket(tool_context: ToolContext) -> str:
        """Close the ticket."""
        tool_context.actions.skip_summarization = True
        return "Closed."

    app, model.script = build(llm_agent(tools=[close_ticket])), [Calls("close_ticket", [{}]), "Bye."]
    app.ask("Close it")
    assert stored(memory, app)[:3] == [("user", "Close it"), ("call", "close_ticket"), ("result", "Closed.")]
    app.ask("Thanks")
    assert memory.thread(app.thread).events(type="messages.truncated") == []


def test_an_agent_that_adk_gives_no_history_gets_the_thread(build, model):
    class Answer(BaseModel):
        text: str

    app, model.script = build(llm_agent(include_contents="none", output_schema=Answer)), ['{"text": "Ok"}'] * 3
    for _ in range(3):
        app.ask("yes")
    assert [text for who, text in model.requests[-1].said if who == "user"] == ["yes"] * 3
