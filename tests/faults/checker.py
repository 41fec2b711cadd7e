"""Compares what the clients of one stream were told with what its log holds in the end. Pure: no I/O, no clock."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

KINDS = ("lost", "doubled", "reordered", "torn", "phantom", "wrong context", "unerased")


class Entry(NamedTuple):
    """An event as it was read."""

    seq: int
    id: str
    text: str | None
    """Unique to one event of one write. None for what the service appended, and for what is erased."""
    type: str = ""
    erased: bool = False


@dataclass(frozen=True)
class Write:
    texts: tuple[str, ...]
    began: float
    """Before its first attempt."""
    ended: float
    """After the answer that settled it."""
    places: tuple[tuple[int, str], ...] | None
    """The seq and id that each event was acknowledged with. None if the write was refused.

    Empty if it was acknowledged without them, as a turn is whose context has been erased.
    """
    expected_seq: int | None = None


class Context(NamedTuple):
    id: str
    contents: tuple[str, ...]
    """The text of each message."""


@dataclass
class Turn:
    """The contexts that one turn was answered with. Its messages are a `Write` too."""

    texts: tuple[str, ...]
    began: float
    contexts: list[Context] = field(default_factory=list)
    """One for each repeat too, even if the proxy dropped it."""
    gone_at: float | None = None
    """When a repeat was first told that the context is gone."""


@dataclass(frozen=True)
class Erasure:
    texts: tuple[str, ...]
    began: float
    ended: float
    seqs: tuple[int, ...] = ()
    """The seq of each text. Empty if a resource was erased whole."""


@dataclass
class History:
    writes: list[Write] = field(default_factory=list)
    follows: list[list[Entry]] = field(default_factory=list)
    """What each follower read, in order, from the start until it had caught up after the last write."""
    log: list[Entry] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    erasures: list[Erasure] = field(default_factory=list)
    remains: set[str] = field(default_factory=set)
    """Every writer's text that is still anywhere in the log, such as in a handover."""


class Anomaly(NamedTuple):
    kind: str
    """One of `KINDS`. A phantom is what should not be there at all."""
    detail: str


def check(history):
    erased = {seq: text for erasure in history.erasures for seq, text in zip(erasure.seqs, erasure.texts, strict=False)}

    def as_written(entries):
        """What was erased on request gets its text back, so that any other text that is missing counts as lost."""
        return [Entry(e.seq, e.id, erased.get(e.seq) if e.erased else e.text) for e in entries]

    log = as_written(history.log)
    return [
        *_in_writes(replace(history, log=log, follows=[as_written(seen) for seen in history.follows])),
        *_in_erasures(history),
        *(anomaly for turn in history.turns for anomaly in _in_turn(turn, history.erasures, log)),
    ]


def _in_writes(history):
    stored = defaultdict(list)
    for entry in history.log:
        if entry.text is not None:
            stored[entry.text].append(entry)
    acknowledged = [write for write in history.writes if write.places is not None]
    intact = [write for write in acknowledged if all(len(stored.get(text, ())) == 1 for text in write.texts)]
    promised = {text for write in acknowledged for text in write.texts}
    return [
        *_in_sequence(history.log, "the log"),
        *(anomaly for write in acknowledged for anomaly in _in_write(write, stored)),
        *(Anomaly("phantom", f"{text!r} was refused or never sent") for text in stored if text not in promised),
        *_in_time(intact, stored),
        *_in_conditions(intact, stored, history.log),
        *(anomaly for seen in history.follows for anomaly in _in_follow(seen, history.log)),
    ]


def _in_sequence(entries, where):
    seqs = [entry.seq for entry in entries]
    if missing := set(range(1, max(seqs, default=0))) - set(seqs):
        yield Anomaly("lost", f"{where} lacks seq {min(missing)}")
    for name, values in (("seq", seqs), ("id", [entry.id for entry in entries])):
        if repeated := [value for value, count in Counter(values).items() if count > 1]:
            yield Anomaly("doubled", f"{where} has the {name} {repeated[0]} more than once")
    if seqs != sorted(seqs):
        yield Anomaly("reordered", f"{where} is not in the order of its seqs")


