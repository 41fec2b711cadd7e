"""Resumes a run: a packet within its budget, with a receipt like any context, and the gate's verdict."""

from functools import partial

from threadkeep.domain import formats, gate
from threadkeep.domain.compaction.handover import Handover
from threadkeep.domain.context import packet, units
from threadkeep.domain.context.addition import Addition, Part, Reason, Reset
from threadkeep.domain.context.chain import Receipt, ReceiptState
from threadkeep.domain.context.memory import Memory
from threadkeep.domain.context.rebuild import TooSmall
from threadkeep.domain.events import CRITICAL, Event, Facet
from threadkeep.domain.items import Items
from threadkeep.domain.opening import Opening
from threadkeep.domain.streams import StreamRef
from threadkeep.domain.usage import HISTORY
from threadkeep.services import memory, offload
from threadkeep.services.contexts import saver
from threadkeep.services.contexts.receipts import Context, resolve
from threadkeep.services.contexts.saver import Sitting
from threadkeep.services.runtime import Runtime
from threadkeep.services.views import View
from threadkeep.services.writer import Attempt

_LATEST_EVENTS = 100
_SETTINGS = b"resume"


async def resume(
    rt: Runtime, ref: StreamRef, attempt: Attempt, max_tokens: int, run_id: str | None, risky_tool: str | None
) -> Context:
    return await saver.issue(rt, ref, attempt, partial(_compose, max_tokens, run_id, risky_tool))


async def _compose(
    max_tokens: int, run_id: str | None, risky_tool: str | None, sitting: Sitting
) -> tuple[Context, Addition]:
    thread = sitting.thread
    handover = await thread.fold(Handover)
    loaded = await memory.load(sitting.rt, sitting.views, handover, max_tokens)
    latest = await _latest(thread)
    sitting.stored |= {event.seq: event for event in latest}
    task_seq = (await thread.fold(Opening)).task
    task = (await thread.at([task_seq]))[task_seq] if task_seq and task_seq not in loaded.covered else None
    messages = [event for event in latest if event.facet == Facet.MESSAGES]
    observed = {event.seq for event in messages[:-1] if event.seq in loaded.covered}
    raw = [event for event in latest if event.seq > handover.through_seq and event.seq not in observed]
    try:
        addition = await offload.over(latest, packet.build, thread.ref, max_tokens, loaded, task, raw)
    except TooSmall as error:
        raise saver.too_small(error.smallest, max_tokens) from None

    format_ = formats.FORMATS[thread.stream.format or formats.DEFAULT]
    grouping = units.group(messages, format_)
    # A call that was given up on before the handover is history.
    unanswered = [seq for seq, why in grouping.repairs if why is Reason.UNANSWERED_CALL and seq > handover.through_seq]
    situation = gate.Situation(
        await thread.fold(Items),
        next((note.text for note in loaded.notes if (note.part, note.name) == (Part.STATE, "next_step")), None),
        handover,
        sorted({*unanswered, *gate.open_activity_calls(latest)}),
        _critical_left_out(loaded, addition),
        risky_tool,
    )
    standing = ReceiptState(
        format_.name,
        max_tokens,
        thread.stream.epoch,
        tokens=addition.tokens,
        size=addition.tokens,
        reset=Reset.REQUESTED,
        covered_through=handover.through_seq,
        cell_counts=loaded.cell_counts,
        concerns=[[concern.code, concern.detail] for concern in gate.concerns(situation)],
    )
    await sitting.complete(standing)
    number = saver.next_number()
    receipt = Receipt(number, number, None, thread.seq, _SETTINGS, run_id, standing)
    return Context(thread.ref, receipt, None, resolve(addition.messages, sitting.data_at)), addition


async def _latest(thread: View) -> list[Event]:
    newest_first: list[Event] = []
    async for page in thread.pages(HISTORY, newest_first=True, size=_LATEST_EVENTS):
        newest_first += [event for event in page if not event.erased]
        if len(newest_first) >= _LATEST_EVENTS:
            break
    return newest_first[::-1]


def _critical_left_out(loaded: Memory, addition: Addition) -> list[int]:
    shown = {(entry.stream, seq) for entry in addition.included for seq in entry.seqs}
    return [
        note.seqs[0]
        for note in loaded.notes
        if note.part in (Part.STATE, Part.PROTECTED)
        and note.rank[0] == CRITICAL
        and (note.stream.label, note.seqs[0]) not in shown
    ]
