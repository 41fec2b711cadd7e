"""Builds a context: extends its parent if it can, and resets if it must. It appends no event and calls no model."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from threadkeep.domain import formats, jsontext
from threadkeep.domain.compaction.handover import Handover
from threadkeep.domain.context import chain, extend, honcho, rebuild, recall
from threadkeep.domain.context import memory as memory_notes
from threadkeep.domain.context.addition import Addition, Inclusion, Part, Reset
from threadkeep.domain.context.chain import Receipt, ReceiptState
from threadkeep.domain.context.notes import Note
from threadkeep.domain.context.settings import ContextSettings, scaled, unscaled
from threadkeep.domain.events import Event, Facet
from threadkeep.domain.fields import JsonObject
from threadkeep.domain.formats import content
from threadkeep.domain.streams import StreamRef
from threadkeep.services import memory, offload
from threadkeep.services.contexts import honcho_insight, loader, recall_search, saver
from threadkeep.services.contexts.honcho_insight import HonchoAnswer
from threadkeep.services.contexts.receipts import Context, id_of, oldest_kept, resolve, restore
from threadkeep.services.contexts.saver import Sitting
from threadkeep.services.runtime import Runtime
from threadkeep.services.search import searcher
from threadkeep.services.search.searcher import Hit, SearchQuery
from threadkeep.services.views import View
from threadkeep.services.writer import Attempt
from threadkeep.store import receipts

_IN_PLACE_OF_MESSAGES = (Part.HANDOVER, Part.TASK, Part.DIGEST)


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


async def build(rt: Runtime, ref: StreamRef, attempt: Attempt, order: ContextOptions) -> Context:
    question = SearchQuery(ref.tenant, ref.agent, order.query) if order.query and order.query.strip() else None
    if question:
        question = await searcher.prepared(rt, question)
    consulted = await honcho_insight.consult(rt, ref) if order.honcho else None
    redactor = rt.redactor(ref.tenant)
    system, correlation = await offload.by_size(attempt.size, lambda: redactor.value([order.system, order.correlation]))
    redacted = replace(order, system=system, correlation=correlation)

    async def compose(sitting: Sitting) -> tuple[Context, Addition]:
        chosen = redacted if rt.policy(sitting.thread.stream).redact else order
        return await _compose(chosen, question, consulted, sitting)

    return await saver.issue(rt, ref, attempt, compose)


def _frame(thread: View, order: ContextOptions) -> ContextSettings:
    budget = unscaled(order.max_tokens, order.token_scale)
    format_ = formats.FORMATS[order.format or thread.stream.format or formats.DEFAULT]
    system = order.system if order.system and order.system.strip() else None
    return ContextSettings(thread.ref, format_, budget, system, content.tools_size(order.tools), order.keep_thinking)


async def _compose(
    order: ContextOptions, question: SearchQuery | None, consulted: HonchoAnswer | None, sitting: Sitting
) -> tuple[Context, Addition]:
    thread, frame = sitting.thread, _frame(sitting.thread, order)
    chosen = [
        order.max_tokens,
        frame.format.name,
        order.system,
        order.tools,
        float(order.token_scale),
        order.keep_thinking,
    ]
    settings = hashlib.sha256(jsontext.encode(chosen)).digest()[:12]
    parent = await receipts.newest(thread.connection, thread.ref.id, settings)
    number = saver.next_number(parent)

    hits = await recall_search.search(sitting, question) if question else []

    outcome = (
        Reset.REQUESTED if order.fresh else await _extend(sitting, frame, parent, hits) if parent else Reset.NO_PARENT
    )
    if isinstance(outcome, Reset):
        addition, standing = await _reset(sitting, frame, order, outcome, hits)
        system, before, chain_number, parent_number = addition.system, [], number, None
    else:
        earlier, parent_number, addition, standing = outcome
        system, before, chain_number = earlier.system, earlier.messages, earlier.receipt.chain
    if consulted:
        honcho.add(addition, frame, consulted.for_thread(thread.stream), before, standing.size)

    recalled_from = {entry.stream for entry in addition.included if entry.part is Part.RECALL}
    epochs = {stream.ref.name: stream.epoch for stream in sitting.quoted if stream.ref.label in recalled_from}
    standing.recalled_epochs = epochs | standing.recalled_epochs
    standing.size += addition.tokens
    standing.tokens = scaled(standing.size, order.token_scale)
    standing.waiting_from, standing.open_calls = addition.waiting_from, addition.open_calls
    standing.caller = order.correlation
    await sitting.complete(standing)
    receipt = Receipt(number, chain_number, parent_number, thread.seq, settings, order.run_id, standing)
    return Context(thread.ref, receipt, system, [*before, *resolve(addition.messages, sitting.data_at)]), addition


async def _reset(
    sitting: Sitting, frame: ContextSettings, order: ContextOptions, why: Reset, hits: Sequence[Hit]
) -> tuple[Addition, ReceiptState]:
    handover = await sitting.thread.fold(Handover)
    loaded = await memory.load(sitting.rt, sitting.views, handover, 2 * frame.budget)
    gathered = await loader.gather(sitting.thread, frame, loaded, handover.through_seq)
    sitting.stored |= {event.seq: event for event in (*gathered.system, *gathered.recent)}
    try:
        addition = await offload.over(gathered.recent, rebuild.rebuild, frame, gathered)
    except rebuild.TooSmall as error:
        raise saver.too_small(error.smallest, order.max_tokens, order.token_scale) from None
    share = recall.share(frame.budget)
    if recall_search.notes_of(hits, recall_search.held_by(addition.included)):
        if addition.tokens + share > frame.budget:
            with suppress(rebuild.TooSmall):
                addition = await offload.over(
                    gathered.recent, rebuild.rebuild, replace(frame, budget=frame.budget - share), gathered
                )
        best = recall_search.notes_of(hits, recall_search.held_by(addition.included))
        recall.add(addition, recall.select(best, min(share, frame.budget - addition.tokens), addition))
    return addition, ReceiptState(
        frame.format.name,
        order.max_tokens,
        epoch=sitting.thread.stream.epoch,
        floor=sum(entry.tokens for entry in addition.included if entry.part in (Part.TOOLS, Part.SYSTEM)),
        reset=why,
        handover_seq=handover.seq,
        covered_through=handover.through_seq,
        covered_but_raw=any(seq in loaded.covered for seq in _told(addition.included)),
        cell_counts=loaded.cell_counts,
    )


async def _extend(
    sitting: Sitting, frame: ContextSettings, parent: Receipt, hits: Sequence[Hit]
) -> tuple[Context, int, Addition, ReceiptState] | Reset:
    thread, was = sitting.thread, parent.standing
    resource_moved = (
        sitting.resource is not None
        and was.resource is not None
        and was.resource_epoch != sitting.resource.stream.epoch
    )
    if (
        was.epoch != thread.stream.epoch
        or resource_moved
        or await recall_search.epoch_moved(sitting, was.recalled_epochs)
    ):
        return Reset.EPOCH
    if parent.seq > thread.seq or (sitting.resource and was.resource_seq > sitting.resource.seq):
        return Reset.NO_PARENT  # A concurrent request saw more than this one.
    if parent.number < oldest_kept(sitting.rt) or (restored := await restore(thread, parent)) is None:
        return Reset.NO_PARENT
    earlier, lineage = restored

    new: list[Event] = []
    async for page in thread.pages([Facet.MESSAGES], after=(was.waiting_from or parent.seq + 1) - 1, size=128):
        new += page
        if len(new) * content.MESSAGE_FRAMING > frame.budget:
            return Reset.BUDGET_FULL
    sitting.stored |= {event.seq: event for event in new}

    if new and was.covered_but_raw:
        return Reset.OBSERVED

    standing, changes = replace(was, reset=None), list[Note]()
    only_messages = sum(event.seq > parent.seq for event in new) == thread.seq - parent.seq
    if only_messages:
        sitting.used = was.used + sum(event.tokens for event in new if event.seq > parent.seq)
    if not only_messages or (sitting.resource and sitting.resource.seq != was.resource_seq):
        handover = await thread.fold(Handover)
        if handover.seq != was.handover_seq:
            return Reset.HANDOVER
        then = [view.as_of(parent.seq if view is thread else was.resource_seq) for view in sitting.views]
        before = await memory.load(sitting.rt, then, handover, 0)
        now = await memory.load(sitting.rt, sitting.views, handover, frame.budget)
        told = [*(seq for link in lineage.values() for seq in _told(link.inclusions())), *(e.seq for e in new)]
        newly_covered = any(seq in now.covered and seq not in before.covered for seq in told)
        if newly_covered or not now.covered.includes(before.covered):
            return Reset.OBSERVED
        changes, standing.cell_counts = memory_notes.changes(before.notes, now.notes), now.cell_counts

    repaired = frozenset(call_id for link in lineage.values() for call_id in link.repaired)
    crowded = any(entry.part in _IN_PLACE_OF_MESSAGES for entry in lineage[parent.chain].inclusions())
    state = extend.Parent(earlier.system, earlier.messages, was.size, was.floor, repaired, was.open_calls, crowded)
    addition = await offload.over(
        new, extend.extend, frame, state, new, changes, await _made_under(sitting, frame, earlier, new)
    )
    if isinstance(addition, Reset):
        return addition
    if hits:
        included = [*(entry for link in lineage.values() for entry in link.inclusions()), *addition.included]
        # Earlier recalls keep their places among the best hits, so the same query adds nothing a second time.
        best = recall_search.notes_of(
            hits, recall_search.held_by(entry for entry in included if entry.part is not Part.RECALL)
        )
        recalled = recall.select(best, recall.share(frame.budget), addition)
        held = recall_search.held_by(included)
        recall.add(addition, [note for note in recalled if (note.stream.label, note.seqs[0]) not in held])
        if was.size + addition.tokens > frame.budget:
            return Reset.BUDGET_FULL
    return earlier, max(lineage), addition, standing


def _told(included: Iterable[Inclusion]) -> list[int]:
    """The thread's messages that a context shows, whole or in part."""
    return [seq for entry in included if entry.part in (Part.MESSAGES, Part.TASK, Part.DIGEST) for seq in entry.seqs]