def _in_write(write, stored):
    name, copies = repr(write.texts[0]), [stored.get(text, []) for text in write.texts]
    if not any(copies):
        yield Anomaly("lost", f"the write of {name} was acknowledged and is not in the log")
    elif not all(copies):
        yield Anomaly("torn", f"only a part of the write of {name} is in the log")
    elif any(len(found) > 1 for found in copies):
        yield Anomaly("doubled", f"the write of {name} is in the log more than once")
    else:
        places = tuple((entry.seq, entry.id) for (entry,) in copies)
        seqs = [seq for seq, _ in places]
        if max(seqs) - min(seqs) >= len(seqs):
            yield Anomaly("torn", f"other events stand inside the write of {name}")
        elif seqs != sorted(seqs) or write.places not in ((), places):
            yield Anomaly("reordered", f"the write of {name} was acknowledged at {write.places} and is at {places}")


def _in_time(writes, stored):
    """A write that was acknowledged before another began stands before it."""
    began_last = None
    for write in sorted(writes, key=lambda write: stored[write.texts[0]][0].seq):
        if began_last and write.ended < began_last.began:
            yield Anomaly("reordered", f"{write.texts[0]!r} stands after the later {began_last.texts[0]!r}")
        if not began_last or write.began > began_last.began:
            began_last = write


def _in_conditions(writes, stored, log):
    """Only the service may write between `expected_seq` and the write that named it."""
    by_callers = [0, *(entry.seq for entry in log if entry.text is not None)]
    previous = {seq: before for before, seq in pairwise(by_callers)}
    for write in writes:
        first = min(stored[text][0].seq for text in write.texts)
        if write.expected_seq is not None and not previous[first] <= write.expected_seq < first:
            yield Anomaly("phantom", f"{write.texts[0]!r} expected seq {write.expected_seq} and went in at {first}")


def _in_follow(seen, log):
    yield from _in_sequence(seen, "a follower's copy")
    if gone := set(seen) - set(log):
        yield Anomaly("lost", f"a follower read {min(gone, key=_seq)}, which is not in the log")
    # The worker may still append once the followers are done.
    if missed := {entry for entry in log if entry.text is not None} - set(seen):
        yield Anomaly("lost", f"a follower never read {min(missed, key=_seq)}")


def _in_erasures(history):
    for erasure in history.erasures:
        if left := history.remains.intersection(erasure.texts):
            yield Anomaly("unerased", f"{min(left)!r} was erased and is still in the log")
    recorded = sum(entry.type == "events.erased" for entry in history.log)
    asked = sum(bool(erasure.seqs) for erasure in history.erasures)
    if recorded != asked:
        yield Anomaly("doubled" if recorded > asked else "lost", f"{asked} erasures left {recorded} events in the log")


def _in_turn(turn, erasures, log):
    name = f"the turn of {turn.texts[0]!r}"
    if len(set(turn.contexts)) > 1:
        yield Anomaly("wrong context", f"a repeat of {name} got another context")
    gone = [text for erasure in erasures if erasure.ended < turn.began for text in erasure.texts]
    for context in set(turn.contexts):
        if context.contents[-len(turn.texts) :] != turn.texts:
            yield Anomaly("wrong context", f"the context of {name} does not end with its messages")
        whole = "\n".join(context.contents)
        if left := [text for text in gone if text in whole]:
            yield Anomaly("unerased", f"{left[0]!r} was erased before {name}, and is in its context")
    if turn.gone_at is not None:
        last = max((entry.seq for entry in log if entry.text in turn.texts), default=0)
        if not any(e.began < turn.gone_at and turn.began < e.ended and min(e.seqs) <= last for e in erasures):
            yield Anomaly("wrong context", f"the context of {name} is gone, and no erasure reached it")


def _seq(entry):
    return entry.seq
