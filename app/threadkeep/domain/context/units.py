"""Groups messages into units that stand or fall together, and repairs what a provider would refuse."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from threadkeep.domain import formats, quoting
from threadkeep.domain.context.addition import Reason
from threadkeep.domain.events import Event
from threadkeep.domain.formats import Format, Message, ToolCall, content
from threadkeep.domain.formats.base import Seen, without, without_cache_marks


@dataclass(frozen=True)
class Piece:
    """One message of a context."""

    message: Message
    seqs: list[int]
    tokens: int
    untouched: bool = False
    """Whether it is exactly the message of its one event."""

    @classmethod
    def made(cls, message: Message, seqs: list[int]) -> "Piece":
        return cls(message, seqs, content.size(message))


@dataclass
class Unit:
    """A message, or a model's reply with the results of its calls."""

    pieces: list[Piece]
    unanswered: list[str] = field(default_factory=list)
    """By the ids that the log has, which are those that a result will name."""
    needs_earlier: bool = False
    """A window cannot start here."""

    @property
    def first(self) -> int:
        return self.pieces[0].seqs[0]

    @property
    def last(self) -> int:
        return max(seq for piece in self.pieces for seq in piece.seqs)

    @property
    def tokens(self) -> int:
        return sum(piece.tokens for piece in self.pieces)


@dataclass
class Grouping:
    units: list[Unit] = field(default_factory=list)
    repairs: list[tuple[int, Reason]] = field(default_factory=list)
    orphans: list[str] = field(default_factory=list)
    """The call ids of results whose call is not among the messages."""
    waiting_from: int | None = None


@dataclass
class _Slot:
    call: ToolCall
    stored_id: str
    seq: int
    result: tuple[Event, Message] | None = None


@dataclass
class _Exchange:
    """A unit in the making."""

    reply: list[tuple[Event, Message]]
    slots: list[_Slot] = field(default_factory=list)
    answered: list[_Slot] = field(default_factory=list)
    rest: tuple[Event, Message] | None = None
    """What came in the same message as the last result."""
    needs_earlier: bool = False


def group(
    events: Sequence[Event],
    format_: Format,
    *,
    earlier: Sequence[Message] = (),
    keeps_thinking: Callable[[Event], bool] = lambda _: True,
) -> Grouping:
    """`earlier` is what already stands in the context, before these messages."""
    grouper = _Grouper(format_, earlier, keeps_thinking)
    for event in events:
        grouper.add(event)
    return grouper.finish()


