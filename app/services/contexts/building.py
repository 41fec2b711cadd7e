"""Builds a context: extends its parent if it can, and resets if it must. It appends no event and calls no model."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from app.domain import formats, jsontext, usage
from app.domain.compaction.handover import Handover
from app.domain.context import chain, extend, rebuild
from app.domain.context import memory as memory_notes
from app.domain.context.addition import Addition, Part, Reset
from app.domain.context.chain import Link, Receipt, Standing
from app.domain.context.frame import Frame, scaled, unscaled
from app.domain.context.notes import Note
from app.domain.errors import Code, Refusal
from app.domain.events import Event, Facet
from app.domain.fields import JsonObject
from app.domain.formats import content
from app.domain.streams import StreamRef
from app.domain.usage import Usage
from app.services import memory, writing
from app.services.contexts import material
from app.services.contexts.receipts import Context, gone, id_of, oldest_kept, resolve, restore
from app.services.reading import View
from app.services.runtime import Runtime
from app.services.writing import Attempt
from app.store import dependencies, receipts, streams
from app.store.dependencies import Copy
from app.store.query import Connection

_TRIES = 8


@dataclass(frozen=True)
class Order:
    """What the caller asks for."""

    max_tokens: int
    format: str | None = None
    system: str | None = None
    tools: Sequence[JsonObject] = ()
    token_scale: float = 1
    keep_thinking: bool = False
    query: str | None = None
    run_id: str | None = None
    correlation: JsonObject | None = None
    fresh: bool = False

    def scaled(self, tokens: int) -> int:
        return scaled(tokens, self.token_scale)


@dataclass
class _Build:
    """One try. Its views fix the seqs that the context is built at."""

    rt: Runtime
    order: Order
    frame: Frame
    thread: View
    resource: View | None
    stored: dict[int, Event] = field(default_factory=dict)

    @property
    def views(self) -> list[View]:
        return [self.resource, self.thread] if self.resource else [self.thread]


async def build(rt: Runtime, ref: StreamRef, attempt: Attempt, order: Order) -> Context:
    key_hash = rt.fingerprint(attempt.request) if attempt.key else None
    async with rt.db.connection() as connection:
        # A try fails only if an epoch moved under it, or a request with the same key got in first.
        for _ in range(_TRIES):
            thread = await View.open(connection, ref)
            writing.refuse_erased(thread.stream)
            if attempt.key and (earlier := await receipts.by_key(connection, ref.id, attempt.key)):
                if earlier.key_hash != key_hash:
                    raise writing.key_conflict()
                if (restored := await restore(thread, earlier.receipt)) is None:
                    raise gone()
                attempt.replayed = True
                return restored[0]
            if not thread.stream.exists:
                await streams.reserve(connection, ref)
            owner = thread.stream.resource_ref
            job = _Build(
                rt, order, _frame(thread, order), thread, await View.open(connection, owner) if owner else None
            )
            context, addition = await _compose(job)
            if await _keep(connection, job, context.receipt, addition, attempt.key, key_hash):
                return context
    raise Refusal(Code.OVERLOADED, "The thread kept changing while its context was being built. Ask again.")


def _frame(thread: View, order: Order) -> Frame:
    budget = unscaled(order.max_tokens, order.token_scale)
    format_ = formats.FORMATS[order.format or thread.stream.format or formats.DEFAULT]
    system = order.system if order.system and order.system.strip() else None
    return Frame(thread.ref, format_, budget, system, content.tools_size(order.tools), order.keep_thinking)


async def _compose(job: _Build) -> tuple[Context, Addition]:
    order, thread = job.order, job.thread
    chosen = [
        order.max_tokens,
        job.frame.format.name,
        order.system,
        order.tools,
        float(order.token_scale),
        order.keep_thinking,
    ]
    settings = hashlib.sha256(jsontext.encode(chosen)).digest()[:12]
    parent = await receipts.newest(thread.connection, thread.ref.id, settings)
    number = max(chain.number_at(datetime.now(UTC)), parent.number + 1 if parent else 0)

    outcome = Reset.REQUESTED if order.fresh else await _extend(job, parent) if parent else Reset.NO_PARENT
    if isinstance(outcome, Reset):
        addition, standing = await _reset(job, outcome)
        system, before, chain_number, parent_number = addition.system, [], number, None
    else:
        earlier, parent_number, addition, standing = outcome
        system, before, chain_number = earlier.system, earlier.messages, earlier.receipt.chain

    head = job.stored.get(thread.seq)
    standing = replace(
        standing,
        size=standing.size + addition.tokens,
        tokens=order.scaled(standing.size + addition.tokens),
        band=usage.band((await thread.fold(Usage)).tokens, job.rt.policy(thread.stream).window_tokens),
        resource=thread.stream.resource,
        resource_seq=job.resource.seq if job.resource else 0,
        resource_epoch=job.resource.stream.epoch if job.resource else 0,
        waiting_from=addition.waiting_from,
        open_calls=addition.open_calls,
        last_event_id=head.id if head else await thread.last_event_id(),
        caller=order.correlation,
    )
    receipt = Receipt(number, chain_number, parent_number, thread.seq, settings, order.run_id, standing)
    return Context(thread.ref, receipt, system, [*before, *resolve(addition.messages, job.stored)]), addition


async def _reset(job: _Build, why: Reset) -> tuple[Addition, Standing]:
    handover = await job.thread.fold(Handover)
    loaded = await memory.load(job.rt, job.views, handover, 2 * job.frame.budget)
    gathered = await material.gather(job.thread, job.frame, loaded, handover.through_seq)
    job.stored |= {event.seq: event for event in (*gathered.system, *gathered.recent)}
    try:
        addition = rebuild.rebuild(job.frame, gathered)
    except rebuild.TooSmall as error:
        raise too_small(error.smallest, job.order.max_tokens, job.order.token_scale) from None
    return addition, Standing(
        job.frame.format.name,
        job.order.max_tokens,
        epoch=job.thread.stream.epoch,
        floor=sum(entry.tokens for entry in addition.included if entry.part in (Part.TOOLS, Part.SYSTEM)),
        reset=why,
        handover_seq=handover.seq,
        covered_through=handover.through_seq,
        cell_counts=loaded.cell_counts,
    )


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


async def _extend(job: _Build, parent: Receipt) -> tuple[Context, int, Addition, Standing] | Reset:
    thread, was = job.thread, parent.standing
    resource_moved = (
        job.resource is not None and was.resource is not None and was.resource_epoch != job.resource.stream.epoch
    )
    if was.epoch != thread.stream.epoch or resource_moved:
        return Reset.EPOCH
    if parent.seq > thread.seq or (job.resource and was.resource_seq > job.resource.seq):
        return Reset.NO_PARENT  # A concurrent request saw more than this one.
    if parent.number < oldest_kept(job.rt) or (restored := await restore(thread, parent)) is None:
        return Reset.NO_PARENT
    earlier, lineage = restored

    new: list[Event] = []
    async for page in thread.pages([Facet.MESSAGES], after=(was.waiting_from or parent.seq + 1) - 1, size=128):
        new += page
        if len(new) * content.MESSAGE_FRAMING > job.frame.budget:
            return Reset.BUDGET_FULL
    job.stored |= {event.seq: event for event in new}

    standing, changes = replace(was, reset=None), list[Note]()
    only_messages = sum(event.seq > parent.seq for event in new) == thread.seq - parent.seq
    if not only_messages or (job.resource and job.resource.seq != was.resource_seq):
        handover = await thread.fold(Handover)
        if handover.seq != was.handover_seq:
            return Reset.HANDOVER
        then = [view.as_of(parent.seq if view is thread else was.resource_seq) for view in job.views]
        before = await memory.load(job.rt, then, handover, 0)
        now = await memory.load(job.rt, job.views, handover, job.frame.budget)
        changes, standing.cell_counts = memory_notes.changes(before.notes, now.notes), now.cell_counts

    repaired = frozenset(call_id for link in lineage.values() for call_id in link.repaired)
    state = extend.Parent(earlier.system, earlier.messages, was.size, was.floor, repaired, was.open_calls)
    addition = extend.extend(job.frame, state, new, changes, await _made_under(job, earlier, new))
    return addition if isinstance(addition, Reset) else (earlier, max(lineage), addition, standing)


async def _made_under(job: _Build, earlier: Context, new: Sequence[Event]) -> Callable[[Event], bool]:
    """Tells whether a reply was made under this chain.

    A reply's `context_id` settles it. One without is taken to answer the thread's last context before it.
    """
    ref, connection, parent = job.thread.ref, job.thread.connection, earlier.receipt
    thinking = [e for e in new if job.frame.format.without_thinking(e.data["message"]) is not e.data["message"]]
    if not thinking:
        return lambda _: True
    ours = {id_of(ref, parent.number)}
    for named in {event.data["context_id"] for event in thinking if "context_id" in event.data} - ours:
        parsed = chain.parse_context_id(ref.tenant, ref.agent, named)
        twin = await receipts.get(connection, ref.id, parsed[1]) if parsed and parsed[0] == ref.id else None
        # Repeated and concurrent requests give one prefix several ids.
        restored = await restore(job.thread, twin) if twin and twin.settings == parent.settings else None
        if restored and (restored[0].system, restored[0].messages) == (earlier.system, earlier.messages):
            ours.add(named)
    other = await receipts.first_seq_after(connection, ref.id, parent)
    return lambda event: (
        event.data["context_id"] in ours if "context_id" in event.data else other is None or event.seq <= other
    )


class _EpochMoved(Exception):
    pass


async def _keep(
    connection: Connection, job: _Build, receipt: Receipt, addition: Addition, key: str | None, key_hash: bytes | None
) -> bool:
    link = Link.of(addition) if addition.messages or addition.omitted or receipt.parent is None else None
    ref = job.thread.ref
    copied = [
        (view, seqs)
        for view in job.views
        if view is not job.thread
        and (seqs := [seq for entry in addition.included if entry.stream == view.ref.label for seq in entry.seqs])
    ]
    if not copied:
        return await receipts.insert(connection, ref, receipt, link, key, key_hash)
    try:
        async with connection.transaction():
            kept = await receipts.insert(connection, ref, receipt, link, key, key_hash)
            for view, seqs in copied if kept else ():
                if (await streams.hold(connection, view.ref)).epoch != view.stream.epoch:
                    raise _EpochMoved
                await dependencies.record(
                    connection, view.ref.id, (min(seqs), max(seqs)), ref.id, Copy.RECEIPT, receipt.number
                )
    except _EpochMoved:
        return False
    return kept
