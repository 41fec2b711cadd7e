"""Threadkeep's contexts beside a sliding window and LangChain's `trim_messages`, on recorded agent runs.

    uv run --group peers python -m benchmarks.contexts

Each run is replayed, and each method gives a context wherever the agent called its model. Threadkeep takes turns with
the default settings, so with recall and without compaction. All methods are judged by the tokens of their text. No
model is called and nothing is timed. It exits with 1 if one of Threadkeep's contexts is invalid, over budget or stale.

docs/performance.md defines the measures of the replay. Those of the long runs, which have rules planted in them, are:

- Rules: those that the run's last context holds word for word.
- Request whole: contexts that hold all of the recorded person's newest message, where that is under 1,000 tokens.
- Changed files: of the files that an editing tool, `sed -i` or `cat >` wrote to, those whose name is there.
- Budget used: the new window's share of its budget, for the runs that are longer than that.
"""

import argparse
import re
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise, takewhile

import httpx

from benchmarks.planted_runs import PlantedRun, planted, says
from benchmarks.recordings import Message, Run, runs, strings
from tests.support.servers import Server

try:
    from langchain_core import messages as langchain
except ImportError:
    sys.exit("This needs LangChain: uv run --group peers python -m benchmarks.contexts")

EVERY_RUN = ("chat_*", "responses_*", "anthropic_*")
SUITES = [
    ("Tool-calling runs", ("chat_tau_*", "chat_swe*", "chat_openhands_*"), 4_000),
    ("One long Claude session", ("anthropic_pi_large_session",), 16_000),
    ("All runs", EVERY_RUN, 8_000),
    ("All runs", EVERY_RUN, 32_000),
]
COLUMNS = ("Method", "Invalid", "Over", "Stale", "Task kept", "Cacheable", "Supported", "Budget used")
LONG_RUNS = ("anthropic_pi_large_session", "chat_miniswe_*", "chat_swe*")
LONG_RUN_BUDGETS, RESUME_BUDGET, LONGEST_REQUEST = (8_000, 32_000), 16_000, 1_000

_WORD = re.compile(r"[^\W_][\w./-]{3,}[^\W_]", re.ASCII)
_LONGEST_ARGUMENT = 300
"""Longer arguments are file bodies, which the model writes rather than recalls."""

Context = list[Message]
Method = Callable[[Run, int], Iterator[Context]]
"""Gives a context within the budget before each of the run's replies."""


def threadkeep(http: httpx.Client, run: Run, budget: int, recall: bool = True) -> Iterator[Context]:
    thread = f"/v1/agents/benchmark/threads/{uuid.uuid4()}"
    for start, end in pairwise([0, *run.replies]):
        messages = [message.raw for message in run.messages[start:end]]
        turn = {"messages": messages, "messages_format": run.format, "max_tokens": budget, "recall": recall}
        context = http.post(f"{thread}/turns", json=turn).raise_for_status().json()
        system = [{"role": "system", "content": context["system"]}] if context["system"] else []
        yield [Message(raw) for raw in system + context["messages"]]


def sliding_window(run: Run, budget: int) -> Iterator[Context]:
    """The system message, and as many of the newest messages as fit."""
    system = [message for message in run.messages[:1] if message.role == "system"]
    for end in run.replies:
        start, left = end, budget - size(system)
        while start > len(system) and (left := left - run.messages[start - 1].tokens) >= 0:
            start -= 1
        yield system + run.messages[start:end]


def trim_messages(run: Run, budget: int) -> Iterator[Context]:
    """LangChain chooses among stand-ins, so that all methods count alike and are judged on the recorded messages."""
    history = [_stand_in(message, str(index)) for index, message in enumerate(run.messages)]

    def recorded(chosen: list[langchain.BaseMessage]) -> Context:
        return [run.messages[int(message.id)] for message in chosen]

    for end in run.replies:
        yield recorded(
            langchain.trim_messages(
                history[:end],
                max_tokens=budget,
                token_counter=lambda chosen: size(recorded(chosen)),
                strategy="last",
                start_on="human",
                include_system=True,
            )
        )


def _stand_in(message: Message, id: str) -> langchain.BaseMessage:
    if message.by_model:
        return langchain.AIMessage("", id=id)
    if message.role in ("system", "developer"):
        return langchain.SystemMessage("", id=id)
    if message.role == "user" and not message.answers:
        return langchain.HumanMessage("", id=id)
    return langchain.ToolMessage("", id=id, tool_call_id=id)


