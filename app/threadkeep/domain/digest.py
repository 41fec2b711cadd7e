"""What rules can keep of a history: the user's own words, the latest progress, and the ids and paths in use.

A context uses it for messages that left the window. The rule-based compactor uses it for its summary.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import islice
from operator import itemgetter
from typing import Any

from threadkeep.domain import formats, jsontext, quoting, tokens
from threadkeep.domain.events import PROTECTED, Event
from threadkeep.domain.folds import Fold
from threadkeep.domain.formats import content
from threadkeep.domain.texts import text_of
from threadkeep.domain.usage import HISTORY

_WORD = re.compile(r"(?<![\w./@~-])[A-Za-z0-9_./~][A-Za-z0-9_./@~-]{3,200}+(?![A-Za-z0-9_./@~-])", re.ASCII)
_NAME_LIKE = re.compile(r"[\d_/]|\w\w\.\w|[a-z][A-Z]")
_ESCAPE = re.compile(r"\\[nrt]")

_SAYING_CHARACTERS = 600
_FIRST_SAYINGS, _LAST_SAYINGS, _LAST_PROGRESS = 15, 60, 8
_NAMES, _NAMES_PER_TEXT, _SCANNED_CHARACTERS = 1_000, 150, 12_000
_LONG_ARGUMENT = 400


class Use(IntEnum):
    """How a name came up. An agent most often needs again what it has itself acted on."""

    SEEN = 0
    SAID = 1
    USED = 2


@dataclass
class Digest(Fold):
    facets = HISTORY

    sayings: list[tuple[int, str]] = field(default_factory=list)
    progress: list[tuple[int, str]] = field(default_factory=list)
    names: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Each id or path with its strongest `Use` and its last seq, least recent first."""

    def apply(self, event: Event) -> None:
        if event.erased:
            return
        if event.type == "message.added" and not formats.is_system(event.data["message"]):
            self._take_message(event.seq, event.data["message"], quote=event.importance < PROTECTED)
        elif event.type == "activity.logged":
            self._note(text_of(event), Use.SEEN, event.seq)
            if 0 < event.importance < PROTECTED:
                self._keep(self.progress, event.seq, event.summary or "", 0, _LAST_PROGRESS)
        if len(self.names) > _NAMES * 3 // 2:
            kept = {name for name, _ in islice(self._ranked(0), _NAMES)}
            self.names = {name: mention for name, mention in self.names.items() if name in kept}

    def _take_message(self, seq: int, message: formats.Message, *, quote: bool) -> None:
        """A protected message is not quoted, since it stands beside the digest."""
        is_plain = "type" not in message and formats.is_plain(message)
        if not is_plain and formats.is_tool_result(message):
            self._note("\n".join(content.readable(message)), Use.SEEN, seq)
        if message.get("role") not in ("tool", "function") and (said := content.prose(message)):
            self._note(said, Use.SAID, seq)
            if quote and message.get("role") == "user":
                self._keep(self.sayings, seq, said, _FIRST_SAYINGS, _LAST_SAYINGS)
            elif quote and message.get("role") == "assistant":
                self._keep(self.progress, seq, said, 0, _LAST_PROGRESS)
        for call in () if is_plain else formats.calls_in(message):
            for text in _argument_texts(call.arguments):
                self._note(text, Use.USED if len(text) <= _LONG_ARGUMENT else Use.SEEN, seq)

    @staticmethod
    def _keep(lines: list[tuple[int, str]], seq: int, text: str, first: int, last: int) -> None:
        line = " ".join(quoting.shortened(text, _SAYING_CHARACTERS).split())
        if line and line not in map(itemgetter(1), lines):
            lines.append((seq, line))
            del lines[first:-last]

    def _note(self, text: str, use: Use, seq: int) -> None:
        for name in islice(dict.fromkeys(names_in(quoting.shortened(text, _SCANNED_CHARACTERS))), _NAMES_PER_TEXT):
            before, _ = self.names.pop(name, (use, seq))
            self.names[name] = (max(before, use), seq)

    def _ranked(self, after: int) -> list[tuple[str, int]]:
        """Most likely to be needed first. Age counts in names since, and weighs less the stronger the use."""
        recent = [(name, mention) for name, mention in reversed(self.names.items()) if mention[1] > after]
        ages = {name: (age + 20) / 6 ** mention[0] for age, (name, mention) in enumerate(recent)}
        return [(name, mention[1]) for name, mention in sorted(recent, key=lambda entry: ages[entry[0]])]

    def render(
        self, allowance: int, *, after: int = 0, task: int | None = None, comma: str = ""
    ) -> tuple[str, list[int]]:
        """Text of at most about `allowance` tokens on the events past `after`, and the seqs that it draws on."""
        sayings = [(seq, line) for seq, line in self.sayings if seq > after and seq != task]
        progress = [(seq, line) for seq, line in self.progress if seq > after]
        names = [(seq, name) for name, seq in self._ranked(after)]
        allowance -= 24  # The three labels.
        reserved = 0
        for _, name in names:
            if (reserved := reserved + tokens.count(name) + 1) >= allowance * 3 // 5:
                break
        reserved = min(reserved, allowance * 3 // 5)
        said, spent = _sayings_within(_from_both_ends(sayings), (allowance - reserved) * 4 // 5)
        done, more = _sayings_within(progress[::-1], min(allowance - reserved - spent, allowance // 5))
        named, _ = _within(_without_contained(names[: max(allowance, 0)], said), allowance - spent - more)
        sections = {
            "The user said:": "".join(f"\n> {line}" for _, line in sorted(said)),
            "Latest progress:": "".join(f"\n> {line}" for _, line in sorted(done)),
            "Ids and paths in use:": comma.join(f" {name}" for _, name in named),
        }
        text = "\n".join(label + body for label, body in sections.items() if body)
        return text, sorted({seq for seq, _ in (*said, *done, *named)})

    def texts(self) -> list[str]:
        return [*(line for _, line in (*self.sayings, *self.progress)), ", ".join(self.names)]


def names_in(text: str) -> Iterable[str]:
    """Words that look like ids, paths or names from code. Plain numbers need four digits."""
    # Most words are plain, and passing over them here is several times faster than in the pattern.
    unusual = [word for word in text.split() if not (word.isalpha() and word.islower())]
    for word in _WORD.findall(_ESCAPE.sub(" ", " ".join(unusual))):
        word = word.rstrip("./@~-")
        if len(word) >= 4 and _NAME_LIKE.search(word):
            yield word


def _argument_texts(arguments: Any) -> Iterable[str]:
    parsed = jsontext.embedded(arguments) if isinstance(arguments, str) else None
    return content.strings(arguments if parsed is None else parsed)


def _from_both_ends(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Two of the newest for each of the oldest: people state their terms early, and their wishes last."""
    last = len(lines) - 1
    return [lines[index] for index in sorted(range(len(lines)), key=lambda index: min(last - index, 2 * index + 1))]


def _sayings_within(lines: list[tuple[int, str]], allowance: int) -> tuple[list[tuple[int, str]], int]:
    """More sayings in part are worth more than a few in full."""
    characters = max(160, allowance * 4 // max(len(lines), 1))
    return _within([(seq, quoting.shortened(line, characters)) for seq, line in lines], allowance)


def _within(lines: list[tuple[int, str]], allowance: int) -> tuple[list[tuple[int, str]], int]:
    chosen, spent = [], 0
    for seq, line in lines:
        if spent >= allowance:
            break
        cost = tokens.count(f" {line}") + 2 * (" " in line)
        if spent + cost <= allowance:
            chosen.append((seq, line))
            spent += cost
    return chosen, spent


def _without_contained(names: list[tuple[int, str]], shown: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Leaves out a name that a saying already shows, or that is the end of a longer path before it."""
    taken = {name for _, line in shown for name in names_in(line)}
    fresh = []
    for seq, name in names:
        if name not in taken:
            fresh.append((seq, name))
            taken.update(name[index + 1 :] for index, character in enumerate(name) if character == "/")
    return fresh
