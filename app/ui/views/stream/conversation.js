// The conversation, with each tool exchange folded into one line.

import { END } from "../../core/api.js";
import { MOVED, NONE } from "../../core/changes.js";
import { h } from "../../core/dom.js";
import { read, withExchangesFolded } from "../../core/formats.js";
import { FAMILIES } from "../../core/glossary.js";
import { eventsAt, gist } from "../../core/log.js";
import { contextAddress } from "../../core/places.js";
import { feed } from "../../parts/feed.js";
import { link, runLink, seqLink, time } from "../../parts/layout.js";
import { message } from "../../parts/message.js";
import { empty } from "../../parts/states.js";

const PAGE = 50;
const TYPES = ["message.added", "compaction.accepted", ...FAMILIES.removals];
const NEAR_THE_END = 80;

/** The service says which messages are visible. The log adds their runs and contexts, and what happened between them. */
async function page(stream, before) {
  const [messages, log] = await Promise.all([
    stream.get("messages", { before, limit: PAGE }),
    stream.get("events", { before, type: TYPES, limit: PAGE + 10 }),
  ]);
  const visible = new Set(messages.items.map(({ seq }) => seq));
  const logged = new Set(log.items.map(({ seq }) => seq));
  const missing = await eventsAt(stream.place, [...visible].filter((seq) => !logged.has(seq)), stream.signal);
  const isShown = (event) => visible.has(event.seq) || event.erased || event.type !== "message.added";
  const items = [...log.items, ...missing].filter((event) => event.seq >= (messages.next ?? 0) && event.seq <= messages.seq && isShown(event));
  return { items: items.sort((a, b) => b.seq - a.seq), next: messages.next };
}

function entryOf(event) {
  const { seq, type, erased, data } = event;
  if (type !== "message.added" || erased) {
    return { seq, type, marker: erased ? `${type === "message.added" ? "A message" : "A summary"} was erased` : gist(event) };
  }
  return { seq, ...read(data.message), run: event.run_id, contextId: data.context_id, at: event.occurred_at ?? event.recorded_at };
}

export function conversation(stream) {
  const { place } = stream;
  const toEvent = (seq) => seqLink(place, seq, { at: stream.at });
  function row(entry) {
    if (entry.marker) {
      const route = [entry.type === "compaction.accepted" ? "compactions" : "events", entry.seq];
      return h("div", { class: "marker" }, link(stream.address(route), entry.marker));
    }
    const meta = [
      entry.contextId && link(contextAddress(place.agent, entry.contextId), "Context"),
      entry.role === "user" && [runLink(entry.run), time(entry.at)],
      toEvent(entry.seq),
    ];
    return message(entry, entry.seq, { meta, seqLink: toEvent });
  }

  // The pane stays on the newest message, unless the reader has scrolled away from it.
  function keepingPlace(draw, _, change) {
    const below = pane.scrollHeight - pane.scrollTop - pane.clientHeight;
    draw();
    if (change === NONE) pane.scrollTop = pane.scrollHeight - pane.clientHeight - below;
    else if (change === MOVED || below < NEAR_THE_END) pane.scrollTop = pane.scrollHeight;
  }
  const list = feed({
    load: (before) => page(stream, before ?? END),
    arrange: (events) => withExchangesFolded(events.toReversed().map(entryOf)),
    row,
    identify: (event) => event.seq,
    empty: empty("No messages at this point", "They appear here as the agent appends them."),
    more: "Show earlier messages",
    upwards: true,
    list: "messages",
    around: keepingPlace,
  });
  const pane = h("section", { class: "card conversation", tabindex: 0, "aria-label": "Conversation" }, list.node);
  return { ...list, node: pane };
}
