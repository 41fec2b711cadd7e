"""Reads a stream as of one seq. Every view goes through here, so all agree on what is visible."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from threadkeep.domain import limits
from threadkeep.domain.events import Event, Facet
from threadkeep.domain.folds import Fold
from threadkeep.domain.streams import Stream, StreamRef
from threadkeep.domain.visibility import Visibility
from threadkeep.services import offload
from threadkeep.services.runtime import Runtime
from threadkeep.store import events, snapshots, streams
from threadkeep.store.events import Selection
from threadkeep.store.query import Connection
from threadkeep.store.snapshots import Snapshot

F = TypeVar("F", bound=Fold)

_SNAPSHOT_AFTER_EVENTS = 24
_SNAPSHOT_AFTER_SEQS = 1024


@dataclass(frozen=True)
class View:
    connection: Connection
    stream: Stream
    seq: int
    controls: Sequence[Event]
    visibility: Visibility

    @classmethod
    async def of(cls, connection: Connection, stream: Stream, as_of: int | None = None) -> "View":
        seq = stream.head if as_of is None else min(as_of, stream.head)
        view = cls(connection, stream, seq, (), Visibility())
        if not stream.epoch:
            return view
        controls = [event async for page in view.pages([Facet.CONTROL]) for event in page]
        return cls(connection, stream, seq, controls, Visibility(controls))

    @classmethod
    async def open(cls, connection: Connection, ref: StreamRef, as_of: int | None = None) -> "View":
        return await cls.of(connection, await streams.get(connection, ref), as_of)

    @property
    def ref(self) -> StreamRef:
        return self.stream.ref

    def as_of(self, seq: int) -> "View":
        """The stream as it was at an earlier seq."""
        controls = [event for event in self.controls if event.seq <= seq]
        return View(self.connection, self.stream, seq, controls, Visibility(controls))

    async def pages(
        self,
        facets: Sequence[str],
        *,
        after: int = 0,
        through: int | None = None,
        newest_first: bool = False,
        or_protected: bool = False,
        size: int = limits.PAGE_ITEMS,
    ) -> AsyncIterator[list[Event]]:
        """The visible events in `(after, through]`. Pages grow from `size`, and hidden stretches are not read."""
        through = self.seq if through is None else min(through, self.seq)
        hidden = self.visibility.hidden(facets)
        selection = Selection(facets, or_protected)
        while True:
            if span := hidden.around(through if newest_first else after + 1):
                after, through = (after, span[0] - 1) if newest_first else (span[1], through)
            if after >= through:
                return
            page, more = await events.page(
                self.connection,
                self.ref.id,
                selection,
                after=after,
                through=through,
                limit=size,
                newest_first=newest_first,
            )
            yield [event for event in page if self.visibility.shows(event)]
            if not more:
                return
            after, through = (after, page[-1].seq - 1) if newest_first else (page[-1].seq, through)
            size = min(size * 2, limits.PAGE_ITEMS)

    async def at(self, seqs: Iterable[int]) -> dict[int, Event]:
        """Events by seq, visible or not."""
        wanted = [seq for seq in seqs if seq <= self.seq]
        return {event.seq: event for event in await events.at(self.connection, self.ref.id, wanted)}

    async def last_event_id(self) -> str | None:
        found = await events.ids(self.connection, self.ref.id, after=self.seq - 1, through=self.seq)
        return found[0][1] if found else None

    async def fold(self, fold: type[F], *, through: int | None = None) -> F:
        """With `through`, only the events up to there, but still just those that are visible now."""
        through = self.seq if through is None else through
        snapshot = await self._snapshot(fold, through)
        state, start = (fold.restore(snapshot.state), snapshot.seq) if snapshot else (fold(), 0)
        folded = 0
        async for page in self.pages(fold.facets, after=start, through=through, or_protected=fold.reads_protected):
            await offload.over(page, state.apply_all, page)
            folded += len(page)
        if folded >= _SNAPSHOT_AFTER_EVENTS or through - start >= _SNAPSHOT_AFTER_SEQS:
            snapshot = Snapshot(through, self.visibility.mark(through), state.snapshot())
            await snapshots.save(self.connection, self.ref.id, fold.key(), self.stream.epoch, snapshot)
        return state

    async def _snapshot(self, fold: type[Fold], through: int) -> Snapshot | None:
        while through >= _SNAPSHOT_AFTER_EVENTS:
            snapshot = await snapshots.newest(self.connection, self.ref.id, fold.key(), through)
            if snapshot is None or snapshot.mark == self.visibility.mark(snapshot.seq):
                return snapshot
            through = snapshot.seq - 1
        return None


@asynccontextmanager
async def reading(rt: Runtime, ref: StreamRef, as_of: int | None = None) -> AsyncIterator[View]:
    """Needs no transaction: nothing at or below a seq changes, except by erasure."""
    async with rt.db.connection() as connection:
        yield await View.open(connection, ref, as_of)
