"""Recorded agent runs, replayed into each format.

    uv run python -m benchmarks.formats
    .ci/formats -m benchmarks.formats --vendors    also asks the vendors' own packages about converted contexts

The measures are those of `benchmarks.contexts`. It exits with 1 if a context is faulty.
"""

import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile

from benchmarks.recordings import Message, Run, runs, strings
from tests.support.api import Agent
from tests.support.providers import alternation_faults, faults
from tests.support.servers import Server

BUDGET = 8_000
FORMATS = ("openai-chat", "openai-responses", "anthropic", "gemini", "ai-sdk")
REQUESTS = {f"`{name}`": {"format": name} for name in FORMATS} | {
    "`openai-chat` with `alternate`": {"format": "openai-chat", "alternate": True}
}


class Sent(Message):
    """A message of any of the five formats."""

    @cached_property
    def texts(self) -> list[str]:
        tools = [part.get("functionCall") or part.get("functionResponse") or {} for part in self.raw.get("parts", [])]
        own_json = [[tool.get("args"), tool.get("response")] for tool in tools]
        outputs = [part.get("output") for part in self.parts if part.get("type") == "tool-result"]
        return [*Message(self.raw).texts, *strings(own_json), *strings(outputs, only=("value",))]


@dataclass
class Score:
    contexts: int = 0
    invalid: int = 0
    over: int = 0
    stale: int = 0
    cached: int = 0
    tokens: int = 0

    def add(self, run: Run, contexts: list[dict], alternate: bool) -> None:
        previous: list[Sent] = []
        for (start, end), context in zip(pairwise([0, *run.replies]), contexts, strict=True):
            messages = context["messages"]
            sent = [Sent(raw) for raw in [{"content": context["system"]}, *messages]]
            self.contexts += 1
            self.invalid += bool(faults(context["format"], messages) or (alternate and alternation_faults(messages)))
            self.over += max(size(sent), context["tokens"]) > BUDGET
            newest = run.messages[end - 1]
            places = sent if newest.role == "system" else sent[start - end - 3 :]
            opening = max(newest.texts, key=len, default="").strip().partition("\n")[0][:40]
            self.stale += opening not in "\n".join(text for message in places for text in message.texts)
            if size(run.messages[:end]) > BUDGET:
                shared = takewhile(lambda pair: pair[0] == pair[1], zip(previous, sent, strict=False))
                self.cached += size([message for message, _ in shared])
                self.tokens += size(sent)
            previous = sent


def size(messages: list[Message]) -> int:
    return sum(message.tokens for message in messages)


def replay(agent: Agent, run: Run, request: dict) -> list[dict]:
    thread = agent.thread()
    steps = ([message.raw for message in run.messages[start:end]] for start, end in pairwise([0, *run.replies]))
    return [thread.turn(*step, messages_format=run.format, max_tokens=BUDGET, **request) for step in steps]


def refused_by_vendor(request: dict, contexts: list[dict]) -> int:
    from tests.vendors.judges import JUDGES, by_mistral

    verdicts = list(filter(None, (by_mistral if request.get("alternate") else JUDGES[request["format"]])(contexts)))
    for verdict in dict.fromkeys(verdicts):
        print(verdict, file=sys.stderr)
    return len(verdicts)


def main() -> int:
    recorded, scores = runs("chat_*", "responses_*", "anthropic_*"), defaultdict(Score)
    with tempfile.TemporaryDirectory() as folder, Server(data_dir=folder) as server:
        for name, request in REQUESTS.items():
            for_vendor = []
            for run in recorded:
                contexts = replay(Agent(server.http, "benchmark"), run, request)
                is_own = request == {"format": run.format}
                for row in ["The run's own"] * is_own + [name]:
                    scores[row].add(run, contexts, "alternate" in request)
                for_vendor += [] if is_own else contexts
            if "--vendors" in sys.argv:
                scores[name].invalid += refused_by_vendor(request, for_vendor)
    print("| Format | Contexts | Invalid | Over | Stale | Cacheable |\n| --- | ---: | ---: | ---: | ---: | ---: |")
    for name, s in sorted(scores.items(), key=lambda row: row[0] in REQUESTS):
        print(f"| {name} | {s.contexts:,} | {s.invalid} | {s.over} | {s.stale} | {s.cached / s.tokens:.1%} |")
    return int(any(score.invalid or score.over or score.stale for score in scores.values()))


if __name__ == "__main__":
    sys.exit(main())
