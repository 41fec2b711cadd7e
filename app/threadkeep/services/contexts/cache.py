"""What this process knows of the threads that it served last: their contexts, their memory and their newest events.

It only spares reading again what cannot have changed. No answer is sent until the database has confirmed the heads,
the epochs and the newest receipt. So any process can serve any request, and erased text is never served from here.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from uuid import UUID

from cachetools import TLRUCache

from threadkeep.domain.alignment import Transcript
from threadkeep.domain.context.chain import Context
from threadkeep.domain.context.memory import StreamMemory
from threadkeep.domain.events import Event, Facet
from threadkeep.domain.footprint import ENOUGH, footprint
from threadkeep.domain.memories.ledger import Ledger
from threadkeep.domain.streams import Stream, StreamRef

LIFETIME_SECONDS = 120
"""So erased text soon leaves the memory of every process, although none is told of the erasure."""
_SWEEP_SECONDS = 5
_ENTRIES_AT_LEAST = 4
"""No entry may take more than this share of the cache."""
_STREAM_BYTES, _RECEIPT_BYTES, _TAIL_BYTES = 2_000, 2_000, 256 * 1024
_TAIL_EVENTS = 64
_LEDGER = b"ledger"
_TRANSCRIPT = b"transcript"
_MESSAGE_BYTES, _BYTES_A_CHARACTER = 1_000, 4


@dataclass(frozen=True)
class CachedContext:
    context: Context
    memory: Sequence[StreamMemory]
    context_bytes: int
    size: int
    expires: float

    def leads_to(self, context: Context) -> bool:
        """Whether the other context is this one, or extends it."""
        return max(self.context.lineage) in context.lineage


@dataclass(frozen=True)
class CachedLedger:
    ledger: Ledger
    revision: UUID
    size: int
    expires: float


@dataclass(frozen=True)
class CachedStream:
    """Where a stream stood when this process last saw it. Another may have written since."""

    stream: Stream
    tail: Sequence[Event]
    """What this process has appended since it built a context, up to the stream's head."""
    size: int
    expires: float


@dataclass(frozen=True)
class CachedTranscript:
    """A thread's newest messages up to `seq`, for a caller that resends its history."""

    transcript: Transcript
    epoch: int
    seq: int
    size: int
    expires: float


_Entry = CachedContext | CachedLedger | CachedStream | CachedTranscript


class ContextCache:
    def __init__(self, most_bytes: int, lifetime_seconds: float = LIFETIME_SECONDS) -> None:
        self._entries: TLRUCache[UUID | tuple[UUID, bytes], _Entry] = TLRUCache(
            most_bytes, lambda _key, entry, _now: entry.expires, getsizeof=attrgetter("size")
        )
        self._largest = min(most_bytes // _ENTRIES_AT_LEAST, ENOUGH)
        self._lifetime = lifetime_seconds
        self._sweep: asyncio.TimerHandle | None = None

    def context(self, thread: StreamRef, settings: bytes) -> CachedContext | None:
        entry = self._entries.get((thread.id, settings))
        return entry if isinstance(entry, CachedContext) else None

    def stream(self, ref: StreamRef) -> CachedStream | None:
        entry = self._entries.get(ref.id)
        return entry if isinstance(entry, CachedStream) else None

    def transcript(self, thread: Stream) -> CachedTranscript | None:
        entry = self._entries.get((thread.ref.id, _TRANSCRIPT))
        if isinstance(entry, CachedTranscript) and entry.epoch == thread.epoch and entry.seq <= thread.head:
            return entry
        return None

    def put_transcript(self, thread: Stream, transcript: Transcript) -> None:
        size = _STREAM_BYTES + _MESSAGE_BYTES * (len(transcript.messages) + len(transcript.erased))
        size += _BYTES_A_CHARACTER * sum(message.size for message in transcript.messages)
        entry = CachedTranscript(transcript, thread.epoch, thread.head, size, time.monotonic() + self._lifetime)
        self._keep((thread.ref.id, _TRANSCRIPT), entry)

    def ledger(self, owner: StreamRef, revision: UUID) -> Ledger | None:
        entry = self._entries.get((owner.id, _LEDGER))
        return entry.ledger if isinstance(entry, CachedLedger) and entry.revision == revision else None

    def put_ledger(self, owner: StreamRef, revision: UUID, ledger: Ledger) -> None:
        size = _STREAM_BYTES * (1 + len(ledger.streams)) + ledger.footprint
        self._keep((owner.id, _LEDGER), CachedLedger(ledger, revision, size, time.monotonic() + self._lifetime))

    def put(self, context: Context, memory: Sequence[StreamMemory], streams: Sequence[Stream]) -> None:
        """Call it once the receipt is committed, with the streams as they then stand."""
        expires, earlier = time.monotonic() + self._lifetime, self.context(context.thread, context.receipt.settings)
        if earlier and earlier.leads_to(context):
            messages = context.messages[len(earlier.context.messages) :]
            grown = len(context.encoded) - len(earlier.context.encoded) + _RECEIPT_BYTES
            size = earlier.context_bytes + grown + footprint(messages, context.receipt.state.caller)
        else:
            size = footprint(context)
        entry = CachedContext(context, memory, size, size + sum(stream.footprint for stream in memory), expires)
        self._keep((context.thread.id, context.receipt.settings), entry)
        for stream in streams:
            size = _STREAM_BYTES + footprint(stream.policy)
            self._keep(stream.ref.id, CachedStream(replace(stream, metadata={}), (), size, expires))

    def appended(self, ref: StreamRef, after: int, events: Callable[[int], Sequence[Event]]) -> None:
        """Notes what a caller appended after that seq, so that the next turn need not read it back."""
        if (known := self.stream(ref)) is None:
            return
        tail = [*known.tail, *(new := events(after))]
        plain = all(event.facet not in (Facet.CONTROL, Facet.SETTINGS) for event in new)
        small = len(tail) <= _TAIL_EVENTS and sum(event.size for event in tail) < _TAIL_BYTES
        if known.stream.head == after and plain and small:
            stream = replace(known.stream, head=after + len(new), caller_seq=after + len(new))
            self._keep(ref.id, CachedStream(stream, tail, known.size + footprint(new), known.expires))
        else:
            self.forget(ref)

    def forget(self, ref: StreamRef) -> None:
        """For a stream that has moved. The next turn then asks the database first, and loses no time on a guess."""
        self._entries.pop(ref.id, None)

    def _keep(self, key: UUID | tuple[UUID, bytes], entry: _Entry) -> None:
        if entry.size >= self._largest:
            self._entries.pop(key, None)
            return
        self._entries[key] = entry
        self._sweep = self._sweep or self._sweep_later()

    def _sweep_later(self) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(min(_SWEEP_SECONDS, self._lifetime), self._expire)

    def _expire(self) -> None:
        """The library drops old entries only while it is used."""
        self._entries.expire()
        self._sweep = self._sweep_later() if self._entries else None
