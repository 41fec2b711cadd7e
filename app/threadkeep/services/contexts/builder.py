"""The one path of turns, contexts and resumes: load, plan, save. It calls no chat model.

A request has up to three ways through it, each safer and slower than the one before:

1. A turn plans from what this process remembers, and the one statement that saves it checks that this still holds.
2. It reads where the thread stands, and still takes no lock until it saves.
3. It holds the thread's lock from the start. So concurrent turns all succeed, one after another.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from threadkeep.domain import formats
from threadkeep.domain.access import Grant
from threadkeep.domain.context import planner, resume
from threadkeep.domain.context.addition import Reset
from threadkeep.domain.context.chain import Context, Receipt
from threadkeep.domain.context.inputs import Heads, Inputs
from threadkeep.domain.context.memory import StreamMemory
from threadkeep.domain.context.resume import ResumeOptions
from threadkeep.domain.context.settings import ContextOptions, ContextSettings
from threadkeep.domain.errors import Code, Refusal
from threadkeep.domain.events import Draft, Event
from threadkeep.domain.redaction import report
from threadkeep.domain.streams import Stream, StreamRef
from threadkeep.domain.warnings import WriteWarning
from threadkeep.scheduling import offload
from threadkeep.services import writer
from threadkeep.services.batches import PreparedAppend, Written
from threadkeep.services.contexts import history, honcho_insight, loader, recall_search, receipts, resending, saver
from threadkeep.services.contexts.honcho_insight import HonchoAnswer
from threadkeep.services.contexts.recall_search import NotThorough, Question, Search
from threadkeep.services.contexts.resending import Resent
from threadkeep.services.runtime import Runtime
from threadkeep.services.writer import Attempt
from threadkeep.store import receipts as receipt_rows
from threadkeep.store import streams, turns
from threadkeep.store.query import Connection
from threadkeep.telemetry import metrics

_TRIES = 8
"""Under the lock, a try fails only if a resource or a thread that it quotes was erased or rolled back meanwhile."""
_WHOLE_SEARCHES, _SEARCHES = 2, 4
"""A turn must get through however often that happens. So it first recalls less, and then nothing."""


@dataclass(frozen=True)
class Outcome:
    context: Context
    written: Written | None = None
    memory: Sequence[StreamMemory] = ()
    """What a child could be planned from. Empty for a resume and for a repeat."""
    streams: Sequence[Stream] = ()
    """As they stand after the turn."""
    hidden: Sequence[int] = ()
    """The messages that the turn's history no longer had."""


@dataclass(frozen=True)
class _Request:
    grant: Grant
    thread: StreamRef
    attempt: Attempt
    key_hash: bytes | None
    options: ContextOptions | ResumeOptions
    as_sent: ContextOptions | None = None
    """The options before redaction, for a thread whose policy turns it off."""
    append: PreparedAppend | None = None
    question: Question | None = None
    honcho: HonchoAnswer | None = None
    replaced: Sequence[WriteWarning] = ()
    """What redaction replaced in the options."""
    resent: Resent | None = None
    """A history. `append` then has no events until the history is lined up with the thread."""


async def take_turn(
    rt: Runtime,
    grant: Grant,
    thread: StreamRef,
    attempt: Attempt,
    options: ContextOptions,
    messages: Sequence[Draft] = (),
    resource: str | None = None,
    resent: Resent | None = None,
) -> Outcome:
    """Appends the messages or what is new in the history, and builds the next context. It does both or neither."""
    grant.check_resources(options.resources)
    append = None
    if messages or resent or resource is not None or attempt.expected_seq is not None:
        batch = {f"messages[{index}]": draft.data for index, draft in enumerate(messages)}
        format_ = formats.of_batch(batch.values())
        formats.check_usable(batch)
        append = await writer.prepare(rt, thread, attempt, messages, format=format_, resource=resource)
    redactor = rt.redactor(thread.tenant)

    def protect() -> tuple[ContextOptions, bytes | None, list[WriteWarning]]:
        kept = redactor.value(sent := {"system": options.system, "correlation": options.correlation})
        key_hash = append.conditions.key_hash if append else _key_hash(rt, attempt)
        return replace(options, **kept), key_hash, report.between(sent, kept)

    redacted, key_hash, replaced = await offload.by_size(attempt.size, protect)
    question = await offload.by_size(attempt.size, Question.of, options, messages, resent, resource)
    honcho = await honcho_insight.consult(rt, thread) if options.honcho else None
    request = _Request(grant, thread, attempt, key_hash, redacted, options, append, question, honcho, replaced, resent)
    with suppress(NotThorough):
        return await _run(rt, request, quick=True)
    return await _run(rt, request)


