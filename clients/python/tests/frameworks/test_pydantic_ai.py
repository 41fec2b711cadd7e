import pytest
from apps import PydanticAI, find_order, stored
from providers import Calls
from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelRetry, Tool
from pydantic_ai import messages as pai
from threadkeep_client.adapters.pydantic_ai_messages import decode, encode
from threadkeep_client.pydantic_ai import ThreadkeepMemory

LOOKUP = Calls("find_order", [{"id": "A-1"}])


class Order(BaseModel):
    id: str


@pytest.fixture
def build(agent, model):
    def build(**options):
        return Agent("openai-chat:scripted", capabilities=[ThreadkeepMemory(agent, max_tokens=4000)], **options)

    return build


def test_a_history_names_its_thread_and_a_run_without_one_starts_another(build, memory, model):
    support, model.script = build(), ["One.", "Two.", "Other."]
    first = support.run_sync("First")
    support.run_sync("Second", message_history=first.all_messages())
    support.run_sync("Apart")
    assert sorted(len(memory.thread(thread.name).messages()) for thread in memory.threads()) == [2, 4]


def test_a_system_prompt_reaches_every_call_and_is_not_stored(build, memory, model):
    support = build(system_prompt="Be kind.", instructions="Be brief.", tools=[find_order])
    model.script = [LOOKUP, "Shipped.", "Bye."]
    first = support.run_sync("Where?", conversation_id="ticket")
    support.run_sync("Thanks", message_history=first.all_messages())
    assert all(asked.system.count("Be kind.") == asked.system.count("Be brief.") == 1 for asked in model.requests)
    assert "Be " not in repr(memory.thread("ticket").messages())


@pytest.mark.parametrize("persistent", [True, False])
def test_structured_output_is_stored_with_its_result(build, memory, model, persistent):
    support, history = build(output_type=Order), None
    for order in ("A-1", "B-2"):
        model.script = [Calls("final_result", [{"id": order}])]
        result = support.run_sync("Which?", conversation_id="ticket", message_history=history if persistent else None)
        assert result.output == Order(id=order)
        history = result.all_messages()
    assert [who for who, _ in stored(memory, PydanticAI)] == ["user", "call", "result"] * 2
    assert memory.thread("ticket").events(type="messages.truncated") == []


def test_a_retry_reaches_the_model_and_hides_no_earlier_one(build, memory, model):
    support = build()

    @support.output_validator
    def polite(text: str) -> str:
        if "please" not in text:
            raise ModelRetry("From now on, always say please.")
        return text

    for _ in range(2):
        model.script = ["Wait.", "Wait, please."]
        support.run_sync("Hello", conversation_id="ticket")
        assert "always say please" in model.requests[-1].said[-1][1]
    assert len(stored(memory, PydanticAI)) == 8
    assert "From now on" not in model.requests[-1].said[0][1]


def test_a_run_goes_on_after_an_approval(build, memory, model):
    support = build(tools=[Tool(find_order, requires_approval=True)], output_type=[str, DeferredToolRequests])
    model.script = [LOOKUP, "Shipped."]
    paused = support.run_sync("Where?", conversation_id="ticket")
    approved = DeferredToolResults(approvals={"call_0": True})
    support.run_sync(message_history=paused.all_messages(), deferred_tool_results=approved)
    assert [who for who, _ in stored(memory, PydanticAI)] == ["user", "call", "result", "assistant"]


def test_files_failures_and_a_providers_own_parts_come_back_as_they_went():
    image = pai.BinaryImage(b"\xff\xfe", media_type="image/png")
    files = [image, pai.ImageUrl("https://example.com/a.png"), pai.UploadedFile("file-1", "openai")]
    reply = [
        pai.ThinkingPart("Hm.", id="rs_1", signature="c2ln", provider_name="openai"),
        pai.NativeToolCallPart("web_search", {"query": "ink"}, "ws_1", provider_name="openai"),
        pai.FilePart(image),
        pai.ToolCallPart("draw", {"size": 2}, "1"),
    ]
    messages = [
        pai.ModelRequest([pai.UserPromptPart(["Look", *files])]),
        pai.ModelResponse(reply, provider_name="openai", model_name="gpt"),
        pai.ModelRequest([pai.ToolReturnPart("draw", ["Here", image], "1")]),
        pai.ModelRequest([pai.ToolReturnPart("draw", {"ink": [0, None]}, "2")]),
        pai.ModelRequest([pai.ToolReturnPart("draw", "No ink.", "3", outcome="failed")]),
    ]

    def timeless(messages):
        dumped = pai.ModelMessagesTypeAdapter.dump_python(list(messages), mode="json")
        return [{**m, "timestamp": 0, "parts": [{**part, "timestamp": 0} for part in m["parts"]]} for m in dumped]

    assert timeless(decode(encode(messages))) == timeless(messages)
