// One event, whole, with what can be done about it.

import { END, get } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { read } from "../../core/formats.js";
import { EVICTIONS, familyOf } from "../../core/glossary.js";
import { gist } from "../../core/log.js";
import { address, apiPath, contextAddress } from "../../core/places.js";
import { number } from "../../core/words.js";
import { eraseButton, pinButton, rollBackButton } from "../../parts/actions.js";
import { eventChip, eventRow } from "../../parts/events.js";
import {
  card,
  columns,
  facts,
  fold,
  json,
  link,
  named,
  note,
  padded,
  runLink,
  stack,
  text,
  time,
} from "../../parts/layout.js";
import { message } from "../../parts/message.js";
import { panel } from "../../parts/panel.js";
import { cellsOf } from "./cells.js";

const IMPORTANCE = ["Trace", "Normal", "Decision or result", "Critical"];
const AROUND = 2;

async function contextOf(stream, event) {
  if (event.type !== "message.added" || event.erased || read(event.data.message).role !== "assistant") return null;
  if (event.data.context_id) return { id: event.data.context_id, label: "The one that it answered" };
  const params = { thread: stream.place.name, as_of: event.seq - 1, newest_first: true, limit: 1 };
  const [last] = (await get(apiPath({ agent: stream.place.agent }, "contexts"), params, stream.signal)).items;
  return last && { id: last.id, label: "The last one before it" };
}

async function isHidden(stream, { seq, type, erased }) {
  if (type !== "message.added" || erased || seq > (stream.at ?? END)) return false;
  return !(await stream.get("messages", { after: seq - 1, before: seq + 1 })).items.length;
}

async function load(stream, seq) {
  const event = await stream.get(["events", seq], { as_of: null });
  const { scope, cell: id } = event.data;
  const [context, hidden, cells, near] = await Promise.all([
    contextOf(stream, event),
    isHidden(stream, event),
    familyOf(event.type) === "cells" && id ? cellsOf(stream, scope) : [],
    stream.get("events", { after: Math.max(seq - AROUND - 1, 0), as_of: seq + AROUND }),
  ]);
  return { event, context, hidden, cell: cells.find((cell) => cell.id === id), near: near.items };
}

function content(stream, event) {
  const { data, seq } = event;
  if (event.erased) return padded(note("This event was erased. Only its place in the log is left."));
  if (event.type === "message.added") return message(read(data.message), seq, { open: true, most: 20_000 });
  const family = familyOf(event.type);
  const isListed = family === "document" || (family === "compactions" && stream.isThread);
  return padded(
    data.cell && h("h3", null, named(`${data.scope} / ${data.cell}`)),
    text(typeof data.text === "string" ? data.text : (event.summary ?? gist(event)), { most: 20_000 }),
    data.content != null && json(data.content, 20_000),
    isListed &&
      link(stream.address([family, seq]), family === "document" ? "See what it changed" : "See this compaction"),
  );
}

function warning(stream, { event, hidden, cell }) {
  const words = [
    hidden && "This message is not in the conversation: it was retracted, cleared or rolled back.",
    cell?.hidden && `This cell is hidden from contexts, because ${EVICTIONS[cell.hidden]}.`,
    cell &&
      cell.seq > event.seq && [
        "Its text was replaced in ",
        link(stream.address(["events", cell.seq]), `#${cell.seq}`),
        ".",
      ],
    stream.at !== null && event.seq > stream.at && "This event comes after the point that the slider is on.",
  ].filter(Boolean);
  return words.map((sentence) => h("p", { class: "warning" }, sentence));
}

function draw(stream, found) {
  const { event, context, cell, near } = found;
  const { place } = stream;
  const actions = [
    cell && stream.at === null && pinButton(place, cell.scope, cell.id, cell.pinned),
    stream.isThread && h("a", { class: "button", href: address(place, "", { at: event.seq }) }, "Thread at this point"),
    stream.isThread && stream.at === null && near.at(-1).seq > event.seq && rollBackButton(stream, event.seq),
    !event.erased && familyOf(event.type) !== "removals" && eraseButton(place, event.seq),
  ];
  const about = facts({
    Type: h("code", null, event.type),
    Recorded: time(event.recorded_at),
    Occurred: event.occurred_at && time(event.occurred_at),
    Run: runLink(event.run_id),
    Context: context && link(contextAddress(place.agent, context.id), context.label),
    Actor: event.actor && named(event.actor),
    Importance: IMPORTANCE[event.importance],
    Tokens: number(event.tokens),
    Id: h("code", null, named(event.id)),
  });
  const rows = near.map((other) =>
    h("li", { "aria-current": other.seq === event.seq && "true" }, eventRow(place, other, null, { at: stream.at })),
  );
  return columns(
    "sided",
    stack(
      card(
        `Event #${event.seq}`,
        eventChip(event),
        warning(stream, found),
        content(stream, event),
        h("footer", { class: "actions" }, actions),
      ),
      card("Around it", null, h("ol", { class: "rows" }, rows)),
      fold("raw", "The event as JSON", json(event, 50_000)),
    ),
    card("Details", null, about),
  );
}

export const eventTab = (stream, seq) =>
  panel(
    () => load(stream, seq),
    (found) => draw(stream, found),
  );
