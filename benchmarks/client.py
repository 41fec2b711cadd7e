"""What the Python client adds to a call: `uv run --with-editable clients/python python -m benchmarks.client [rounds]`.

Bare httpx keeps its connection and parses the answer. It sends no idempotency key, so the service's work on the
client's keys counts against the client.
"""

import asyncio
import sys
from contextlib import closing
from functools import partial

import httpx
from threadkeep_client import AsyncThreadkeep, Threadkeep

from benchmarks.timing import medians, service

WARM_UP_ROUNDS = 5
HISTORY = [
    {"role": role, "content": f"Parcel {number} has left the depot in Leeds. " * 5}
    for number in range(50)
    for role in ("user", "assistant")
]
QUESTION = {"role": "user", "content": "Where is parcel 7?"}


def calls(memory, http):
    """Each call, by the client and by httpx. Reads come first, so that no indexing runs beside them."""
    thread, path = memory.thread("client"), "/threads/bare"
    search = {"query": "parcel 7", "thread": "bare"}
    return {
        "the last message": (partial(thread.messages, last=1), partial(http.get, f"{path}/messages?last=1")),
        "100 messages": (thread.messages, partial(http.get, f"{path}/messages?limit=1000")),
        "search": (partial(thread.search, "parcel 7"), partial(http.post, "/search", json=search)),
        "context": (partial(thread.context, 8000), partial(http.post, f"{path}/contexts", json={"max_tokens": 8000})),
        "add": (partial(thread.add, QUESTION), partial(http.post, f"{path}/messages", json={"messages": [QUESTION]})),
    }


def compare(mode, memory, http, finish, rounds):
    """Prints a row for each call, and returns the highest ratio. `finish` waits for a call's result."""
    for name in ("client", "bare"):
        finish(partial(memory.thread(name).add, *HISTORY))
    ratios = []
    for name, (client, bare) in calls(memory, http).items():
        works = {"client": partial(finish, client), "bare": lambda bare=bare: finish(bare).raise_for_status().json()}
        medians(WARM_UP_ROUNDS, **works)
        taken = medians(rounds, **works)
        ratios.append(taken["client"] / taken["bare"])
        print(f"| {name}, {mode} | {taken['bare']:.2f} | {taken['client']:.2f} | {ratios[-1]:.2f} |")
    return max(ratios)


def blocking(url, rounds):
    with Threadkeep("sync", url, api_key="") as memory, httpx.Client(base_url=f"{url}/v1/agents/sync") as http:
        return compare("sync", memory, http, lambda call: call(), rounds)


def awaiting(url, rounds):
    memory, http = AsyncThreadkeep("async", url, api_key=""), httpx.AsyncClient(base_url=f"{url}/v1/agents/async")
    with closing(asyncio.new_event_loop()) as loop:
        try:
            return compare("async", memory, http, lambda call: loop.run_until_complete(call()), rounds)
        finally:
            loop.run_until_complete(memory.close())
            loop.run_until_complete(http.aclose())


def main(rounds=300):
    with service() as server:
        print("| Call | httpx, ms | Client, ms | Ratio |\n|---|---:|---:|---:|")
        highest = max(blocking(server.url, rounds), awaiting(server.url, rounds))
    print(f"\nThe highest ratio is {highest:.2f}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
