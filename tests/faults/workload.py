"""Writers and followers that behave as the docs tell clients to, while their cluster is killed around them."""

import random
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count, cycle, islice

import httpx

from tests.faults.checker import Entry, History, Write, check
from tests.faults.proxy import Proxy
from tests.support.api import Agent, event, user
from tests.support.servers import eventually

STYLES = ("ids", "key", "turn", "conditional")
"""How a writer makes its retries safe: event ids, a key, a key on `messages`, or a key with `expected_seq`."""
_THREADS = 2
_FOLLOWERS = 2
_PATIENCE_SECONDS = 120


@dataclass
class Outcome:
    histories: list[History]
    counts: Counter

    @property
    def anomalies(self):
        return [anomaly for history in self.histories for anomaly in check(history)]


def run(cluster, *, kills, writes_between=6, pause=0.05, drop_share=0.15, seed=0, strips_key=False, on_kill=None):
    """Every kill, and the end, comes after `writes_between` more acknowledged writes. `pause` bounds the load."""
    with (
        Proxy(cluster.ports, drop_share=drop_share, seed=seed, strips_key=strips_key) as proxy,
        httpx.Client(base_url=proxy.url, timeout=60, trust_env=False) as http,
        ThreadPoolExecutor(_THREADS * (len(STYLES) + _FOLLOWERS)) as pool,
    ):
        clients, agent, dice = _Clients(pause), Agent(http), random.Random(seed)
        threads = {agent.thread(): History() for _ in range(_THREADS)}
        writers = [
            pool.submit(clients.write, thread, history, style, random.Random(dice.random()))
            for thread, history in threads.items()
            for style in STYLES
        ]
        followers = [
            pool.submit(clients.follow, thread, history)
            for thread, history in threads.items()
            for _ in range(_FOLLOWERS)
        ]

        def await_progress():
            goal = clients.counts["writes acknowledged"] + writes_between
            eventually(
                lambda: clients.counts["writes acknowledged"] >= goal or any(w.done() and w.result() for w in writers),
                _PATIENCE_SECONDS,
            )

        try:
            for name, victim in islice(cycle(cluster.victims), kills):
                eventually(victim.is_up, _PATIENCE_SECONDS)
                await_progress()
                time.sleep(dice.uniform(0, 0.2))
                victim.kill()
                clients.count(f"kills of {name}")
                if on_kill:
                    on_kill()
            await_progress()
        finally:
            clients.stop_writing.set()
            for writer in writers:
                writer.exception()
            clients.stop_following.set()
        for client in writers + followers:
            client.result()
        for thread, history in threads.items():
            while page := clients.read(thread, history.log, limit=1000):
                history.log += page
            clients.count("events in the log", len(history.log))
            clients.count("events by the worker", sum(entry.text is None for entry in history.log))
        clients.count("replies dropped after commit", len(proxy.dropped))
        return Outcome(list(threads.values()), clients.counts)


class _Clients:
    def __init__(self, pause):
        self.counts, self._pause, self._lock = Counter(), pause, threading.Lock()
        self.stop_writing, self.stop_following = threading.Event(), threading.Event()

    def count(self, name, more=1):
        with self._lock:
            self.counts[name] += more

    def write(self, thread, history, style, dice):
        for number in count():
            if self.stop_writing.wait(dice.uniform(0, 2 * self._pause)):
                return
            texts = tuple(f"Writer {style} sends part {part} of batch {number}." for part in range(dice.randint(1, 5)))
            route, body = _request(style, texts)
            if style == "conditional":
                body["expected_seq"] = self._settle(thread, "GET", "/events", limit=1).json()["seq"]
            began = time.monotonic()
            response = self._settle(thread, "POST", route, body, key=None if style == "ids" else uuid.uuid4().hex)
            if response.status_code == 201:
                places = tuple((stored["seq"], stored["id"]) for stored in response.json()["events"])
                self.count("writes acknowledged")
                self.count("acknowledged as a repeat", "Idempotent-Replayed" in response.headers)
            else:
                assert (style, response.json()["code"]) == ("conditional", "seq_conflict"), response.text
                places = None
                self.count("writes refused by expected_seq")
            history.writes.append(Write(texts, began, time.monotonic(), places, body.get("expected_seq")))

    def follow(self, thread, history):
        seen = []
        history.follows.append(seen)
        while True:
            last_round = self.stop_following.wait(2 * self._pause)
            while page := self.read(thread, seen, limit=20):
                seen += page
                self.count("events read by followers", len(page))
                if len(page) < 20:
                    break
            if last_round:
                return

    def read(self, thread, seen, limit):
        response = self._settle(thread, "GET", "/events", after=seen[-1].seq if seen else 0, limit=limit)
        return [
            Entry(item["seq"], item["id"], item["data"].get("message", {}).get("content"))
            for item in response.raise_for_status().json()["items"]
        ]

    def _settle(self, thread, method, route, body=None, **options):
        """Sends the same request until its outcome is known."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                response = thread.send(method, route, body, **options)
            except httpx.TransportError:
                self.count("retries after no answer")
            else:
                if response.status_code < 500:
                    return response
                self.count(f"retries after a {response.status_code}")
            time.sleep(2 * self._pause)
        raise TimeoutError(f"{method} {route} was never answered")


def _request(style, texts):
    if style == "turn":
        return "/messages", {"messages": [user(text) for text in texts]}
    events = [event("message.added", message=user(text)) for text in texts]
    return "/events", {"events": [one | {"id": uuid.uuid4().hex} for one in events] if style == "ids" else events}
