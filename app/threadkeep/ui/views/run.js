// A run: its latest messages and its contexts, in whichever agents and threads have its id.

import { END, get } from "../core/api.js";
import { follow } from "../core/changes.js";
import { h } from "../core/dom.js";
import { withExchangesFolded } from "../core/messages.js";
import { address, apiPath, contextAddress, thread } from "../core/places.js";
import { contextOfReply, lastOfRole } from "../core/replies.js";
import { number } from "../core/words.js";
import { contextRow } from "../parts/contexts.js";
import { feed } from "../parts/feed.js";
import { card, heading, link, named, note, padded, seqLink, stack } from "../parts/layout.js";
import { message } from "../parts/message.js";
import { panel, together } from "../parts/panel.js";
import { empty } from "../parts/states.js";

const MOST_LISTED = 100;
const MOST_SHOWN = 10;
/** Each takes one of the browser's six connections. */
const MOST_FOLLOWED = 2;
const GUESSED = "This opens the last one before it.";
const NONE_BEFORE = "None was built before it.";

function inThread(place, run, isFollowed, signal) {
  const { agent } = place;
  const listContexts = (params) =>
    get(apiPath({ agent }, "contexts"), { thread: place.name, run_id: run, newest_first: true, ...params }, signal);
  let head = 0;
  const [log, ofRun] = [apiPath(place, "events"), { run_id: run, type: "message.added", before: END }];
  async function load() {
    const page = await get(log, { ...ofRun, limit: 8, neutral: true }, signal);
    head = page.seq;
    const events = page.items.filter((event) => !event.erased);
    const reply =
      events.findLast(({ neutral }) => neutral.role === "assistant") ??
      (await lastOfRole("assistant", log, { ...ofRun, before: page.next }, signal))[0];
    if (reply) return { events, reply: reply.seq, context: await contextOfReply(place, reply, signal) };
    return { events, context: (await listContexts({ limit: 1 })).items[0] };
  }
  function draw({ events, reply, context }) {
    const entries = withExchangesFolded(
      events.map(({ seq, data, neutral }) => ({ seq, contextId: data.context_id, ...neutral })),
    );
    const rows = entries.map((entry) => {
      const meta = [
        entry.contextId && link(contextAddress(agent, entry.contextId), "Context"),
        seqLink(place, entry.seq),
      ];
      return h("li", null, message(entry, entry.seq, { meta, seqLink: (seq) => seqLink(place, seq) }));
    });
    const actions = [
      context && h("a", { class: "button primary", href: contextAddress(agent, context.id) }, "See what the model got"),
      h("a", { class: "button", href: address(place, "events", { run }) }, "Events of this run"),
      reply && !context?.isNamed && note(`The reply #${reply} names no context. ${context ? GUESSED : NONE_BEFORE}`),
    ];
    return card(
      "Latest messages",
      [link(address({ agent }), named(agent)), " / ", link(address(place), named(place.name))],
      rows.length ? h("ol", { class: "messages" }, rows) : padded(note("No message carries this run id.")),
      h("footer", { class: "actions" }, actions),
    );
  }
  const said = panel(load, draw);
  const contexts = feed({
    name: `contexts of ${address(place)}`,
    load: (after) => listContexts({ after, limit: 20 }),
    row: (context) => contextRow(agent, context),
    rank: (context) => context.id,
    empty: padded(note("No context carries this run id. Send it as run_id when you ask for one.")),
  });
  const both = together(stack(said.node, card("Contexts of this run", "Newest first", contexts.node)), said, contexts);
  if (isFollowed) said.ready.then(() => follow(place, head, signal, { changed: both.refresh }));
  return both.node;
}

export function runView({ run: inPath, query, signal }) {
  const run = inPath ?? query.get("id") ?? "";
  async function load() {
    if (!run) return { places: [] };
    const { items, next } = await get("/v1/threads", { run_id: run, limit: MOST_LISTED }, signal);
    // Oldest first, so that a thread comes before its forks.
    items.sort((one, other) => new Date(one.created_at) - new Date(other.created_at));
    return { places: items.map(({ agent, name }) => thread(agent, name)), isPartial: next !== null };
  }
  function draw({ places, isPartial }) {
    if (!places.length)
      return empty("No run has this id", "It is in no context or event of any thread. The id must match exactly.");
    const shown = places
      .slice(0, MOST_SHOWN)
      .map((place, index) => inThread(place, run, index < MOST_FOLLOWED, signal));
    const others = places
      .slice(MOST_SHOWN)
      .map((place) =>
        h("li", null, h("a", { class: "row", href: address(place, "events", { run }) }, named(place.name))),
      );
    return stack(
      shown,
      others.length > 0 && card("More threads with this run", null, h("ol", { class: "rows" }, others)),
      isPartial && padded(note(`More than ${number(MOST_LISTED)} threads have this run id. These are some of them.`)),
    );
  }
  return {
    title: run,
    node: h("div", { class: "page" }, heading([], run, h("span", { class: "chip" }, "Run")), panel(load, draw).node),
  };
}
