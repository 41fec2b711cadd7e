import asyncio
from dataclasses import dataclass

import pytest
from apps import LangChain, find_order, stored
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from providers import Calls
from threadkeep_client.adapters.langchain_messages import decode, encode
from threadkeep_client.langchain import ThreadkeepMiddleware

CONFIG = LangChain.config
LOOKUP = Calls("find_order", [{"id": "A-1"}])


@dataclass
class User:
    name: str


@pytest.fixture
def build(agent, model):
    def build(*others, tools=(find_order,), resource=None, **options):
        memory = ThreadkeepMiddleware(agent, max_tokens=4000, resource=resource)
        return create_agent(ChatOpenAI(model="scripted"), tools, middleware=[*others, memory], **options)

    return build


def asking(question):
    return {"messages": [("user", question)]}


def test_a_run_needs_a_thread(build):
    with pytest.raises(ValueError, match="thread_id"):
        build().invoke(asking("Hello"))


def test_each_run_can_name_its_resource(build, memory, model):
    graph = build(resource=lambda runtime: runtime.context.name, context_schema=User)
    model.script = ["Hi.", "Hi."]
    graph.invoke(asking("Hello"), {"configurable": {"thread_id": 1}}, context=User("ann"))
    asyncio.run(graph.ainvoke(asking("Hello"), {"configurable": {"thread_id": 2}}, context=User("bob")))
    assert [(thread.name, thread.resource) for thread in memory.threads()] == [("1", "ann"), ("2", "bob")]


def test_a_wrapped_model_takes_a_string_outside_a_graph(agent, memory, model):
    wrapped = ThreadkeepMiddleware(agent, max_tokens=4000).wrap(ChatOpenAI(model="scripted"))
    model.script = ["Hi."]
    wrapped.invoke("Hello", CONFIG)
    assert stored(memory, LangChain) == [("user", "Hello"), ("assistant", "Hi.")]


def test_a_call_that_a_person_edits_is_stored_as_it_ran(build, memory, model):
    graph = build(HumanInTheLoopMiddleware({"find_order": True}), checkpointer=InMemorySaver())
    model.script = [LOOKUP, "Shipped."]
    graph.invoke(asking("Where?"), CONFIG)
    edit = {"type": "edit", "edited_action": {"name": "find_order", "args": {"id": "B-2"}}}
    graph.invoke(Command(resume={"decisions": [edit]}), CONFIG)
    said = stored(memory, LangChain)
    assert [who for who, _ in said] == ["user", "call", "result", "assistant"]
    assert "B-2 has shipped." in said[2][1]


def test_going_back_to_a_checkpoint_hides_what_came_after_it(build, memory, model):
    graph = build(checkpointer=InMemorySaver())
    model.script = ["One.", "Two.", "Deux."]
    graph.invoke(asking("First"), CONFIG)
    after_first = graph.get_state(CONFIG).config
    graph.invoke(asking("Second"), CONFIG)
    graph.invoke(asking("In French"), after_first)
    assert [text for _, text in stored(memory, LangChain)] == ["First", "One.", "In French", "Deux."]


@pytest.mark.parametrize("checkpointer", [InMemorySaver, lambda: None], ids=["persistent", "stateless"])
def test_a_run_that_ends_with_a_tool_result_is_stored_whole(build, memory, model, checkpointer):
    direct = tool(find_order, return_direct=True)
    graph = build(tools=[direct], response_format=ToolStrategy(User), checkpointer=checkpointer())
    model.script = [LOOKUP, Calls("User", [{"name": "Ann"}])]
    graph.invoke(asking("Where?"), CONFIG)
    assert asyncio.run(graph.ainvoke(asking("Who?"), CONFIG))["structured_response"] == User("Ann")
    assert [who for who, _ in stored(memory, LangChain)] == ["user", "call", "result"] * 2


def test_files_names_and_failures_come_back_as_they_went():
    image = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}
    pdf = {"type": "file", "base64": "aGk=", "mime_type": "application/pdf", "extras": {"filename": "bill.pdf"}}
    others = [{"type": "image", "url": "https://example.com/a"}, {"type": "file", "file_id": "file-1"}]
    signatures = {"__gemini_function_call_thought_signatures__": {"1": "c2ln"}}
    messages = [
        HumanMessage([{"type": "text", "text": "Look"}, image, pdf, *others], name="ann"),
        AIMessage("", tool_calls=[{"id": "1", "name": "draw", "args": {}}], additional_kwargs=signatures),
        ToolMessage([image], tool_call_id="1", name="draw"),
        ToolMessage("No ink.", tool_call_id="2", name="draw", status="error"),
        AIMessage("Done.", name="painter", additional_kwargs={"reasoning_content": "Hm."}),
    ]
    assert decode(encode(messages)) == messages