def size(messages: Context) -> int:
    return sum(message.tokens for message in messages)


def text_of(messages: Context) -> str:
    return "\n".join(text for message in messages for text in message.texts)


def is_valid(context: Context, format: str) -> bool:
    """By the providers' documented rules. A context of system text alone passes, and counts as stale."""
    if not context or not _is_paired(context, format):
        return False
    if format == "anthropic":
        turns = [message for message in context if message.role != "system"]
        return all(first.role == "user" for first in turns[:1]) and all(map(_suits_anthropic, turns))
    followed = all(after.by_model for message, after in pairwise(context) if message.type == "reasoning")
    return followed and context[-1].type != "reasoning" and all(m.raw.get("tool_calls") != [] for m in context)


def _is_paired(context: Context, format: str) -> bool:
    unanswered: set[str] = set()
    for message in context:
        if not unanswered.issuperset(message.answers):
            return False
        unanswered.difference_update(message.answers)
        may_wait = format == "openai-responses" or (format == "openai-chat" and message.answers)
        if unanswered and not may_wait:
            return False
        unanswered.update(call.id for call in message.calls)
    return not unanswered


def _suits_anthropic(message: Message) -> bool:
    results_lead = all(part.get("type") == "tool_result" for part in message.parts[: len(message.answers)])
    no_blanks = all(part["text"].strip() for part in message.parts if part.get("type") == "text")
    return bool(message.raw.get("content")) and results_lead and no_blanks


def landmark(message: Message) -> str:
    """A piece from near the message's start, by which it is known even when quoted or cut."""
    lines = max(message.texts, key=len, default="")[:160].splitlines()
    return max((line.strip() for line in lines), key=len, default="")[:40]


def names_used(reply: Message) -> set[str]:
    arguments = [text for call in reply.calls for text in strings(call.arguments) if len(text) <= _LONGEST_ARGUMENT]
    return {word for word in _WORD.findall(" ".join(arguments)) if not word.replace("-", "").isalpha()}


@dataclass
class Share:
    part: int = 0
    whole: int = 0

    def add(self, part: int, whole: int = 1) -> None:
        self.part += part
        self.whole += whole

    def __str__(self) -> str:
        return f"{self.part / self.whole:.1%}" if self.whole else "n/a"


class Score:
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.invalid = self.over = self.stale = 0
        self.task_kept, self.cacheable, self.supported, self.used = Share(), Share(), Share(), Share()

    def add(self, run: Run, contexts: Iterator[Context]) -> None:
        asked = (message for message in run.messages if message.role == "user")
        task = landmark(next(message for message in asked if not text_of([message]).startswith("/")))
        previous: Context = []
        for (start, end), context in zip(pairwise([0, *run.replies]), contexts, strict=True):
            history, text = run.messages[:end], text_of(context)
            self.invalid += not is_valid(context, run.format)
            self.over += size(context) > self.budget
            self.stale += not self._holds(history[-1], context, added=end - start)
            self.task_kept.add(task in text)
            # While the whole history fits, every method gives the same, so those steps would only dilute.
            if size(history) > self.budget:
                shared = takewhile(lambda pair: pair[0] == pair[1], zip(previous, context, strict=False))
                self.cacheable.add(size([message for message, _ in shared]), size(context))
                known = text_of(history)
                needed = [name for name in names_used(run.messages[end]) if name in known]
                self.supported.add(sum(name in text for name in needed), len(needed))
                self.used.add(size(context), self.budget)
            previous = context

    @staticmethod
    def _holds(newest: Message, context: Context, added: int) -> bool:
        """Looks only near the end, since tools repeat themselves. System text may have moved to the front."""
        places = context if newest.role == "system" else context[-added - 2 :]
        answered = {call_id for message in places for call_id in message.answers}
        return landmark(newest) in text_of(places) and answered.issuperset(newest.answers)

    @property
    def cells(self) -> tuple[object, ...]:
        return self.invalid, self.over, self.stale, self.task_kept, self.cacheable, self.supported, self.used


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def measure(name: str, method: Method, recorded: list[Run], budget: int) -> Score:
    score = Score(budget)
    for run in recorded:
        score.add(run, method(run, budget))
    print_row(name, *score.cells)
    return score


