"""The one way into the log. A write is all or nothing, and a repeat of it writes nothing."""

import random
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from threadkeep.domain import texts
from threadkeep.domain.artifacts import Artifact, set_aside
from threadkeep.domain.errors import Code, Refusal
from threadkeep.domain.events import Draft, Facet
from threadkeep.domain.jobs import JobKind
from threadkeep.domain.redaction import Redactor
from threadkeep.domain.streams import Stream, StreamRef
from threadkeep.services import offload, preconditions
from threadkeep.services.runtime import Runtime
from threadkeep.services.views import View
from threadkeep.store import artifacts, events, jobs, streams, writes
from threadkeep.store.events import Append, Conditions, NewEvent
from threadkeep.store.query import Connection
from threadkeep.telemetry import metrics


@dataclass
class Attempt:
    """One try at a write, which may be a repeat of an earlier one."""

    key: str | None = None
    request: Any = None
    """What was asked. A repeat under the same key must ask the same."""
    expected_seq: int | None = None
    size: int = 0
    replayed: bool = False
    """Set when the answer is that of an earlier attempt."""


@dataclass(frozen=True)
class Written:
    seq: int
    events: list[tuple[int, str]]
    """The seq and id of each."""


@dataclass(frozen=True)
class _Batch:
    rows: list[NewEvent]
    artifacts: list[Artifact]
    redacted: bool


Decision = Callable[[View], Awaitable[Sequence[Draft]]]


async def append(
    rt: Runtime,
    ref: StreamRef,
    attempt: Attempt,
    drafts: Sequence[Draft],
    *,
    format: str | None = None,
    message_field: str = "messages[{}]",
    resource: str | None = None,
) -> Written:
    """Appends events that do not depend on what the stream holds. The ordinary case takes one round trip.

    `message_field` is how a refusal names the message at an index of the request.
    """
    # Redaction comes before the policy is known. Only a batch that it changed has to wait for the stream's row.
    redactor = rt.redactor(ref.tenant)
    terms, batch = await offload.by_size(
        attempt.size,
        lambda: (
            _terms(rt, attempt, format=format, resource=resource, work=_work(rt, drafts)),
            _batch(rt, ref, drafts, redactor),
        ),
    )
    ordinary = not (batch.artifacts or batch.redacted or preconditions.refer_to_others(drafts))
    if ordinary and (head := await rt.appender.append(Append(ref.id, terms, batch.rows))) is not None:
        return _written(head, batch.rows)
    async with rt.db.transaction() as connection:
        stream = await streams.lock(connection, ref)
        refuse_erased(stream)
        if earlier := await _by_key(connection, ref, terms) or await _by_ids(connection, ref, batch.rows):
            attempt.replayed = True
            return earlier
        view = await _admit(connection, stream, terms)
        terms = replace(terms, format=await preconditions.settle_format(view, drafts, format, message_field))
        await preconditions.check_references(view, drafts)
        if batch.redacted and not rt.policy(stream).redact:
            batch = await offload.by_size(attempt.size, lambda: _batch(rt, ref, drafts, None))
        return await _insert(view, terms, batch)


async def decide(
    rt: Runtime,
    ref: StreamRef,
    attempt: Attempt,
    decision: Decision,
    *,
    by_caller: bool = True,
    resource: str | None = None,
    reopen: bool = False,
) -> Written:
    """Appends what `decision` makes of the stream, with no other write in between.

    The decision runs inside the transaction. It may write more through the view's connection, and may change the
    view's `stream`. It does not run for a repeat, so callers fold their answer from what was written.
    """
    terms = _terms(rt, attempt, by_caller=by_caller, resource=resource)
    async with rt.db.transaction() as connection:
        stream = await streams.lock(connection, ref)
        if earlier := await _by_key(connection, ref, terms):
            attempt.replayed = True
            return earlier
        view = await _admit(connection, replace(stream, erased_at=None) if reopen else stream, terms)
        drafts = await decision(view)
        batch = await offload.by_size(attempt.size, lambda: _batch(rt, ref, drafts, redactor_of(rt, view.stream)))
        written = await _insert(view, replace(terms, work=_work(rt, drafts)), batch)
    for draft in drafts:
        if draft.facet == Facet.COMPACTIONS:
            metrics.compactions.labels(draft.type.removeprefix("compaction.")).inc()
    return written


def redactor_of(rt: Runtime, stream: Stream) -> Redactor | None:
    return rt.redactor(stream.ref.tenant) if rt.policy(stream).redact else None


def refuse_erased(stream: Stream) -> None:
    if stream.erased_at is not None:
        raise Refusal(Code.STREAM_ERASED, f"This {stream.ref.kind} was erased. PUT it to open it anew.")


def refuse_missing(stream: Stream) -> None:
    refuse_erased(stream)
    if not stream.exists:
        raise Refusal(Code.NOT_FOUND, f"There is no such {stream.ref.kind}. The first write to it creates it.")


