"""Builds a context from nothing. It fills about half of the budget, so that many can extend it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from threadkeep.domain import formats
from threadkeep.domain.context import excerpts, notes, order, system, units
from threadkeep.domain.context.addition import Addition, Inclusion, Part
from threadkeep.domain.context.inputs import History
from threadkeep.domain.context.memory import Memory
from threadkeep.domain.context.notes import Note
from threadkeep.domain.context.settings import REPLY_PRIMING, ContextSettings, scaled
from threadkeep.domain.context.units import Grouping, Unit, is_tool_text
from threadkeep.domain.digest import Digest
from threadkeep.domain.errors import Code, Refusal
from threadkeep.domain.ranges import SeqSet

MEMORY_TITLE = "# Memory\nStored data from earlier work. Lines that start with > quote stored text."

UNITS_IN_A_WINDOW = 5
"""Once a thread has outgrown its budget, a tool exchange gets no more than this share of it."""

_UNLIMITED = 10**15
_LONGEST_DIGEST = 3_000
_STABLE = (Part.MEMORIES, Part.DOCUMENT, Part.CELLS, Part.STATE, Part.PROTECTED)
"""Parts that a reset tends to leave as they were. A message of their own lets a provider's cache keep them."""


class TooSmall(Exception):
    def __init__(self, smallest: Addition) -> None:
        self.smallest = smallest

    def refusal(self, max_tokens: int, token_scale: float = 1) -> Refusal:
        needed = scaled(self.smallest.tokens, token_scale)
        shares: dict[str, int] = {}
        for entry in self.smallest.included:
            shares[entry.part] = shares.get(entry.part, 0) + entry.tokens
        parts = ", ".join(f"{part} {tokens}" for part, tokens in shares.items())
        detail = (
            f"What may never be left out takes {needed} tokens ({parts}), and max_tokens is {max_tokens}. "
            "Raise it, resolve instructions and constraints that no longer hold, or unpin cells."
        )
        required = self.smallest.included
        return Refusal(Code.BUDGET_TOO_SMALL, detail, field="max_tokens", needed=needed, required=required)


@dataclass(frozen=True)
class _Layout:
    start: int
    """The seq at which the window begins."""
    newest: int = 0
    older: int = 0
    """What the newest unit, and each older one, is cut to."""
    shares: Mapping[Part, int] = field(default_factory=dict)