class _Grouper:
    def __init__(self, format_: Format, earlier: Sequence[Message], keeps_thinking: Callable[[Event], bool]) -> None:
        self._format = format_
        self._keeps_thinking = keeps_thinking
        self._seen = Seen(earlier)
        self._exchanges: list[_Exchange] = []
        self._open: dict[str, list[tuple[_Exchange, _Slot]]] = {}
        self._grouping = Grouping()
        self._newest = 0
        self._lost_reasoning: Message | None = None

    def add(self, event: Event) -> None:
        self._newest = event.seq
        message = event.data["message"]
        if formats.is_plain(message):
            message = self._format.adopt(message)
        results, rest = self._format.split(without_cache_marks(message))
        answered = [self._answer(event, result.call_id, result.payload) for result in results]
        if self._lost_reasoning and not self._format.continues([self._lost_reasoning], message):
            self._lost_reasoning = None
        if rest is None or (rest := self._tidy(event, rest)) is None:
            return
        last = answered[-1] if answered else None
        if last is not None and last is self._exchanges[-1] and last.rest is None and not self._format.calls(rest):
            last.rest = (event, rest)
        else:
            self._say(event, rest)

    def finish(self) -> Grouping:
        self._grouping.units = [unit for exchange in self._exchanges if (unit := self._unit(exchange))]
        return self._grouping

    def _tidy(self, event: Event, message: Message) -> Message | None:
        if not self._keeps_thinking(event) or _has_redacted_thinking(message):
            thoughtless = self._format.without_thinking(message)
            if thoughtless is not message:
                self._grouping.repairs.append((event.seq, Reason.THINKING_DROPPED))
            if thoughtless is None:
                return None
            message = thoughtless
        tidy = self._format.tidy(message, self._seen)
        if self._format.needs_sequel(message):
            self._lost_reasoning = None if tidy else message
        if tidy is None:
            self._grouping.repairs.append((event.seq, Reason.DUPLICATE if self._lost_reasoning else Reason.EMPTY))
            return None
        # It is by an item's id that the provider would miss the reasoning which came with it.
        return without(tidy, "id") if self._lost_reasoning else tidy

    def _say(self, event: Event, message: Message) -> None:
        last = self._exchanges[-1] if self._exchanges else None
        if last and not last.answered and self._format.continues([item for _, item in last.reply[:2]], message):
            exchange = last
        else:
            exchange = _Exchange([], needs_earlier=self._format.needs_earlier(message))
            self._exchanges.append(exchange)
        calls = self._format.calls(message)
        ids = self._usable_ids(calls, event.seq)
        if ids != [call.id for call in calls]:
            message = self._format.with_call_ids(message, ids)
            self._grouping.repairs.append((event.seq, Reason.CALL_ID_REPLACED))
        slots = [_Slot(replace(call, id=id_), call.id, event.seq) for call, id_ in zip(calls, ids, strict=True)]
        # Ids repeat in real runs: a result goes to the nearest open call, and within one message to the first.
        for slot in reversed(slots):
            self._open.setdefault(slot.stored_id, []).append((exchange, slot))
        exchange.slots += slots
        exchange.reply.append((event, message))
        self._seen.note(message)

    def _usable_ids(self, calls: Sequence[ToolCall], seq: int) -> list[str]:
        ids: list[str] = []
        for index, call in enumerate(calls):
            usable = call.id not in ids and self._format.usable_id(call.id, self._seen)
            ids.append(call.id if usable else "call_" + hashlib.sha256(f"{seq}.{index}".encode()).hexdigest()[:24])
        return ids

    def _answer(self, event: Event, call_id: str, payload: Message) -> _Exchange | None:
        if not (waiting := self._open.get(call_id)):
            self._grouping.orphans.append(call_id)
            self._grouping.repairs.append((event.seq, Reason.ORPHAN_RESULT))
            quoted = quoting.block("\n".join(content.readable(payload)))
            text = f"A tool result whose call is not in this context:\n{quoted}"
            self._exchanges.append(_Exchange([(event, {"role": "user", "content": text})], needs_earlier=True))
            return None
        exchange, slot = waiting.pop()
        slot.result = (
            event,
            payload if slot.call.id == call_id else self._format.with_result_id(payload, slot.call.id),
        )
        exchange.answered.append(slot)
        return exchange

    def _unit(self, exchange: _Exchange) -> Unit | None:
        unanswered = [slot for slot in exchange.slots if slot.result is None]
        stand_ins = [(slot, self._format.unknown_outcome(slot.call)) for slot in unanswered]
        self._grouping.repairs += [(slot.seq, Reason.UNANSWERED_CALL) for slot in unanswered]
        unanswerable = {slot.seq for slot, stand_in in stand_ins if stand_in is None}
        reply = self._without_lone_reasoning([said for said in exchange.reply if said[0].seq not in unanswerable])
        if not reply:
            return None
        results = [slot.result for slot in exchange.answered if slot.result]
        payloads = [payload for _, payload in results] + [stand_in for _, stand_in in stand_ins if stand_in]
        packed = self._format.pack(payloads, exchange.rest[1] if exchange.rest else None)
        sources = [[event] for event, _ in results]
        if len(packed) < len(payloads):
            sources = [[event for event, _ in results]]
        sources += [[]] * (len(packed) - len(sources))
        pieces = [_piece(message, [event]) for event, message in reply]
        pieces += [_piece(message, events) for message, events in zip(packed, sources, strict=True)]
        return Unit(pieces, [slot.stored_id for slot in unanswered], exchange.needs_earlier)

    def _without_lone_reasoning(self, reply: list[tuple[Event, Message]]) -> list[tuple[Event, Message]]:
        waits = bool(reply) and reply[-1][0].seq == self._newest
        while reply and self._format.needs_sequel(reply[-1][1]):
            event, _ = reply.pop()
            self._grouping.repairs.append((event.seq, Reason.LONE_REASONING))
            if waits:
                self._grouping.waiting_from = event.seq
        return reply


def _has_redacted_thinking(message: Message) -> bool:
    """Its signature no longer matches, so the provider would refuse it."""
    return any("[REDACTED:" in content.string(block.get("thinking")) for block in content.parts(message))


def _piece(message: Message, sources: list[Event]) -> Piece:
    seqs = sorted({event.seq for event in sources})
    if len(seqs) == 1 and message == (stored := sources[0].data["message"]):
        return Piece(stored, seqs, sources[0].tokens, untouched=True)
    return Piece.made(message, seqs)
