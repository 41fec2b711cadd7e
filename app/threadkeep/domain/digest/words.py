"""The person's own words, in order, and which of their messages is the current request."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from threadkeep.domain import quoting, tokens
from threadkeep.domain.digest import calls, wording
from threadkeep.domain.digest.wording import Weight
from threadkeep.domain.events import PROTECTED, Event
from threadkeep.domain.formats.neutral import NeutralMessage, Role
from threadkeep.domain.own_words import is_output, own_words

_SAYINGS, _CHARACTERS = 600, 80_000
"""What is kept once there is half as much again."""
_LONGEST = 24_000
_BRIEF = 320
_NEWEST = 3
_LABEL_TOKENS = 19
_SHELL_PROMPT = re.compile(r"\n\S{0,60}[$#] ?\Z")


@dataclass(frozen=True, slots=True)
class Saying:
    seq: int
    speaker: str
    day: str
    weight: Weight
    text: str
    first: bool = False
    """Whether it is the thread's first request."""


@dataclass
class Words:
    sayings: list[Saying] = field(default_factory=list)
    characters: int = 0
    request: int = 0
    """The seq of the current request. Words after it add to it, and do not replace it."""
    request_length: int = 0
    question: str = ""
    """The end of the agent's last reply, if that asks something."""
    answers: str = ""
    """The question that a short request answers, without which it would say little."""
    replied: bool = False
    """Whether the agent has replied to it, and done nothing since."""
    answered: bool = True
    """Whether the agent's last message ended its turn."""
    after_command: bool = False
    """Whether its last reply held a command in a code block, and no output has come."""
    runs_commands: bool = False
    """Whether the harness has answered such a block with output."""

    def copy(self) -> "Words":
        return replace(self, sayings=self.sayings.copy())

    def take(self, event: Event, message: NeutralMessage) -> bool:
        """Notes a message. Returns whether its text is output that came in the user's role."""
        if message.role is Role.ASSISTANT:
            text, made = message.text, message.calls
            self.after_command = not made and bool(calls.command_in(text))
            if made or text.strip():
                self.replied = self.answered = not (
                    calls.goes_on(message) or (self.after_command and self.runs_commands)
                )
                self.question = _question_in(text) if self.answered and event.importance < PROTECTED else ""
        elif message.role is Role.USER:
            words = own_words(message)
            if words and not (self.after_command and _is_bare_output(words)):
                self._keep(event, message.speaker, words)
            elif words or is_output(message.text):
                if self.after_command and not self.runs_commands:
                    self.runs_commands, self.replied = True, False
                self.answered = self.after_command = False
                return True
        return False

    def _keep(self, event: Event, speaker: str, words: str) -> None:
        first = not self.request or (len(self.sayings) == 1 and not self.sayings[0].weight)
        text = wording.condensed(words, _LONGEST)
        weight = max(wording.weight(wording.without_pasted(text)), Weight.REMARK if "\n" in text else 0)
        # Words that interrupt the work replace its request only if they could stand for one.
        is_aside = len(words) <= _BRIEF and (_opens_as_rule(words) or len(words) < self.request_length // 3)
        if first or (weight is not Weight.ACKNOWLEDGEMENT and (self.answered or not is_aside)):
            self.request, self.request_length, self.replied = event.seq, len(words), False
            self.answers = self.question if len(words) <= _BRIEF // 3 else ""
        self.answered = False
        if event.importance >= PROTECTED:
            return  # It stands beside the digest, as an item.
        self.sayings.append(Saying(event.seq, speaker[:80], event.local_date.isoformat(), Weight(weight), text, first))
        self.characters += len(text)
        if len(self.sayings) > _SAYINGS * 3 // 2 or self.characters > _CHARACTERS * 3 // 2:
            self._forget()

    def _forget(self) -> None:
        """Shortens the long sayings, but for the first and the newest, and keeps those that rank highest."""
        kept, self.characters = [], 0
        for place, saying in enumerate(_ranked(self.sayings)[:_SAYINGS]):
            if place > _NEWEST and len(saying.text) > 2 * _BRIEF:
                saying = replace(saying, text=wording.condensed(wording.without_pasted(saying.text), 2 * _BRIEF - 40))
            if self.characters + len(saying.text) <= _CHARACTERS:
                kept.append(saying)
                self.characters += len(saying.text)
        self.sayings = sorted(kept, key=lambda saying: saying.seq)


def _opens_as_rule(words: str) -> bool:
    """A rule further in may be a condition of a new request."""
    return wording.weight(" ".join(words.split()[:4])) is Weight.RULE


def _question_in(reply: str) -> str:
    end = reply[-_BRIEF:]
    if "?" not in end and "？" not in end:
        return ""
    return wording.one_line(end if end == reply else f"… {end.partition(' ')[2] or end}")


def _is_bare_output(text: str) -> bool:
    return bool(_SHELL_PROMPT.search(text[-80:])) or (
        text.count("\n") > 1 and not wording.without_pasted(text[:6_000]).strip("…\n")
    )


def _ranked(sayings: Sequence[Saying]) -> list[Saying]:
    """Most worth keeping first, and each text once. People state their terms early, and their wishes last."""
    newest_first: dict[tuple[str, str], Saying] = {}
    for saying in reversed(sayings):
        newest_first.setdefault((saying.speaker, saying.text), saying)
    distinct = [*newest_first.values()]

    def rank(age: int) -> tuple[int, int]:
        saying = distinct[age]
        if age == 0 or (saying.first and saying.weight):
            return -Weight.RULE - 1, age
        return -(Weight.RULE if saying.weight and age < _NEWEST else saying.weight), min(age, 2 * (len(distinct) - age))

    return [distinct[age] for age in sorted(range(len(distinct)), key=rank)]


def wanted(sayings: Sequence[Saying]) -> int:
    """About the tokens that show them all in full."""
    groups = sum(1 for _ in groupby(sayings, _label))
    return (
        sum(len(saying.text) * (3 if saying.text.isascii() else 9) // 10 + 3 for saying in sayings)
        + groups * _LABEL_TOKENS
    )


def within(sayings: Sequence[Saying], allowance: int) -> list[Saying]:
    """Those that fit, oldest first. Pasted output and acknowledgements give way first, and rules last."""
    ranked = _ranked(sayings)
    alternates = sum(1 for _ in groupby(sayings, _label)) > len({_label(saying) for saying in sayings})
    chosen: dict[int, tuple[Saying, int]] = {}
    labels: set[str] = set()
    left = allowance - _LABEL_TOKENS

    def offer(saying: Saying, text: str, most: int = allowance) -> None:
        """Shows the saying as this text, if that is more of it and fits."""
        nonlocal left
        shown, paid = chosen.get(saying.seq, (None, 0))
        if (shown and len(shown.text) >= len(text)) or len(text) > 12 * (left + paid):
            return
        saying = replace(saying, text=text)
        cost = tokens.count(_quoted(saying)) + 1
        heading = _LABEL_TOKENS if not shown and (alternates or _label(saying) not in labels) else 0
        if cost - paid + heading <= left and cost <= most:
            left -= cost - paid + heading
            chosen[saying.seq] = saying, cost
            labels.add(_label(saying))

    for saying in sayings[: -_NEWEST - 1 : -1]:
        if saying.weight and saying in ranked[: _NEWEST + 1]:
            offer(saying, saying.text, allowance // 4)
    prose: dict[int, str] = {}
    for saying in ranked:
        if left < _LABEL_TOKENS // 2:
            break
        if saying.weight or saying.seq == sayings[-1].seq:
            text = prose[saying.seq] = _prose(saying.text)
            offer(saying, wording.condensed(text, max(_BRIEF, allowance // 2 if saying.first else 0)))
    for saying in ranked:
        offer(saying, prose.get(saying.seq, "") or saying.text)
    for saying in ranked:
        offer(saying, saying.text)
    return [chosen[seq][0] for seq in sorted(chosen)]


def _prose(text: str) -> str:
    prose = wording.without_pasted(text) if len(text) > _BRIEF else text
    return prose if prose.strip("…\n") else quoting.shortened(text, _BRIEF)


def render(sayings: Sequence[Saying], request: int) -> str:
    """Each under its speaker and date. `request` is the seq of the current request."""
    runs = groupby(sayings, lambda s: f"{_label(s)}, {'since' if s.seq > request else 'before'} the current request:")
    return "\n".join(line for heading, run in runs for line in (heading, *map(_quoted, run)))


def label(speaker: str, day: str) -> str:
    return f"{quoting.name(speaker[:80]) if speaker else 'The user'} said on {day}"


def _label(saying: Saying) -> str:
    return label(saying.speaker, saying.day)


def _quoted(saying: Saying) -> str:
    return f"> {wording.one_line(saying.text)}"
