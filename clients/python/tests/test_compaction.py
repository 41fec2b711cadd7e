import asyncio
import json

import pytest
from threadkeep_client import AsyncThreadkeep, CompactionRejected

SUMMARY = "The user asked about the parcel many times, and the assistant said that the parcel is in the depot."
FAITHFUL = {"summary": SUMMARY, "items": []}


@pytest.fixture(autouse=True)
def history(thread):
    for _ in range(30):
        thread.add(
            {"role": "user", "content": "Where is the parcel? " * 8},
            {"role": "assistant", "content": "The parcel is in the depot. " * 8},
        )


def test_a_rejected_candidate_goes_back_to_the_model_with_its_findings(thread):
    prompts, replies = [], [None, f"```json\n{json.dumps(FAITHFUL)}\n```"]

    def model(prompt):
        prompts.append(prompt)
        return replies.pop(0)

    (result,) = thread.compact(model, keep_tokens=200)
    (rejection,) = thread.events(type="compaction.rejected")
    assert rejection.data["findings"][0]["detail"] in prompts[1].user.removeprefix(prompts[0].user)
    assert result.tokens_after < result.tokens_before
    assert SUMMARY in json.dumps(thread.context(4000).messages)


def test_a_model_that_keeps_failing_is_given_up(thread):
    with pytest.raises(CompactionRejected) as rejected:
        thread.compact(lambda _: "No.", keep_tokens=200, attempts=2)
    assert rejected.value.findings
    assert len(thread.events(type="compaction.rejected")) == 2


def test_a_stale_plan_is_made_anew(thread):
    def model(_):
        thread.compact(keep_tokens=200)
        return FAITHFUL

    assert thread.compact(model, keep_tokens=200) == []
    assert [event.data["compactor"] for event in thread.events(type="compaction.accepted")] == ["rules"]


def test_a_backlog_goes_in_chunks_to_an_async_model(agent, thread):
    async def model(_):
        return FAITHFUL

    async def main():
        async with AsyncThreadkeep(agent) as memory:
            return await memory.thread(thread.name).compact(model, keep_tokens=200, max_input_tokens=2000)

    with pytest.raises(TypeError, match="needs AsyncThreadkeep"):
        thread.compact(model, keep_tokens=200)
    assert len(asyncio.run(main())) > 1
    assert thread.compact(keep_tokens=200) == []