async def _made_under(
    sitting: Sitting, frame: ContextSettings, earlier: Context, new: Sequence[Event]
) -> Callable[[Event], bool]:
    """Tells whether a reply was made under this chain.

    A reply's `context_id` settles it. One without is taken to answer the thread's last context before it.
    """
    ref, connection, parent = sitting.thread.ref, sitting.thread.connection, earlier.receipt
    thinking = [e for e in new if frame.format.without_thinking(e.data["message"]) is not e.data["message"]]
    if not thinking:
        return lambda _: True
    ours = {id_of(ref, parent.number)}
    for named in {event.data["context_id"] for event in thinking if "context_id" in event.data} - ours:
        parsed = chain.parse_context_id(ref.tenant, ref.agent, named)
        twin = await receipts.get(connection, ref.id, parsed[1]) if parsed and parsed[0] == ref.id else None
        # Repeated and concurrent requests give one prefix several ids.
        restored = await restore(sitting.thread, twin) if twin and twin.settings == parent.settings else None
        if restored and (restored[0].system, restored[0].messages) == (earlier.system, earlier.messages):
            ours.add(named)
    other = await receipts.first_seq_after(connection, ref.id, parent)
    return lambda event: (
        event.data["context_id"] in ours if "context_id" in event.data else other is None or event.seq <= other
    )
