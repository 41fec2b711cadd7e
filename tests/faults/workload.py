"""Writers, erasers and followers that behave as the docs tell clients to, while their cluster is killed."""

import json
import random
import re
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count, cycle, islice

import httpx

from tests.faults.checker import Context, Entry, Erasure, History, Turn, Write, check
from tests.faults.proxy import Proxy
from tests.support.api import Agent, event, user
from tests.support.servers import eventually

APPENDS = ("ids", "key", "messages", "conditional")
"""How a writer makes its retries safe: event ids, a key, a key on `messages`, or a key with `expected_seq`."""
_TURNS = ("turn", "other-turn")
"""Two take turns on each thread, so that their turns overlap."""
_TEXT = re.compile(r"Writer [\w-]+ sends part \d+ of batch \d+\.")
_RESOURCE_THREADS = 3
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


def run(
    cluster,
    *,
    kills,
    writes_between=6,
    pause=0.05,
    drop_share=0.15,
    seed=0,
    strips_key=False,
    appends_only=False,
    on_kill=None,
):
    """Every kill, and the end, comes after `writes_between` more acknowledged writes. `pause` bounds the load."""
    styles = APPENDS if appends_only else APPENDS + _TURNS
    with (
        Proxy(cluster.ports, drop_share=drop_share, seed=seed, strips_key=strips_key) as proxy,
        httpx.Client(base_url=proxy.url, timeout=60, trust_env=False) as http,
        ThreadPoolExecutor(_THREADS * (len(styles) + _FOLLOWERS + 1) + 1) as pool,
    ):
        clients, agent, dice = _Clients(pause), Agent(http), random.Random(seed)
        threads = {agent.thread(): History() for _ in range(_THREADS)}
        writers = [
            pool.submit(clients.write, thread, history, style, random.Random(dice.random()))
            for thread, history in threads.items()
            for style in styles
        ]
        resources = History()
        if not appends_only:
            writers += [pool.submit(clients.erase, *pair, random.Random(dice.random())) for pair in threads.items()]
            writers.append(pool.submit(clients.erase_resources, agent, resources))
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
            while page := clients.read(thread, history.log, limit=1000, texts=history.remains):
                history.log += page
            clients.count("events in the log", len(history.log))
            clients.count("events by the worker", sum(entry.type.startswith("compaction.") for entry in history.log))
        for key, content in proxy.dropped:
            if turn := clients.turns.get(key):
                turn.contexts.append(_context(json.loads(content)))
        clients.count("repeated contexts compared", sum(len(turn.contexts[1:]) for turn in clients.turns.values()))
        clients.count("replies dropped after commit", len(proxy.dropped))
        return Outcome([*threads.values(), resources], clients.counts)