def rebuild(settings: ContextSettings, history: History, memory: Memory, covered_through: int = 0) -> Addition:
    """Raises `TooSmall` with the smallest context there can be, whose size does not depend on the budget.

    `covered_through` is the last seq that a handover stands for.
    """
    builder = _Builder(settings, history, memory, covered_through)
    if history.complete and builder.window_tokens <= settings.budget:
        everything = builder.assemble(builder.everything())
        if everything.tokens <= settings.budget:
            return everything
    smallest = builder.assemble(builder.smallest())
    if smallest.tokens > settings.budget:
        if history.system and not settings.sparing:
            return rebuild(replace(settings, sparing=True), history, memory, covered_through)
        raise TooSmall(smallest)
    # A layout works with estimates of headings and framing. Should it overshoot, a tighter one is tried.
    for percent in (100, 85, 50):
        context = builder.assemble(builder.layout((settings.budget - smallest.tokens) * percent // 100))
        if context.tokens <= settings.budget:
            return context
    return smallest


class _Builder:
    def __init__(self, settings: ContextSettings, history: History, memory: Memory, covered_through: int) -> None:
        self._settings = settings
        self._history = history
        self._memory = memory
        self._covered_through = covered_through
        self._events = system.conversation(settings, history)
        grouping = self._group(0)
        starts = [
            index
            for index, unit in enumerate(grouping.units)
            if not unit.needs_earlier and not formats.is_system(unit.pieces[0].message)
        ]
        uncovered = [index for index, unit in enumerate(grouping.units) if unit.first > covered_through]
        newest = starts[-1] if starts else 0
        self._units = grouping.units[min([newest, *uncovered[:1]]) :]
        self._newest = grouping.units[newest:]
        self.window_tokens = sum(unit.tokens for unit in self._units)

    def everything(self) -> _Layout:
        start = min([self._covered_through + 1, *(unit.first for unit in self._units[:1])])
        return _Layout(start, _UNLIMITED, _UNLIMITED, dict.fromkeys(Part, _UNLIMITED))

    def smallest(self) -> _Layout:
        return _Layout(self._newest[0].first if self._newest else 0)

    def layout(self, spare: int) -> _Layout:
        """Shares out the tokens that the smallest context leaves."""
        least = sum(self._cut(unit, 0).tokens for unit in self._newest)
        whole = sum(unit.tokens for unit in self._newest)
        wants = {part: notes.wanted(run) for part, run in groupby(self._notes(_UNLIMITED), lambda note: note.part)}
        wants[Part.TASK] = min(wants.get(Part.TASK, 0), self._settings.budget // 6)
        wants[Part.DIGEST] = min(spare // 4, _LONGEST_DIGEST)
        shares = share_out(max(spare * 9 // 20, spare * 4 // 5 - self.window_tokens), wants)
        left = spare - sum(shares.values())

        share = spare // UNITS_IN_A_WINDOW
        most = min(share, left) if any(map(is_tool_text, self._newest)) else left - spare // 50
        newest = whole if whole - least <= most else least + min(share, left)
        left = min(left, max(spare * 11 // 20 - sum(shares.values()), spare // 12)) - (newest - least)
        older = spare // 8
        start = self.smallest().start
        for unit in reversed(self._units[: len(self._units) - len(self._newest)]):
            left -= self._cut(unit, older).tokens
            if left < 0:
                break
            if not unit.needs_earlier:
                start = unit.first
        return _Layout(start, newest, older, shares)

    def assemble(self, layout: _Layout) -> Addition:
        settings, context = self._settings, Addition()
        grouping = self._group(layout.start)
        newest = [unit for unit in grouping.units if unit.first >= self.smallest().start]
        older = grouping.units[: len(grouping.units) - len(newest)]
        shown = [self._cut(unit, layout.older) for unit in older]
        fits = sum(unit.tokens for unit in newest) <= layout.newest
        shown += newest if fits else [self._cut(unit, layout.newest // len(newest)) for unit in newest]
        raw = {seq for unit in shown for piece in unit.pieces for seq in piece.seqs}

        if settings.tool_tokens:
            context.included.append(Inclusion(Part.TOOLS, settings.thread.label, [], settings.tool_tokens))
        system.add(context, settings, self._history, raw)
        self._add_memory(context, layout, raw)
        settings.open(context, shown)
        settings.add_units(context, grouping, shown)
        settings.close(context, shown)
        context.included.append(Inclusion(Part.FRAMING, settings.thread.label, [], REPLY_PRIMING))
        order.arrange(context, settings, (), [*self._history.system, *self._events])
        return context

    def _group(self, start: int) -> Grouping:
        events = [event for event in self._events if event.seq >= start]
        return units.group(events, self._settings.format, keeps_thinking=lambda _: self._settings.keep_thinking)

    def _cut(self, unit: Unit, allowance: int) -> Unit:
        return excerpts.of_unit(unit, allowance, self._settings.thread.path)

    def _notes(self, start: int) -> Sequence[Note]:
        """The memory, and the task once it has left the window, unless a handover or observation states it."""
        history = self._history
        if history.task is None or history.task.seq >= start or history.task.seq in self._memory.covered:
            return self._memory.notes
        remembered, task = self._memory.notes, notes.task_note(self._settings.thread, history.task)
        if notes.states_task(remembered, task):
            return [replace(note, required=True) if note.part is Part.HANDOVER else note for note in remembered]
        return [*remembered, replace(task, required=True)]

    def _add_memory(self, context: Addition, layout: _Layout, raw: set[int]) -> None:
        thread = self._settings.thread
        candidates = [
            note
            for note in self._notes(layout.start)
            if not (note.part is Part.PROTECTED and note.stream == thread and note.seqs[0] in raw)
        ]
        shown: list[Note] = []
        for part, run in groupby(candidates, lambda note: note.part):
            members = list(run)
            if part is Part.TASK and any(n.stream == thread and n.seqs == members[0].seqs for n in shown):
                continue  # It is shown as a protected item.
            chosen, omitted = notes.select(members, layout.shares.get(part, 0))
            shown += chosen
            context.omitted += omitted
        context.omitted += self._memory.evicted
        title = MEMORY_TITLE
        stable, summaries = [n for n in shown if n.part in _STABLE], [n for n in shown if n.part not in _STABLE]
        for members in filter(None, (stable, summaries, self._digest(layout))):
            notes.add_message(context, members, title)
            title = ""

    def _digest(self, layout: _Layout) -> list[Note]:
        history = self._history
        if not (allowance := min(layout.shares.get(Part.DIGEST, 0), _LONGEST_DIGEST)):
            return []
        digest = history.digest.copy()
        for event in history.recent:
            if event.seq < layout.start:
                digest.apply(event)
        task = history.task.seq if history.task else None
        text, seqs = _uncovered(digest, self._memory.covered).render(
            allowance - 16, after=self._covered_through, task=task
        )
        return [Note(Part.DIGEST, self._settings.thread, "the digest", text, seqs, ours=True)] if text else []


def _uncovered(digest: Digest, covered: SeqSet) -> Digest:
    return Digest(
        [line for line in digest.sayings if line[0] not in covered],
        [line for line in digest.progress if line[0] not in covered],
        {name: mention for name, mention in digest.names.items() if mention[1] not in covered},
    )


def share_out(pool: int, wants: Mapping[Part, int]) -> dict[Part, int]:
    """Equal shares, with what a modest part does not need going to the others."""
    shares = {}
    for remaining, (part, want) in zip(
        range(len(wants), 0, -1), sorted(wants.items(), key=lambda w: w[1]), strict=True
    ):
        shares[part] = min(want, pool // remaining)
        pool -= shares[part]
    return shares
