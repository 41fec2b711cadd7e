"""Claude takes a thinking block back only with its signature, and only after the prefix that it was made under."""

import pytest
from apps import LangChain, PydanticAI
from langchain_anthropic import ChatAnthropic
from providers import SIGNATURE, Calls


@pytest.mark.parametrize("persistent", [True, False], ids=["persistent", "stateless"])
@pytest.mark.parametrize("way", ["ask", "ask_streaming"])
@pytest.mark.parametrize("framework", [LangChain, PydanticAI])
def test_thinking_goes_back_until_the_context_resets(agent, memory, model, framework, way, persistent):
    def thinking():
        blocks = [
            block for m in model.requests[-1].body["messages"] if m["role"] == "assistant" for block in m["content"]
        ]
        return [block for block in blocks if isinstance(block, dict) and block["type"] == "thinking"]

    llm = ChatAnthropic(model="claude-sonnet-5-5") if framework is LangChain else "anthropic:claude-sonnet-5-5"
    app = framework(agent, persistent, llm, max_tokens=4000)
    model.script = [Calls("find_order", [{"id": "A-1"}]), "Shipped.", "Sure.", "Bye."]
    getattr(app, way)("Where?")
    getattr(app, way)("Sure?")
    assert thinking() == [{"type": "thinking", "thinking": "Let me see.", "signature": SIGNATURE}] * 2
    assert memory.thread(app.thread).events(type="messages.truncated") == []

    memory.thread(app.thread).pop()
    getattr(app, way)("Thanks")
    assert thinking() == []
    assert "Shipped." in model.requests[-1].text