def rules_and_requests_held(method: Method, recorded: list[PlantedRun], budget: int) -> tuple[Share, Share]:
    """The rules in each run's last context, and the contexts that hold the current request whole."""
    rules, requests = Share(), Share()
    for run in recorded:
        for end, context in zip(run.replies, method(run, budget), strict=True):
            request = run.request_before(end)
            if Message({"content": request}).tokens < LONGEST_REQUEST:
                requests.add(says(text_of(context), request))
        rules.add(sum(says(text_of(context), rule) for rule in run.rules), len(run.rules))
    return rules, requests


def resume(http: httpx.Client, run: Run, budget: int) -> Iterator[Context]:
    """The packet at the end of the run, after a compaction by the rules."""
    thread = f"/v1/agents/benchmark/threads/{uuid.uuid4()}"
    messages = [message.raw for message in run.messages[: run.replies[-1]]]
    http.post(f"{thread}/messages", json={"messages": messages, "format": run.format}).raise_for_status()
    http.post(f"{thread}/compactions", json={}).raise_for_status()
    packet = http.post(f"{thread}/resumes", json={"max_tokens": budget}).raise_for_status().json()
    yield [Message({"role": "user", "content": packet["content"]})]


def held_in_a_new_window(method: Method, recorded: list[PlantedRun]) -> tuple[Share, Share, Share]:
    """The rules and changed files in what a new window starts with, and the budget used where history exceeds it."""
    rules, files, used = Share(), Share(), Share()
    for run in recorded:
        *_, context = method(run, RESUME_BUDGET)
        text = text_of(context)
        rules.add(sum(says(text, rule) for rule in run.rules), len(run.rules))
        files.add(sum(name in text for name in run.changed_files), len(run.changed_files))
        if size(run.messages) > RESUME_BUDGET:
            used.add(size(context), RESUME_BUDGET)
    return rules, files, used


def long_runs(http: httpx.Client, seeds: int) -> None:
    recorded = [planted(run, seed) for run in runs(*LONG_RUNS) for seed in range(seeds)]
    peers: dict[str, Method] = {"Sliding window": sliding_window, "`trim_messages`": trim_messages}
    print(f"\nLong runs (runs: {len(recorded)}, rules: {sum(len(run.rules) for run in recorded)})\n")
    print_row("Method", *(f"{what} at {n:,}" for n in LONG_RUN_BUDGETS for what in ("Rules", "Request whole")))
    print_row("---", *["---:"] * 4)
    for name, method in {"Threadkeep": partial(threadkeep, http), **peers}.items():
        held = (rules_and_requests_held(method, recorded, budget) for budget in LONG_RUN_BUDGETS)
        print_row(name, *chain.from_iterable(held))
    print(f"\nA new window of {RESUME_BUDGET:,} tokens at the end of those runs\n")
    print_row("Method", "Rules", "Changed files", "Budget used")
    print_row("---", *["---:"] * 3)
    for name, method in {"Threadkeep's resume": partial(resume, http), **peers}.items():
        print_row(name, *held_in_a_new_window(method, recorded))


def main() -> int:
    parser = argparse.ArgumentParser(description="Replays recorded agent runs.")
    parser.add_argument("--only", choices=("replay", "long-runs"))
    parser.add_argument("--seeds", type=int, default=1, help="how many ways to plant rules in each long run")
    parser.add_argument("--no-recall", action="store_true", help="replay with `recall` off")
    options = parser.parse_args()
    suites = [(title, runs(*patterns), budget) for title, patterns, budget in SUITES if options.only != "long-runs"]
    faults = 0
    with tempfile.TemporaryDirectory() as folder, Server(data_dir=folder) as server:
        for title, recorded, budget in suites:
            contexts = sum(len(run.replies) for run in recorded)
            print(f"\n{title} at {budget:,} tokens (runs: {len(recorded)}, contexts: {contexts:,})\n")
            print_row(*COLUMNS)
            print_row("---", *["---:"] * (len(COLUMNS) - 1))
            method = partial(threadkeep, server.http, recall=not options.no_recall)
            ours = measure("Threadkeep", method, recorded, budget)
            measure("Sliding window", sliding_window, recorded, budget)
            measure("`trim_messages`", trim_messages, recorded, budget)
            faults += ours.invalid + ours.over + ours.stale
        if options.only != "replay":
            long_runs(server.http, options.seeds)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
