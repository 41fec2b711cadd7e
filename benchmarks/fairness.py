"""What one tenant's heavy work does to another's turns: `uv run python -m benchmarks.fairness [CASE ...]`.

Each case has a service of its own, at default settings. The second tenant takes turns one after another on a thread of
1,000 messages, first alone, then for as long as the heavy work lasts. Short work is repeated for three seconds.
"""

import json
import re
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks.speed.rig import Rig, conversation
from benchmarks.timing import settle
from tests.support import uploads
from tests.support.api import Agent, user
from tests.support.servers import threadkeep

MB = 10**6
LEAST_SECONDS = 3
QUIET_TURNS = 330


class Turn(NamedTuple):
    ms: float
    failed: bool
    reset: bool


def _at_once(count, work):
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(work, range(count)))


def _post(place, route, content):
    place.http.post(place.path + route, content=content, headers=place.headers).raise_for_status()


def _activity(content):
    event = {"type": "activity.logged", "data": {"kind": "tool_result", "content": content}, "summary": "A result."}
    return json.dumps({"events": [event]}).encode()


def _resource_of_5000(agent):
    agent.resource("ann").post("/document/notes", text="Likes tea.")
    _at_once(8, lambda n: [agent.thread().turn(*conversation(2), resource="ann") for _ in range(625)])
    while agent.post("/search", query="tea", resource="ann")["pending"]:
        pass


def erase_a_note(agent):
    """Erase a note of a resource with 5,000 threads"""
    _resource_of_5000(agent)
    return [partial(agent.post, "/erasures", resource="ann", seqs=[1])]


def erase_a_resource(agent):
    """Erase a resource with 5,000 threads"""
    _resource_of_5000(agent)
    return [partial(agent.post, "/erasures", resource="ann")]


def _impatient(agent, seq):
    thread = agent.thread()
    for _ in range(50):
        thread.say(*conversation(1_000))
    thread.context(8_000)
    settle(thread)

    def ask_until_answered(_):
        for _ in range(120):
            with suppress(httpx.TimeoutException):
                url, body = f"{thread.path}/contexts", {"max_tokens": 8_000}
                return thread.http.post(url, json=body, headers=thread.headers, timeout=1).raise_for_status()
        raise AssertionError("the fold made no progress")

    return [
        partial(agent.post, "/erasures", thread=thread.name, seqs=[seq]),
        partial(_at_once, 10, ask_until_answered),
    ]


def erase_the_newest(agent):
    """Erase the newest of 50,000 messages; ten callers ask for a context, and give up after 1 s"""
    return _impatient(agent, 50_000)


def erase_the_oldest(agent):
    """The same with the oldest, after which all is folded again"""
    return _impatient(agent, 1)


def stalled_uploads(agent):
    """16 uploads that declare 31 MiB, and stall"""

    def stall():
        with ExitStack() as sockets:
            for _ in range(16):
                sockets.enter_context(uploads.begin(agent.thread(), "/messages", 31 * 2**20, b'{"messages": ['))
            time.sleep(LEAST_SECONDS)

    return [stall]


def _six(agent, route, body, *, chunked):
    def send(_):
        chunks = (body[at : at + 2**16] for at in range(0, len(body), 2**16))
        _post(agent.thread(), route, chunks if chunked else body)

    return [partial(_at_once, 6, send)]


def _prose():
    text = " ".join(message["content"] for message in conversation(100_000))
    return json.dumps({"messages": [user(text[: 29 * MB])]}, ensure_ascii=False).encode()


def six_bodies(agent):
    """Six messages of 30 MB at once"""
    return _six(agent, "/messages", _prose(), chunked=False)


def six_chunked_bodies(agent):
    """The same, chunked"""
    return _six(agent, "/messages", _prose(), chunked=True)


def _rows(megabytes):
    row = {"sku": "A-1042", "quantity": 3, "price": 19.5, "depot": "Leeds"}
    return _activity([{"id": n, **row} for n in range(megabytes * MB // 81)])


def json_rows(agent):
    """26 MB of JSON rows in an activity"""
    return [partial(_post, agent.thread(), "/events", _rows(26))]


def six_of_json_rows(agent):
    """Six activities with 30 MB of JSON rows at once, chunked"""
    return _six(agent, "/events", _rows(30), chunked=True)


def many_notes(agent):
    """A context after erasing one of 3,000 notes"""
    thread = agent.thread()
    for message in conversation(3_000):
        thread.post("/document/notes", text=message["content"][:80])
    settle(thread)
    return [partial(agent.post, "/erasures", thread=thread.name, seqs=[1]), partial(thread.context, 8_000)]


def passwords(agent):
    """252 kB of `password=`"""
    return [partial(agent.thread().say, user("password=" * 28_000))]


CASES = [
    erase_a_note,
    erase_a_resource,
    erase_the_newest,
    erase_the_oldest,
    stalled_uploads,
    six_bodies,
    six_chunked_bodies,
    json_rows,
    six_of_json_rows,
    many_notes,
    passwords,
]


def _repeat(steps):
    """The seconds that the first round took."""
    began, first = time.monotonic(), None
    while first is None or time.monotonic() - began < LEAST_SECONDS:
        for step in steps:
            step()
        first = first or time.monotonic() - began
    return first


def _p99(turns):
    return statistics.quantiles([turn.ms for turn in turns], n=100, method="inclusive")[-1]


def run(case, rig):
    key = threadkeep("keys", "create", "--tenant", "heavy", **rig.database.settings).stdout.strip()
    with httpx.Client(base_url=rig.server.url, timeout=600, trust_env=False) as http, ThreadPoolExecutor(1) as pool:
        steps = case(Agent(http, "heavy", key))
        thread, turns = rig.thread(1_000), []

        def turn():
            body, began = {"messages": conversation(2)[::-1], "max_tokens": 8_000}, time.perf_counter()
            response = thread.send("POST", "/turns", body)
            turns.append(
                Turn((time.perf_counter() - began) * 1000, response.is_error, bool(response.json().get("reset")))
            )

        for _ in range(QUIET_TURNS):
            turn()
        heavy = pool.submit(_repeat, steps)
        while not heavy.done():
            turn()
    quiet, loaded = turns[30:QUIET_TURNS], turns[QUIET_TURNS:]
    median = statistics.median(turn.ms for turn in quiet)
    ratios = [_p99(some) / median for some in (quiet, loaded, [turn for turn in loaded if not turn.reset])]
    status = Path(f"/proc/{rig.server.process.pid}/status").read_text()
    peak = int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 / MB
    figures = [heavy.result(), median, *ratios]
    totals = [max(turn.ms for turn in loaded), sum(turn.failed for turn in turns), peak]
    print(case.__doc__, *(f"{n:.1f}" for n in figures), *(f"{n:.0f}" for n in totals), sep=" | ", flush=True)


if __name__ == "__main__":
    by_name = {case.__name__: case for case in CASES}
    if unknown := set(sys.argv[1:]) - by_name.keys():
        sys.exit(f"There is no case {', '.join(sorted(unknown))}. The cases are {', '.join(by_name)}.")
    print("The p99 of the turns is given as a multiple of their quiet median.")
    print("Heavy work | Seconds | Median, ms | Quiet p99 | p99 | p99 without resets | Longest, ms | Errors | Peak MB")
    for name in sys.argv[1:] or by_name:
        with Rig.started() as rig:
            run(by_name[name], rig)