class _Clients:
    def __init__(self, pause):
        self.counts, self._pause, self._lock = Counter(), pause, threading.Lock()
        self.stop_writing, self.stop_following = threading.Event(), threading.Event()
        self.turns = {}
        """By Idempotency-Key."""
        self._requests = {}
        """By thread and texts: how to send a write again."""

    def count(self, name, more=1):
        with self._lock:
            self.counts[name] += more

    def write(self, thread, history, style, dice):
        sent = []
        for number in count():
            if self.stop_writing.wait(dice.uniform(0, 2 * self._pause)):
                return
            texts = tuple(_text(style, part, number) for part in range(dice.randint(1, 5)))
            route, body = _request(style, texts)
            if style == "conditional":
                body["expected_seq"] = self._settle(thread, "GET", "/events", limit=1).json()["seq"]
            key, began = None if style == "ids" else uuid.uuid4().hex, time.monotonic()
            if style in _TURNS:
                self.turns[key] = Turn(texts, began)
                history.turns.append(self.turns[key])
            self._requests[thread, texts] = route, body, key
            response = self._send(thread, texts)
            if response.status_code == 201:
                stored = response.json()["appended" if style in _TURNS else "events"]
                places = tuple((one["seq"], one["id"]) for one in stored)
                self.count("acknowledged as a repeat", "Idempotent-Replayed" in response.headers)
            elif style in _TURNS:
                places = ()
            else:
                assert (style, response.json()["code"]) == ("conditional", "seq_conflict"), response.text
                places = None
            self.count("writes refused by expected_seq" if places is None else "writes acknowledged")
            history.writes.append(Write(texts, began, time.monotonic(), places, body.get("expected_seq")))
            if style in _TURNS:
                self.count("turns")
                sent.append(texts)
                # A late repeat may come after a kill, a compaction or an erasure.
                if dice.random() < 0.3:
                    self._send(thread, dice.choice(sent[-4:]))

    def _send(self, thread, texts):
        route, body, key = self._requests[thread, texts]
        response = self._settle(thread, "POST", route, body, key=key)
        if turn := self.turns.get(key):
            if response.status_code == 201:
                turn.contexts.append(_context(response.json()))
            else:
                assert response.json()["code"] == "context_gone", response.text
                turn.gone_at = turn.gone_at or time.monotonic()
                self.count("repeats told context_gone")
        return response

    def erase(self, thread, history, dice):
        """Erases some messages of a recent write, and then sends that write again, which must not bring them back."""
        done = set()
        while not self.stop_writing.wait(dice.uniform(0, 20 * self._pause)):
            if not (recent := [write for write in history.writes[-20:] if write.places and write not in done]):
                continue
            write = dice.choice(recent)
            done.add(write)
            parts = dice.sample(range(len(write.texts)), dice.randint(1, len(write.texts)))
            texts, seqs = tuple(write.texts[n] for n in parts), tuple(write.places[n][0] for n in parts)
            history.erasures.append(Erasure(texts, *self._erase(thread.agent, thread=thread.name, seqs=seqs), seqs))
            self.count("erasures of messages")
            repeat = self._send(thread, write.texts)
            assert repeat.status_code in (201, 410), repeat.text

    def erase_resources(self, agent, history):
        """A resource is erased in several transactions, so a kill can fall between them."""
        for number in count():
            resource = agent.resource()
            threads = {_text("resource", part, number): agent.thread() for part in range(_RESOURCE_THREADS)}
            for text, thread in threads.items():
                body = {"messages": [user(text)], "resource": resource.name, "max_tokens": 1000}
                self._settle(thread, "POST", "/turns", body, key=uuid.uuid4().hex).raise_for_status()
            history.erasures.append(Erasure(tuple(threads), *self._erase(agent, resource=resource.name)))
            self.count("erasures of a resource")
            for thread in threads.values():
                self.read(thread, [], limit=100, texts=history.remains)
            if self.stop_writing.wait(10 * self._pause):
                return

    def _erase(self, agent, **target):
        """Returns when it began and ended."""
        began = time.monotonic()
        response = self._settle(agent, "POST", "/erasures", target, key=uuid.uuid4().hex)
        assert response.status_code == 201, response.text
        assert response.json()["erased_at"], response.text
        return began, time.monotonic()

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

    def read(self, thread, seen, limit, texts=None):
        """The page after `seen`. Each writer's text that is anywhere in it is added to `texts`."""
        response = self._settle(thread, "GET", "/events", after=seen[-1].seq if seen else 0, limit=limit)
        if texts is not None:
            texts.update(_TEXT.findall(response.text))
        return [
            Entry(item["seq"], item["id"], item["data"].get("message", {}).get("content"), item["type"], item["erased"])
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


def _text(style, part, number):
    return f"Writer {style} sends part {part} of batch {number}."


def _context(answer):
    return Context(answer["id"], tuple(message["content"] for message in answer["messages"]))


def _request(style, texts):
    if style in _TURNS:
        return "/turns", {"messages": [user(text) for text in texts], "max_tokens": 4000}
    if style == "messages":
        return "/messages", {"messages": [user(text) for text in texts]}
    events = [event("message.added", message=user(text)) for text in texts]
    return "/events", {"events": [one | {"id": uuid.uuid4().hex} for one in events] if style == "ids" else events}
