"""What compaction costs beside appending, and whether a resume slows down with history.

uv run python -m benchmarks.long_runs
"""

import statistics

from benchmarks.timing import medians, milliseconds, service, settle
from tests.support.api import Agent
from tests.support.runs import REFUND_RULE, chatter, exchange

BATCH = 1_000


def history(count, start=0):
    """Half conversation, half tool exchanges."""
    return [m for n in range(start, start + count, 4) for m in (*chatter(2, n), *exchange(n))]


def compaction(agent, per_request):
    messages, samples = history(1_000), []
    for _ in range(5):
        thread = agent.thread()

        def append(thread=thread):
            for start in range(0, len(messages), per_request):
                thread.say(*messages[start : start + per_request])

        appending = milliseconds(append)
        settle(thread)
        samples.append((appending, milliseconds(lambda thread=thread: thread.post("/compactions", keep_tokens=0))))
    appending, compacting = map(statistics.median, zip(*samples, strict=True))
    print(
        f"1,000 messages, {per_request} a request: appended in {appending:.0f} ms, "
        f"compacted in {compacting:.0f} ms, ratio {compacting / appending:.2f}"
    )


def compacted_thread(agent, events):
    thread = agent.thread()
    thread.patch("/state", goal="Settle every order", next_step="Check the tax report", constraints=[REFUND_RULE])
    for start in range(0, events, BATCH):
        thread.say(*history(BATCH, start))
    thread.post("/compactions")
    settle(thread)
    return thread


def resume(agent):
    short, long = compacted_thread(agent, 1_000), compacted_thread(agent, 100_000)
    took = medians(
        200, short=lambda: short.post("/resumes", max_tokens=4000), long=lambda: long.post("/resumes", max_tokens=4000)
    )
    print(
        f"Resume: {took['short']:.1f} ms at 1,000 events, {took['long']:.1f} ms at 100,000, "
        f"ratio {took['long'] / took['short']:.2f}"
    )


if __name__ == "__main__":
    with service() as server:
        for size in (2, 1_000):
            compaction(Agent(server.http), size)
        resume(Agent(server.http))
