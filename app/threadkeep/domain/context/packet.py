"""The resume packet: what an agent needs to go on in a new window, as one markdown text."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from threadkeep.domain import quoting
from threadkeep.domain.context import notes
from threadkeep.domain.context.addition import Addition, Inclusion, Part
from threadkeep.domain.context.memory import Memory
from threadkeep.domain.context.notes import Note
from threadkeep.domain.context.rebuild import TooSmall, share_out
from threadkeep.domain.events import CRITICAL, NORMAL, Event
from threadkeep.domain.formats import content, is_system
from threadkeep.domain.streams import StreamRef
from threadkeep.domain.texts import speaker, text_of

TITLE = "# Resume\nWhere the work stands. Lines that start with > quote stored text."
_EVENT_CHARACTERS = 600
_ORDER = list(Part)


def build(thread: StreamRef, budget: int, memory: Memory, task: Event | None, latest: Sequence[Event]) -> Addition:
    """Nothing is required here: what is critical gets room first, and the gate reports what did not fit."""
    candidates = [replace(note, required=False, rank=(note.required, *note.rank)) for note in memory.notes]
    if task and not any(note.stream == thread and task.seq in note.seqs for note in candidates):
        candidates += [note for note in [notes.task_note(thread, task)] if not notes.states_task(candidates, note)]
    told = {seq for note in candidates if note.stream == thread for seq in note.seqs}
    candidates += [_event_note(thread, event) for event in latest if event.seq not in told and _worth_telling(event)]
    candidates.sort(key=lambda note: _ORDER.index(note.part))
    parts = {part: list(run) for part, run in groupby(candidates, lambda note: note.part)}

    smallest = _assemble(thread, memory, parts, 0)
    if smallest.tokens > budget:
        raise TooSmall(smallest)
    spare = budget - smallest.tokens
    while spare > 0:
        packet = _assemble(thread, memory, parts, spare)
        if packet.tokens <= budget:
            return packet
        spare -= max(packet.tokens - budget, spare // 20)
    return smallest


def _assemble(thread: StreamRef, memory: Memory, parts: dict[Part, list[Note]], spare: int) -> Addition:
    shares = dict.fromkeys(parts, 0)
    for part in (Part.STATE, Part.PROTECTED, Part.CELLS):
        standing = [note for note in parts.get(part, ()) if note.rank[0] or part is Part.STATE]
        shares[part] = min(notes.wanted(standing), spare)
        spare -= shares[part]
    # Other critical items may be many, so they leave a third for the handover and the rest.
    critical = [note for note in parts.get(Part.PROTECTED, ()) if note.rank[:2] == (False, CRITICAL)]
    for_critical = min(notes.wanted(critical), spare * 2 // 3)
    shares[Part.PROTECTED] += for_critical
    wants = {part: notes.wanted(members) - shares[part] for part, members in parts.items()}
    more = share_out(spare - for_critical, wants)

    packet, shown = Addition(omitted=list(memory.evicted)), []
    for part, members in parts.items():
        chosen, omitted = notes.select(members, shares[part] + more[part])
        shown += chosen
        packet.omitted += omitted
    notes.add_message(packet, shown, TITLE)
    if not shown:
        packet.messages.append(message := {"role": "user", "content": TITLE})
        packet.included.append(Inclusion(Part.FRAMING, thread.label, [], content.size(message)))
    return packet


def _worth_telling(event: Event) -> bool:
    if event.erased or event.type not in ("message.added", "activity.logged"):
        return False
    if event.type == "message.added":
        return event.importance >= NORMAL and not is_system(event.data["message"]) and bool(text_of(event).strip())
    # An activity of higher importance is a protected item, or was resolved.
    return event.importance == NORMAL


def _event_note(thread: StreamRef, event: Event) -> Note:
    kind = quoting.name(event.data["kind"]) if event.type == "activity.logged" else speaker(event)
    name, text = f"{kind} (event {event.seq})", quoting.shortened(text_of(event), _EVENT_CHARACTERS)
    return Note(Part.MESSAGES, thread, name, text, [event.seq], name, rank=(event.seq,))
