"""The vendors' own packages accept converted contexts."""

import pytest

from tests.support.api import cell, user
from tests.support.histories import ALL_FORMATS, CHAT, calls, generate, result
from tests.vendors.judges import JUDGES, by_mistral


def contexts(agent, sources, **options):
    """Resets and extensions, with memory that changes."""
    found = []
    for source in sources:
        for seed in range(6):
            # A lone surrogate is valid JSON, but no valid string to the SDKs that are written with pydantic.
            thread, history = agent.thread(), generate(source, f"vendors {seed}", steps=20, without="\ud83d")
            thread.say(user("Go."))
            for start in range(0, len(history), 8):
                thread.say(*history[start : start + 8], format=source)
                thread.append(cell("plan", f"Step {start}."))
                found.append(thread.context(3_000, system="Be brief.", **options))
    return found


@pytest.mark.parametrize("format_", ALL_FORMATS)
def test_the_vendor_accepts_what_was_converted_for_it(agent, format_):
    converted = contexts(agent, [name for name in ALL_FORMATS if name != format_], format=format_, cache_marks=True)
    assert set(JUDGES[format_](converted)) == {None}


def test_mistral_accepts_alternating_contexts(agent):
    assert set(by_mistral(contexts(agent, ALL_FORMATS, format=CHAT, alternate=True))) == {None}


@pytest.mark.parametrize("format_", ALL_FORMATS)
def test_the_judges_refuse_another_format(format_):
    other = ALL_FORMATS[ALL_FORMATS.index(format_) - 1]
    wrong = {"format": format_, "system": "", "messages": [user("Go."), *calls(other, "a"), result(other, "a", "ok")]}
    assert all(JUDGES[format_]([wrong]))
    assert all(by_mistral([{"messages": [user("Go."), *calls(CHAT, "a"), result(CHAT, "a", "ok")]}]))