async def build_resume(
    rt: Runtime, grant: Grant, thread: StreamRef, attempt: Attempt, options: ResumeOptions
) -> Context:
    return (await _run(rt, _Request(grant, thread, attempt, _key_hash(rt, attempt), options))).context


def _key_hash(rt: Runtime, attempt: Attempt) -> bytes | None:
    return rt.fingerprint(attempt.request) if attempt.key else None


async def _run(rt: Runtime, request: _Request, *, quick: bool = False) -> Outcome:
    for tries in range(_TRIES):
        search = await _search(rt, request, quick=quick and not tries) if tries < _SEARCHES else None
        search = replace(search, settles=True) if search and tries >= _WHOLE_SEARCHES else search
        with suppress(saver.Conflict):
            unlocked = None if tries else await _try_unlocked(rt, request, search)
            outcome = unlocked or await _try_locked(rt, request, search)
            if outcome.memory:
                # The answer need not wait for this.
                asyncio.get_running_loop().call_soon(rt.contexts.put, outcome.context, outcome.memory, outcome.streams)
            if not request.attempt.replayed:
                metrics.contexts.inc()
                if reset := outcome.context.receipt.state.reset:
                    metrics.resets.labels(reset).inc()
            return outcome
    raise Refusal(Code.OVERLOADED, "The thread kept changing while its context was being built. Ask again.")


async def _search(rt: Runtime, request: _Request, *, quick: bool) -> Search | None:
    question, options = request.question, request.as_sent
    if question is None or options is None:
        return None
    seen = rt.contexts.stream(request.thread) if quick and options.recall and not options.fresh else None
    if seen and question.joins in (None, seen.stream.resource):
        settings = _settings(rt, request, seen.stream)[1]
        if parent := rt.contexts.context(request.thread, settings.hash):
            return await recall_search.quick(rt, seen.stream, question, settings, parent.context)
    return await recall_search.thorough(rt, request.thread, question, ContextSettings.of(request.thread, None, options))


async def _try_unlocked(rt: Runtime, request: _Request, search: Search | None) -> Outcome | None:
    """None if the request needs a closer look."""
    append = request.append
    if append and rt.distributed and rt.contexts.stream(request.thread):
        return None

    async with rt.db.connection() as connection:
        seen = rt.contexts.stream(request.thread) if append else None
        if seen and request.grant.reaches(seen.stream):
            with suppress(saver.Conflict), _doubting_refusals():
                if ready := await _if_ordinary(rt, connection, request, seen.stream):
                    options, settings = _settings(rt, ready, seen.stream)
                    if heads := await loader.guess_heads(rt, connection, seen.stream, settings):
                        return await _context(rt, connection, ready, heads, options, settings, search, locked=False)
        thread, newest, key_is_used = await turns.head(connection, request.thread, request.attempt.key)
        _check_access(request, thread)
        if key_is_used:
            return None
        if (append and rt.distributed) or not (ready := await _if_ordinary(rt, connection, request, thread)):
            await loader.fold_ahead(connection, thread)
            return None
        return await _from_head(rt, connection, ready, thread, newest, search, locked=False)


