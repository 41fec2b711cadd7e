"""Appends a verified transcript to a thread as ordinary turns, all or nothing."""

from collections.abc import Iterator
from itertools import islice
from typing import IO

from threadkeep.domain import jsontext, limits
from threadkeep.domain.access import Grant
from threadkeep.domain.event_types.messages import MESSAGE_ADDED
from threadkeep.domain.events import Draft, Event, Facet
from threadkeep.domain.redaction import report
from threadkeep.domain.streams import StreamRef
from threadkeep.domain.transfer import transcripts
from threadkeep.domain.visibility import Visibility
from threadkeep.domain.warnings import Warnings
from threadkeep.scheduling import offload
from threadkeep.services import writer
from threadkeep.services.runtime import Runtime
from threadkeep.services.transfer.import_commit import Imported, conflict
from threadkeep.services.views import View
from threadkeep.store import streams
from threadkeep.store.events import PAGE_BYTES

Lines = Iterator[tuple[int, Draft]]


async def transcribe(
    rt: Runtime, grant: Grant, thread: StreamRef, resource: str | None, text: IO[str], warnings: Warnings
) -> Imported:
    count, format_ = await offload.long(transcripts.verify, text)
    text.seek(0)
    given = ((line, Draft(MESSAGE_ADDED.name, {"message": message})) for line, message in transcripts.messages(text))
    async with rt.db.transaction() as connection:
        stream = await streams.lock(connection, thread)
        grant.check_stream(stream)
        writer.refuse_erased(stream)
        # Hidden messages count too, or a repeat would bring back what was retracted or erased.
        view = View(connection, stream, stream.head, Visibility())
        skipped, head = 0, stream.head
        async for page in view.pages([Facet.MESSAGES]):
            await offload.long(_pass_over, rt, view, page, given, warnings)
            skipped += len(page)
        await writer.join_resource(connection, stream, resource)
        stream.format = format_ or stream.format
        await streams.save(connection, stream)
        turns = _turns(given)
        while turn := await offload.long(lambda: next(turns, None)):
            head = (await writer.append_within(rt, view, turn, warnings=warnings)).seq
    return Imported(1, count - skipped, skipped, head)


def _pass_over(rt: Runtime, view: View, stored: list[Event], given: Lines, warnings: Warnings) -> None:
    expected = list(islice(given, len(stored)))
    redactor = rt.redactor(view.ref.tenant)
    for event, (line, draft) in zip(stored, expected, strict=False):
        if event.erased or _canonical(event) == _canonical(draft):
            continue
        if _canonical(event) != _canonical(redacted := redactor.draft(draft)):
            raise conflict(view.ref, f"its message at seq {event.seq} differs", seq=event.seq, line=line)
        warnings.add(report.between(report.body_of(draft), report.body_of(redacted), event.seq))
    if len(expected) < len(stored):
        raise conflict(view.ref, "it has more messages than the file")


def _canonical(event: Event | Draft) -> bytes:
    return jsontext.encode(event.data["message"], sort_keys=True)


def _turns(given: Lines) -> Iterator[list[Draft]]:
    """A turn starts with a user's message, or once the one before is as large as a write should be."""
    turn: list[Draft] = []
    size = 0
    for _, draft in given:
        if turn and (
            transcripts.opens_turn(draft.data["message"]) or len(turn) == limits.BATCH_EVENTS or size > PAGE_BYTES
        ):
            yield turn
            turn, size = [], 0
        turn.append(draft)
        size += len(_canonical(draft))
    if turn:
        yield turn
