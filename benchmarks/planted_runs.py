"""Recorded runs with untagged rules typed into them, and what a reader must learn of each. It uses no service code."""

import random
import re
from dataclasses import dataclass

from benchmarks.recordings import Message, Run, strings

RULES = (
    "never touch the migrations folder",
    "Quick thing: we indent with tabs in this repo.",
    "btw my manager reads the commit messages, so keep them polite",
    "Please run the linter before you tell me that something is finished.",
    "The vendor directory belongs to another team. Hands off.",
    "I'd rather have three small functions than one clever one.",
    "from here on, british spelling in comments and docs",
    "No new dependencies unless I have signed off on them.",
    "One more thing - timestamps are UTC everywhere, including the logs.",
    "Production credentials stay out of the tests, even fake-looking ones.",
    "Ask me first if a change would alter a public signature.",
    "we support Python 3.9, so match statements are out",
    "Bitte keine Emojis in der Ausgabe.",
    "Every bug fix gets a regression test, that's how we work here.",
    "force pushes got someone fired last year, just so you know",
    "Anything under legacy/ is frozen until the audit ends in March.",
    "Stick to the logger. print() calls get rejected in review.",
    "When you mention a file, give its full path.",
    "Our CI box has 2 GB of memory, so go easy on big fixtures.",
    "The changelog is written by Priya. Leave it to her.",
    "Lines stop at 100 columns.",
    "Don't rename things just because you dislike the name.",
    "Error messages are shown to customers and have to be full sentences.",
    "ok and remember that the staging database is read-only for us",
)
RULES_IN_A_RUN = 12

_EDITS = ("edit", "write", "create", "str_replace", "insert")
_WRITTEN_BY_SHELL = re.compile(
    r"^(?:cd \S+ && )?(?:sed -i .* |cat (?:<<\S+ )?>>? ?)([\w./-]+\.\w+)(?: <<.*)?$", re.MULTILINE
)


@dataclass(frozen=True)
class PlantedRun(Run):
    rules: tuple[str, ...]
    requests: dict[int, str]
    """What the recorded person asked, by the index of the message."""

    def request_before(self, end: int) -> str:
        return self.requests.get(max((index for index in self.requests if index < end), default=-1), "")

    @property
    def changed_files(self) -> set[str]:
        """The names of the files that an editing tool, `sed -i` or `cat >` wrote to."""
        failed = {
            part.get("tool_use_id") for message in self.messages for part in message.parts if part.get("is_error")
        }
        paths = []
        for message in (message for message in self.messages if message.by_model):
            commands = re.findall(r"```\w*\n(.*?)\n```", "\n".join(message.texts), re.DOTALL)[-1:] * (not message.calls)
            for call in (call for call in message.calls if call.id not in failed and isinstance(call.arguments, dict)):
                if call.name in _EDITS or call.arguments.get("command") in _EDITS:
                    paths += strings([call.arguments.get("path"), call.arguments.get("filename")])
                commands += strings(call.arguments.get("command"))
            paths += _WRITTEN_BY_SHELL.findall("\n".join(commands))
        return {path.rpartition("/")[2] for path in paths}


def planted(run: Run, seed: int) -> PlantedRun:
    """Each rule is a user message of its own, just before one of the model's replies."""
    chance = random.Random(f"{run.name} {seed}")
    places = chance.sample(run.replies[1:], min(RULES_IN_A_RUN, len(run.replies) - 1))
    rules = dict(zip(places, chance.sample(RULES, len(places)), strict=True))
    messages: list[Message] = []
    requests: dict[int, str] = {}
    for index, message in enumerate(run.messages):
        if index in rules:
            messages.append(Message({"role": "user", "content": rules[index]}))
        if request := _request_in(message):
            requests[len(messages)] = request
        messages.append(message)
    return PlantedRun(run.name, run.format, messages, tuple(rules.values()), requests)


def _request_in(message: Message) -> str:
    """In these runs, a user message is the person's unless it is a slash command or the harness's."""
    text = "\n".join(message.texts) if message.role == "user" and not message.answers else ""
    if text.startswith(("/", "<returncode>", "OBSERVATION:", "diff --git", "Please always", "The last command")):
        return ""
    return text.rpartition("</uploaded_files>")[2]


def says(text: str, words: str) -> bool:
    """Whether the text holds the words whole, however they are quoted or wrapped."""
    return _bare(words) in _bare(text)


def _bare(text: str) -> str:
    return "".join(text.replace(">", "").split())