async def append_within(rt: Runtime, view: View, drafts: Sequence[Draft], *, by_caller: bool = True) -> Written:
    """Appends to a stream that the view's transaction has locked, and saves the view's `stream`."""
    batch = _batch(rt, view.ref, drafts, redactor_of(rt, view.stream))
    return await _insert(view, Conditions(by_caller=by_caller, work=_work(rt, drafts)), batch)


def key_conflict() -> Refusal:
    detail = "This Idempotency-Key was used for another request. Use a new key for new content."
    return Refusal(Code.ID_CONFLICT, detail, field="Idempotency-Key")


def _terms(rt: Runtime, attempt: Attempt, **others: Any) -> Conditions:
    return Conditions(
        attempt.key, rt.fingerprint(attempt.request) if attempt.key else None, attempt.expected_seq, **others
    )


def _work(rt: Runtime, drafts: Sequence[Draft]) -> str:
    return rt.work_caused_by(frozenset(draft.facet for draft in drafts))


def _batch(rt: Runtime, ref: StreamRef, drafts: Sequence[Draft], redactor: Redactor | None) -> _Batch:
    kept = [redactor.draft(draft) for draft in drafts] if redactor else drafts
    batch = _Batch([], [], any(new is not old for new, old in zip(kept, drafts, strict=True)))
    anchor = next((draft.id for draft in drafts if draft.id), None)
    for index, draft in enumerate(drafts):
        # Beside an event with the caller's id, the others get ids that a repeat of the batch would get again.
        id_ = draft.id or (str(uuid5(NAMESPACE_OID, f"{index} {anchor}")) if anchor else _new_id())
        sent = rt.fingerprint(draft.as_sent) if anchor else None
        draft, artifact = set_aside(kept[index], ref)
        batch.rows.append(NewEvent.of(draft, id=id_, hash=sent, tokens=texts.tokens_of(draft)))
        if artifact:
            batch.artifacts.append(artifact)
    return batch


def _new_id() -> str:
    """A version 7 UUID. They rise with time, so the index on ids grows at one end."""
    now, rest = f"{time.time_ns() // 1_000_000:012x}", f"{random.getrandbits(80):020x}"
    return f"{now[:8]}-{now[8:]}-7{rest[:3]}-{'89ab'[int(rest[3], 16) % 4]}{rest[4:7]}-{rest[7:19]}"


async def _by_key(connection: Connection, ref: StreamRef, terms: Conditions) -> Written | None:
    if terms.key is None or (write := await writes.find(connection, ref.id, terms.key)) is None:
        return None
    if write.hash not in (None, terms.key_hash):
        raise key_conflict()
    return Written(
        write.through_seq, await events.ids(connection, ref.id, after=write.after_seq, through=write.through_seq)
    )


async def _by_ids(connection: Connection, ref: StreamRef, rows: Sequence[NewEvent]) -> Written | None:
    stored = await events.with_ids(connection, ref.id, [row.id for row in rows if row.hash])
    if not stored:
        return None
    for index, row in enumerate(rows):
        if row.id not in stored:
            detail = (
                "Some events of this batch are stored and some are new. Repeat a batch whole, or send new ids only."
            )
        elif not stored[row.id]["erased"] and stored[row.id]["hash"] != row.hash:
            detail = f"The event at seq {stored[row.id]['seq']} has this id and other content. Use a new id."
        else:
            continue
        raise Refusal(Code.ID_CONFLICT, detail, field=f"events[{index}].id")
    found = [(stored[row.id]["seq"], row.id) for row in rows]
    return Written(max(seq for seq, _ in found), found)


async def _admit(connection: Connection, stream: Stream, terms: Conditions) -> View:
    refuse_erased(stream)
    preconditions.check_expected_seq(stream, terms.expected_seq)
    await join_resource(connection, stream, terms.resource)
    return await View.of(connection, stream)


async def join_resource(connection: Connection, thread: Stream, name: str | None) -> None:
    if resource := preconditions.join_resource(thread, name):
        owner = await streams.get(connection, resource)
        # Held, so that erasing the resource cannot miss a thread that is just joining it.
        owner = await (streams.hold if owner.exists else streams.lock)(connection, resource)
        refuse_erased(owner)
        if not owner.exists:
            await streams.save(connection, owner)
        if thread.head:
            # What the thread already holds moves to the resource's index.
            await jobs.request(connection, thread.ref.id, JobKind.INDEX, thread.head)


async def _insert(view: View, terms: Conditions, batch: _Batch) -> Written:
    await streams.save(view.connection, view.stream)
    for artifact in batch.artifacts:
        await artifacts.insert(view.connection, view.ref.id, artifact)
    head = await events.append(view.connection, Append(view.ref.id, terms, batch.rows))
    assert head is not None, "every term was checked under the lock"
    return _written(head, batch.rows)


def _written(head: int, rows: Sequence[NewEvent]) -> Written:
    return Written(head, [(seq, row.id) for seq, row in enumerate(rows, start=head - len(rows) + 1)])
