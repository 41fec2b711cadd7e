"""The settings of a context, and the steps that a reset and an extension share."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from threadkeep.domain import formats, jsontext
from threadkeep.domain.context.addition import Addition, Inclusion, Omission, Part, Reason
from threadkeep.domain.context.units import Grouping, Piece, Unit
from threadkeep.domain.errors import Code, Refusal
from threadkeep.domain.events import Event
from threadkeep.domain.fields import JsonObject
from threadkeep.domain.formats import Format, Message, content
from threadkeep.domain.streams import StreamRef

REPLY_PRIMING = 3
"""What a provider adds to open the model's reply."""
OPENING: Message = {"role": "user", "content": "(The conversation so far follows.)"}
CLOSING: Message = {"role": "user", "content": "(There is no new message. Continue.)"}


def scaled(tokens: int, token_scale: float) -> int:
    return tokens if token_scale == 1 else math.ceil(tokens * Fraction(str(token_scale)))


def unscaled(max_tokens: int, token_scale: float) -> int:
    """The largest count that is within `max_tokens` once scaled."""
    return max_tokens if token_scale == 1 else math.floor(max_tokens / Fraction(str(token_scale)))


def size_of(system: str | None, messages: Sequence[Message], tools: Sequence[Message]) -> int:
    """What a context of these reports as its tokens."""
    prompt = [{"content": system}, *messages] if system else messages
    return sum(map(content.size, prompt)) + content.tools_size(tools) + REPLY_PRIMING


@dataclass(frozen=True)
class ContextOptions:
    """What the caller asks for."""

    max_tokens: int
    format: str | None = None
    system: str | None = None
    tools: Sequence[JsonObject] = ()
    token_scale: float = 1
    keep_thinking: bool = False
    query: str | None = None
    honcho: bool = False
    run_id: str | None = None
    correlation: JsonObject | None = None
    fresh: bool = False


@dataclass(frozen=True)
class ContextSettings:
    """The options, as they apply to one thread."""

    thread: StreamRef
    format: Format
    budget: int
    """In our own count, with the caller's scale taken out."""
    system: str | None = None
    tools: Sequence[JsonObject] = ()
    keep_thinking: bool = False
    hash: bytes = b""
    """Equal for contexts that can extend each other."""

    @classmethod
    def of(cls, thread: StreamRef, thread_format: str | None, options: ContextOptions) -> "ContextSettings":
        format_ = formats.FORMATS[options.format or thread_format or formats.DEFAULT]
        system = options.system if options.system and options.system.strip() else None
        budget = unscaled(options.max_tokens, options.token_scale)
        # Receipts store the hash of this list, so a new setting may join it only where it is not at its default.
        chosen = [options.max_tokens, format_.name, options.system, options.tools, float(options.token_scale)]
        hash_ = hashlib.sha256(jsontext.encode([*chosen, options.keep_thinking])).digest()[:12]
        return cls(thread, format_, budget, system, options.tools, options.keep_thinking, hash_)

    @cached_property
    def tool_tokens(self) -> int:
        return content.tools_size(self.tools)

    def check(self, events: Iterable[Event]) -> None:
        """Refuses stored messages that cannot be sent in this format."""
        for event in events:
            if fault := self._fault(event):
                detail = f"The message at seq {event.seq} {fault}, or retract the message."
                raise Refusal(Code.FORMAT_MISMATCH, detail, field="format", seq=event.seq)

    def check_turn(self, events: Iterable[Event]) -> None:
        """The same for the messages of a turn, which are not stored yet."""
        for index, event in enumerate(events):
            if fault := self._fault(event):
                raise Refusal(Code.FORMAT_MISMATCH, f"messages[{index}] {fault}.", field=f"messages[{index}]")

    def _fault(self, event: Event) -> str | None:
        if (needs := formats.required(event.data)) not in (None, self.format.name):
            return f"is in the {needs} format. Ask for that format"
        if not self.format.admits(event.data["message"]):
            return f"has no role that {self.format.name} knows. Ask for the format it is in"
        return None

    def add_pieces(self, addition: Addition, part: Part, pieces: Sequence[Piece]) -> None:
        addition.messages += [piece.seqs[0] if piece.untouched else piece.message for piece in pieces]
        addition.included += [Inclusion(part, self.thread.label, piece.seqs, piece.tokens) for piece in pieces]

    def add_units(self, addition: Addition, grouping: Grouping, shown: Sequence[Unit]) -> None:
        """`shown` are the grouping's units, some of them as excerpts."""
        omitted = list(grouping.repairs)
        for whole, unit in zip(grouping.units, shown, strict=True):
            self.add_pieces(addition, Part.MESSAGES, unit.pieces)
            addition.repaired += unit.unanswered
            cut = [piece for piece, original in zip(unit.pieces, whole.pieces, strict=True) if piece is not original]
            omitted += [(seq, Reason.EXCERPTED) for piece in cut for seq in piece.seqs]
        addition.omitted += [Omission(Part.MESSAGES, self.thread.label, [seq], reason) for seq, reason in omitted]
        addition.waiting_from = grouping.waiting_from
        if shown:
            addition.open_calls = shown[-1].unanswered

    def open(self, addition: Addition, shown: Sequence[Unit]) -> None:
        """Starts on the user's turn where the provider insists on that. Call it when the units come first."""
        if shown and self.format.user_at_both_ends and shown[0].pieces[0].message.get("role") != "user":
            self.add_pieces(addition, Part.FRAMING, [Piece.made(OPENING, [])])

    def close(self, addition: Addition, shown: Sequence[Unit]) -> None:
        """Ends on the user's turn where the provider insists on that. Call it when the units came last."""
        if shown and not self.format.ends_well(shown[-1].pieces[-1].message):
            self.add_pieces(addition, Part.FRAMING, [Piece(CLOSING, [], content.size(CLOSING))])
