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
/** Asked for apart, since the service has an index for each of these, and none for their union. */
const TYPES = [FAMILIES.messages, FAMILIES.removals, ["compaction.accepted"]];
/** An erased message has a marker in its own place. */
const WITHOUT_MARKER = ["message.added", "events.erased"];
const NEAR_THE_END = 80;

/** The service says which messages are visible. The log adds their runs, their contexts and what came between. */
async function page(stream, before) {
  const [messages, ...pages] = await Promise.all([
    stream.get("messages", { before, limit: PAGE }),
    ...TYPES.map((type) => stream.get("events", { before, type, limit: PAGE + 10 })),
  ]);
  const log = pages.flatMap(({ items }) => items);
  const visible = new Set(messages.items.map(({ seq }) => seq));
  const logged = new Set(log.map(({ seq }) => seq));
  const missing = await eventsAt(
    stream.place,
    [...visible].filter((seq) => !logged.has(seq)),
    stream.signal,
  );
  const isShown = (event) => visible.has(event.seq) || event.erased || !WITHOUT_MARKER.includes(event.type);
  const items = [...log, ...missing].filter(
    (event) => event.seq >= (messages.next ?? 0) && event.seq <= messages.seq && isShown(event),
  );
  return { items: items.sort((a, b) => b.seq - a.seq), next: messages.next };
}

/** An entry names its run only where that begins. */
function entryOf(event, index, events) {
  const { seq, type, erased, data } = event;
  if (erased) return { seq, type, marker: `${type === "message.added" ? "Message" : "Event"} #${seq} was erased` };
  if (type !== "message.added") return { seq, type, marker: gist(event) };
  const run = event.run_id === events[index - 1]?.run_id ? null : event.run_id;
  return { seq, ...read(data.message), run, contextId: data.context_id, at: event.occurred_at ?? event.recorded_at };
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
      runLink(entry.run),
      entry.role === "user" && time(entry.at),
      entry.contextId && link(contextAddress(place.agent, entry.contextId), "Context"),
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
