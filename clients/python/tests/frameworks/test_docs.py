"""Runs each Python example of docs/frameworks.md as it stands."""

import re
from pathlib import Path

import pytest
from threadkeep_client import Threadkeep

PAGE = (Path(__file__).parents[4] / "docs" / "frameworks.md").read_text()
EXAMPLES = {
    section.partition("\n")[0]: code
    for section in PAGE.split("\n## ")
    if (code := "\n".join(re.findall(r"```python\n(.*?)```", section, re.DOTALL)))
}


@pytest.mark.parametrize("title", ["LangChain", "LangGraph", "Pydantic AI", "Google ADK"])
def test_the_example_answers_from_its_thread(agent, model, capsys, title):
    model.script = ["Hello, Ann.", "You are Ann."]
    exec(EXAMPLES[title].replace('"support"', repr(f"a{agent}")), {})
    assert capsys.readouterr().out.endswith("You are Ann.\n")
    assert "I am Ann" in model.requests[-1].text
    with Threadkeep(f"a{agent}") as memory:
        assert [thread.resource for thread in memory.threads()] == ["ann"]