async def _if_ordinary(rt: Runtime, connection: Connection, request: _Request, thread: Stream) -> _Request | None:
    """The request with its history lined up, if its append needs no lock."""
    if request.append and request.resent and request.append.is_ordinary(thread, rt.policy(thread)):
        append = await resending.line_up(rt, connection, thread, request.resent, request.append)
        request = replace(request, append=append)
    return request if request.append is None or request.append.is_ordinary(thread, rt.policy(thread)) else None


@contextmanager
def _doubting_refusals() -> Iterator[None]:
    """A refusal that rests on a guess may be wrong, so the request goes on to read the heads."""
    try:
        yield
    except Refusal as refusal:
        if refusal.code is Code.OVERLOADED:
            raise


async def _try_locked(rt: Runtime, request: _Request, search: Search | None) -> Outcome:
    async with rt.db.transaction() as connection:
        await streams.lock(connection, request.thread)
        thread, newest, key_is_used = await turns.head(connection, request.thread, request.attempt.key)
        _check_access(request, thread)
        if key_is_used and (earlier := await _repeat(connection, request)):
            request.attempt.replayed = True
            _warn_of_options(rt, request, thread)
            return await _with_hidden(connection, thread, earlier) if request.resent else earlier
        if (append := request.append) and request.resent:
            append = await resending.line_up(rt, connection, thread, request.resent, append)
        append = append and await writer.admit(rt, connection, thread, append)
        if not (append and append.changes_visibility):
            request = replace(request, append=append)
            return await _from_head(rt, connection, request, thread, newest, search, locked=True)
        # What is hidden changes every fold, so the context is planned from the log as this transaction has it.
        written = await writer.insert(connection, thread, append)
        before, thread = thread, await streams.get(connection, request.thread)
        search = search and await search.after_hiding(before, thread, resending.hides_from(append))
        outcome = await _from_head(rt, connection, replace(request, append=None), thread, newest, search, locked=True)
        request.attempt.warnings.add(append.warnings(written))
        return await _with_hidden(connection, thread, replace(outcome, written=written))


async def _with_hidden(connection: Connection, thread: Stream, outcome: Outcome) -> Outcome:
    if outcome.written is None:
        return outcome
    hidden, written = await resending.hidden_by(connection, thread, outcome.written)
    return replace(outcome, written=written, hidden=hidden)


def _check_access(request: _Request, thread: Stream) -> None:
    """On the very row that the context is built from, since a name may change hands while a request is on its way."""
    writer.refuse_erased(thread)
    request.grant.check_stream(thread)


async def _repeat(connection: Connection, request: _Request) -> Outcome | None:
    """The answer that the key was given before. None if the key has served only a plain append."""
    assert request.attempt.key is not None
    written = await writer.repeated(connection, request.attempt, request.append) if request.append else None
    earlier = await receipt_rows.by_key(connection, request.thread.id, request.attempt.key)
    if earlier and earlier.key_hash != request.key_hash:
        raise writer.key_conflict()
    if earlier and not request.grant.reaches_receipt(earlier.receipt):
        raise receipts.gone()
    if earlier and (context := await receipts.restore(connection, request.thread, earlier.receipt)):
        return Outcome(context, written)
    if written and written.events:
        detail = (
            "This turn's messages are stored, but its context has expired or held text that was erased. "
            "Do not send them again: ask for a turn without messages."
        )
        raise Refusal(Code.CONTEXT_GONE, detail, seq=written.seq)
    if earlier or written:
        raise receipts.gone()
    return None


def _warn_of_options(rt: Runtime, request: _Request, thread: Stream) -> None:
    if request.replaced and rt.policy(thread).redact:
        request.attempt.warnings.add(request.replaced)


def _settings(rt: Runtime, request: _Request, thread: Stream) -> tuple[ContextOptions, ContextSettings]:
    options = request.options if rt.policy(thread).redact else request.as_sent
    assert isinstance(options, ContextOptions)
    return options, ContextSettings.of(thread.ref, _format_after(request, thread), options)


