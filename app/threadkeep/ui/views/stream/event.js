// One event, whole, with what can be done about it.

import { END } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { EVICTIONS, familyOf } from "../../core/glossary.js";
import { gist, rollbacksOf } from "../../core/log.js";
import { address, contextAddress, messageAddress } from "../../core/places.js";
import { contextOfReply } from "../../core/replies.js";
import { number } from "../../core/words.js";
import { pinButton, rollBackButton, undoButton } from "../../parts/actions.js";
import { eraseButton } from "../../parts/erasure.js";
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
  structured,
  text,
  time,
} from "../../parts/layout.js";
import { message } from "../../parts/message.js";
import { panel } from "../../parts/panel.js";
import { cellsOf } from "./cells.js";

const IMPORTANCE = ["Trace", "Normal", "Decision or result", "Critical"];
const AROUND = 2;

async function isHidden(stream, { seq, type, erased }) {
  if (type !== "message.added" || erased || seq > (stream.at ?? END)) return false;
  return !(await stream.get("messages", { after: seq - 1, before: seq + 1 })).items.length;
}

async function load(stream, seq) {
  const { place, signal } = stream;
  const event = await stream.get(["events", seq], { as_of: null, neutral: true });
  const { scope, cell: id } = event.data;
  const [context, hidden, cells, near, rollbacks] = await Promise.all([
    event.neutral?.role === "assistant" ? contextOfReply(place, event, signal) : null,
    isHidden(stream, event),
    familyOf(event.type) === "cells" && id ? cellsOf(stream, scope) : [],
    stream.get("events", { after: Math.max(seq - AROUND - 1, 0), as_of: seq + AROUND, neutral: true }),
    event.type === "thread.rolled_back" ? rollbacksOf(place, stream.at, signal) : null,
  ]);
  const cell = cells.find((each) => each.id === id);
  return { event, context, hidden, cell, near: near.items, isUndone: rollbacks?.isPassedOver(seq) };
}

function content(stream, event, mark) {
  const { data, seq } = event;
  if (event.erased) return padded(note("This event was erased. Only its place in the log is left."));
  if (event.neutral) return message(event.neutral, seq, { open: true, most: 20_000, mark });
  const family = familyOf(event.type);
  const isListed = family === "document" || (family === "compactions" && stream.isThread);
  return padded(
    data.cell && h("h3", null, named(`${data.scope} / ${data.cell}`)),
    text(typeof data.text === "string" ? data.text : (event.summary ?? gist(event)), { most: 20_000, mark }),
    data.content != null && structured(data.content, { most: 20_000, mark }),
    isListed &&
      link(stream.address([family, seq]), family === "document" ? "See what it changed" : "See this compaction"),
  );
}

function warning(stream, { event, hidden, cell, isUndone }) {
  const words = [
    isUndone && "This rollback was undone by a later one.",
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

function draw(stream, found, mark) {
  const { event, context, hidden, cell, near, isUndone } = found;
  const { place } = stream;
  const actions = [
    cell && stream.at === null && pinButton(place, cell.scope, cell.id, cell.pinned),
    isUndone === false && stream.at === null && undoButton(stream, event.seq),
    event.neutral &&
      !hidden &&
      h("a", { class: "button", href: messageAddress(place, event.seq) }, "Show in the conversation"),
    stream.isThread && h("a", { class: "button", href: address(place, "", { at: event.seq }) }, "Thread at this point"),
    stream.isThread && stream.at === null && near.at(-1).seq > event.seq && rollBackButton(stream, event.seq),
    !event.erased && familyOf(event.type) !== "removals" && eraseButton(place, event),
  ];
  const about = facts({
    Type: h("code", null, event.type),
    Recorded: time(event.recorded_at),
    Occurred: event.occurred_at && time(event.occurred_at),
    Run: runLink(event.run_id),
    Context:
      context &&
      link(
        contextAddress(place.agent, context.id),
        context.isNamed ? "The one that it answered" : "The last one before it",
      ),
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
        h("div", { "data-target": mark.length > 0 }, content(stream, event, mark)),
        h("footer", { class: "actions" }, actions),
      ),
      card("Around it", null, h("ol", { class: "rows" }, rows)),
      fold("raw", "The event as JSON", json({ ...event, neutral: undefined }, 50_000)),
    ),
    card("Details", null, about),
  );
}

export const eventTab = (stream, seq, query) =>
  panel(
    () => load(stream, seq),
    (found) => draw(stream, found, query.getAll("mark")),
  );
