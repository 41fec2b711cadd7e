"""Issues a context: reads its streams at fixed seqs, has it composed, and keeps its receipt."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from threadkeep.domain import usage
from threadkeep.domain.context import chain
from threadkeep.domain.context.addition import Addition, Inclusion, Omission
from threadkeep.domain.context.chain import Receipt, ReceiptState, StoredAddition
from threadkeep.domain.context.settings import scaled
from threadkeep.domain.errors import Code, Refusal
from threadkeep.domain.events import Event
from threadkeep.domain.fields import JsonObject
from threadkeep.domain.streams import Stream, StreamRef
from threadkeep.domain.usage import Usage
from threadkeep.services import writer
from threadkeep.services.contexts.receipts import Context, gone, restore
from threadkeep.services.runtime import Runtime
from threadkeep.services.views import View
from threadkeep.services.writer import Attempt
from threadkeep.store import dependencies, receipts, streams
from threadkeep.store.dependencies import Copy
from threadkeep.telemetry import metrics

_TRIES = 8


@dataclass
class Sitting:
    """One try. Its views fix the seqs that the context is built at."""

    rt: Runtime
    thread: View
    resource: View | None
    stored: dict[int, Event] = field(default_factory=dict)
    """The thread's events that have been read."""
    quoted: list[Stream] = field(default_factory=list)
    """Any further streams that text was taken from, as they stood when it was read."""
    used: int | None = None
    """The thread's tokens, if they are known without a fold."""

    @property
    def views(self) -> list[View]:
        return [self.resource, self.thread] if self.resource else [self.thread]

    def data_at(self, seq: int) -> JsonObject:
        return self.stored[seq].data

    async def complete(self, standing: ReceiptState) -> None:
        """Fills in what every receipt says about its streams."""
        thread, head = self.thread, self.stored.get(self.thread.seq)
        standing.used = (await thread.fold(Usage)).tokens if self.used is None else self.used
        standing.band = usage.band(standing.used, self.rt.policy(thread.stream).window_tokens)
        standing.last_event_id = head.id if head else await thread.last_event_id()
        if self.resource:
            standing.resource = self.resource.ref.name
            standing.resource_seq, standing.resource_epoch = self.resource.seq, self.resource.stream.epoch


Composer = Callable[[Sitting], Awaitable[tuple[Context, Addition]]]


async def issue(rt: Runtime, ref: StreamRef, attempt: Attempt, compose: Composer) -> Context:
    key_hash = rt.fingerprint(attempt.request) if attempt.key else None
    async with rt.db.connection() as connection:
        # A try fails only if an epoch moved under it, or a request with the same key got in first.
        for _ in range(_TRIES):
            thread = await View.open(connection, ref)
            writer.refuse_erased(thread.stream)
            if attempt.key and (earlier := await receipts.by_key(connection, ref.id, attempt.key)):
                if earlier.key_hash != key_hash:
                    raise writer.key_conflict()
                if (restored := await restore(thread, earlier.receipt)) is None:
                    raise gone()
                attempt.replayed = True
                return restored[0]
            if not thread.stream.exists:
                await streams.reserve(connection, ref)
            owner = thread.stream.resource_ref
            sitting = Sitting(rt, thread, await View.open(connection, owner) if owner else None)
            context, addition = await compose(sitting)
            if await _keep(sitting, context.receipt, addition, attempt.key, key_hash):
                metrics.contexts.inc()
                if reset := context.receipt.standing.reset:
                    metrics.resets.labels(reset).inc()
                return context
    raise Refusal(Code.OVERLOADED, "The thread kept changing while its context was being built. Ask again.")


def next_number(parent: Receipt | None = None) -> int:
    return max(chain.number_at(datetime.now(UTC)), parent.number + 1 if parent else 0)


def too_small(smallest: Addition, max_tokens: int, token_scale: float = 1) -> Refusal:
    needed = scaled(smallest.tokens, token_scale)
    shares: dict[str, int] = {}
    for entry in smallest.included:
        shares[entry.part] = shares.get(entry.part, 0) + entry.tokens
    parts = ", ".join(f"{part} {tokens}" for part, tokens in shares.items())
    detail = (
        f"What may never be left out takes {needed} tokens ({parts}), and max_tokens is {max_tokens}. "
        "Raise it, resolve instructions and constraints that no longer hold, or unpin cells."
    )
    return Refusal(Code.BUDGET_TOO_SMALL, detail, field="max_tokens", needed=needed, required=smallest.included)


class _EpochMoved(Exception):
    pass


async def _keep(
    sitting: Sitting, receipt: Receipt, addition: Addition, key: str | None, key_hash: bytes | None
) -> bool:
    connection, ref = sitting.thread.connection, sitting.thread.ref
    link = StoredAddition.of(addition) if addition.messages or addition.omitted or receipt.parent is None else None
    # Even a stream's name is a copy that erasure has to find.
    mentioned: list[Inclusion | Omission] = [*addition.included, *addition.omitted]
    copied = [
        (source, seqs)
        for source in (*sitting.quoted, *(view.stream for view in sitting.views))
        if source.ref != ref
        and (seqs := [seq for entry in mentioned if entry.stream == source.ref.label for seq in entry.seqs])
    ]
    if not copied:
        return await receipts.insert(connection, ref, receipt, link, key, key_hash)
    try:
        async with connection.transaction():
            kept = await receipts.insert(connection, ref, receipt, link, key, key_hash)
            for source, seqs in copied if kept else ():
                if (await streams.hold(connection, source.ref)).epoch != source.epoch:
                    raise _EpochMoved
                span = (min(seqs), max(seqs))
                await dependencies.record(connection, source.ref.id, span, ref.id, Copy.RECEIPT, receipt.number)
    except _EpochMoved:
        return False
    return kept