def _format_after(request: _Request, thread: Stream) -> str | None:
    return (request.append and request.append.conditions.format) or thread.format


async def _from_head(
    rt: Runtime,
    connection: Connection,
    request: _Request,
    thread: Stream,
    newest: Receipt | None,
    search: Search | None,
    *,
    locked: bool,
) -> Outcome:
    """`newest` is the thread's newest receipt, with whatever settings."""
    if isinstance(request.options, ResumeOptions):
        inputs, views = await loader.for_resume(rt, connection, thread)
        latest = await history.for_resume(views, inputs, request.options.max_tokens)
        size = offload.size_of(latest.latest) + sum(stream.characters for stream in inputs.memory)
        plan = await offload.by_size(size, resume.plan, inputs, request.options, latest)
        await saver.save(connection, plan, None, request.attempt.key, request.key_hash, locked=locked)
        return Outcome(plan.context)
    options, settings = _settings(rt, request, thread)
    if newest and newest.settings != settings.hash:
        newest = await receipt_rows.newest(connection, thread.ref.id, settings.hash)
    heads = await loader.read_heads(rt, connection, thread, newest, settings.resources)
    return await _context(rt, connection, request, heads, options, settings, search, locked=locked)


async def _context(
    rt: Runtime,
    connection: Connection,
    request: _Request,
    heads: Heads,
    options: ContextOptions,
    settings: ContextSettings,
    search: Search | None,
    *,
    locked: bool,
) -> Outcome:
    thread, append = heads.thread, request.append
    if heads.newest and not request.grant.reaches_receipt(heads.newest):
        heads = replace(heads, newest=None)
    if search and not search.holds_for(heads):
        if not search.settles or search.thread.resource != thread.resource:
            raise saver.Conflict
        search = await search.without_moved(heads)
    pending = append.events_after(thread.head) if append else []
    inputs, views = await loader.for_context(rt, connection, heads, options, settings, pending)
    if search:
        search.check_serves(inputs)
        inputs = replace(inputs, recalled=search.recalled)
    elif inputs.parent and inputs.parent.context.receipt.state.recall_size:
        inputs = replace(inputs, recalled=await recall_search.only_retired(rt, connection, thread))
    if request.question and not search:
        inputs = replace(inputs, recalled=replace(inputs.recalled, complete=False))
    if request.honcho:
        inputs = replace(inputs, honcho=request.honcho.for_thread(thread))

    size = request.attempt.size
    while isinstance(
        plan := await offload.by_size(size + _work(inputs), planner.plan, inputs, options, settings), Reset
    ):
        if search and search.is_quick:
            raise NotThorough
        inputs = replace(inputs, history=await history.for_reset(views, inputs, settings))
    await saver.save(connection, plan, append, request.attempt.key, request.key_hash, locked=locked)
    written = None
    if append:
        written = append.written_after(thread.head)
        request.attempt.warnings.add(append.warnings(written))
    _warn_of_options(rt, request, thread)

    if pending:
        seq = pending[-1].seq
        heads = replace(heads, thread=replace(thread, head=seq, caller_seq=seq, format=_format_after(request, thread)))
    return Outcome(plan.context, written, inputs.memory, heads.streams)


def _work(inputs: Inputs) -> int:
    """What planning reads, in characters: whatever changed and, for a reset, all of the memory."""
    read: list[Event] = []
    size = inputs.recalled.characters
    if parent := inputs.parent:
        read += [*(parent.messages or ()), *(event for texts in parent.texts.values() for event in texts.values())]
        size += sum(change.after.characters + change.before.characters for change in parent.changes)
    if inputs.history:
        read += [*inputs.history.recent, *inputs.history.system, *filter(None, [inputs.history.task])]
        size += sum(stream.characters for stream in inputs.memory)
    return size + offload.size_of(read)
