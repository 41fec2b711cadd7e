"""A turn of the agent loop: beside LangGraph, and as history grows."""

import itertools
from functools import partial

from benchmarks.speed.rig import compare, conversation
from benchmarks.timing import medians, milliseconds, settle
from tests.support.api import activity, cell

BUDGET = 8_000


def _turn(thread):
    """A question and its answer go in, as in a step of the graph, and a context comes out."""
    exchanges = itertools.cycle([conversation(2)[::-1] for _ in range(100)])
    return lambda: (thread.say(*next(exchanges)), thread.context(BUDGET))


def beside_langgraph(rig):
    from benchmarks.speed import peers

    question = conversation(1)[0]
    with peers.langgraph(rig.database, conversation(1_000)) as steps:
        works = {name: partial(step, question) for name, step in steps.items()}
        took = medians(100, ours=_turn(rig.thread(1_000)), **works)
    ours = took.pop("ours")
    for name, theirs in took.items():
        compare(f"A turn, and LangGraph ({name})", ours, theirs, "ms", theirs / ours, "at least 5")


def _busy_thread(rig, events):
    """Of each 100 events, 80 are messages, 10 are activities, and 10 rewrite some of 50 cells."""
    thread, messages = rig.agent.thread(), conversation(800)
    for _ in range(events // 1_000):
        thread.say(*messages)
        thread.append(
            *(activity("tool_result", message["content"]) for message in messages[:100]),
            *(cell(f"cell-{n % 50}", message["content"]) for n, message in enumerate(messages[100:200])),
        )
    settle(thread)
    return thread


def _calls(thread):
    return {
        "Turn": _turn(thread),
        "Working memory": partial(thread.get, "/working-memory"),
        "Status": partial(thread.get, "/status"),
    }


def with_history(rig, events=100_000):
    short, long = _busy_thread(rig, 1_000), _busy_thread(rig, events)
    first = {name: milliseconds(call) for name, call in _calls(long).items()}
    for (name, small), large in zip(_calls(short).items(), _calls(long).values(), strict=True):
        took = medians(200, small=small, large=large)
        ratio = took["large"] / took["small"]
        compare(f"{name} at {events:,} events, and at 1,000", took["large"], took["small"], "ms", ratio, "at most 1.3")
    settle(short, long)
    rig.server.stop()
    rig.start()
    for name, call in _calls(rig.agent.thread(long.name)).items():
        print(f"{name}, first call: {first[name]:,.0f} ms ever, {milliseconds(call):,.0f} ms after a restart")


def with_a_million(rig):
    with_history(rig, 1_000_000)
