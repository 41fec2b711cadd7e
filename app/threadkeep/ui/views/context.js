// A context: exactly what the model got, where its tokens went, and what was left out.

import { get, pause } from "../core/api.js";
import { GREW, follow } from "../core/changes.js";
import { h, redraw } from "../core/dom.js";
import { prose, read } from "../core/formats.js";
import { REASONS } from "../core/glossary.js";
import { address, apiPath, contextAddress, labelled, thread } from "../core/places.js";
import { counted, spelled } from "../core/words.js";
import { resetText } from "../parts/contexts.js";
import { eventList } from "../parts/events.js";
import { feed, sliced } from "../parts/feed.js";
import {
  bandChip,
  card,
  chip,
  columns,
  fold,
  heading,
  json,
  named,
  note,
  padded,
  runLink,
  seqLink,
  stack,
  time,
} from "../parts/layout.js";
import { leadsCard } from "../parts/leads.js";
import { message } from "../parts/message.js";
import { panel } from "../parts/panel.js";
import { failure } from "../parts/states.js";
import { tokenCard } from "../parts/tokens.js";

const LONGEST_QUERY = 600;
const ERASURE_SECONDS = 2;

/** The reply is what names this context, or else what the assistant said next without naming another. */
async function exchangeOf(place, context, signal) {
  const [before, after] = await Promise.all([
    get(apiPath(place, "messages"), { as_of: context.seq, last: 40 }, signal),
    get(apiPath(place, "events"), { after: context.seq, type: "message.added", limit: 20 }, signal),
  ]);
  const earlier = before.items.map((item) => ({ seq: item.seq, ...read(item.message) }));
  const question = earlier.findLast(({ role }) => role === "user");
  // The question and the model's steps towards its answer match it best, and explain nothing.
  const own = earlier.filter(({ seq, role }) => seq >= question?.seq && role !== "tool").map(({ seq }) => seq);
  const later = after.items
    .filter(({ erased }) => !erased)
    .map(({ seq, data }) => ({ seq, contextId: data.context_id, ...read(data.message) }));
  const naming = later.filter(({ contextId }) => contextId === context.id);
  const end = later.findIndex(({ role, contextId }) => role !== "assistant" || contextId);
  return { question, own, reply: naming.length ? naming : later.slice(0, end < 0 ? undefined : end) };
}

function exchangeCards(place, context, { question, own, reply }, signal) {
  const entries = [question, ...reply].filter(Boolean);
  const rows = entries.map((entry) =>
    h("li", null, message(entry, entry.seq, { most: 600, meta: seqLink(place, entry.seq) })),
  );
  const query = entries
    .map(({ parts }) => prose(parts).slice(0, LONGEST_QUERY))
    .join("\n")
    .trim();
  return stack(
    card(
      "Question and answer",
      null,
      h("ol", { class: "messages" }, rows),
      !reply.length && padded(note("No reply to this context was recorded.")),
    ),
    query && leadsCard(place.agent, context, { query, own }, signal),
  );
}

function omissionsCard(place, context, signal) {
  const groups = context.omitted.map(({ part, stream, seqs, reason }) => {
    const source = labelled(place.agent, stream);
    const isElsewhere = source.kind !== place.kind || source.name !== place.name;
    return h(
      "div",
      { class: "omission" },
      h(
        "div",
        { class: "subhead" },
        h(
          "div",
          { class: "line" },
          h("h3", null, `${spelled(part)}: ${spelled(reason).toLowerCase()}`),
          seqs.length > 0 && chip(counted(seqs.length, "event")),
          isElsewhere && chip(named(source.name)),
        ),
        note(REASONS[reason]),
      ),
      seqs.length > 0 && eventList(source, seqs.toReversed(), signal, 3),
    );
  });
  return card("Left out", null, groups.length ? groups : padded(note("Nothing was left out, cut or repaired.")));
}

function inputCard({ system, messages, format }) {
  const whole = system ? [{ role: "system", content: system }, ...messages] : messages;
  const list = feed({
    load: sliced([...whole.entries()], 200),
    row: ([index, sent]) => message(read(sent), `sent ${index}`, { open: true, most: 20_000 }),
    list: "messages",
  });
  const body = h("div", { class: "input", tabindex: 0, role: "group", "aria-label": "The model's input" }, list.node);
  function toggle({ target }) {
    const isRaw = target.ariaPressed !== "true";
    target.ariaPressed = String(isRaw);
    redraw(body, isRaw ? padded(json(system ? { system, messages } : { messages }, 200_000)) : list.node);
  }
  const raw = h("button", { "aria-pressed": "false", onclick: toggle }, "JSON");
  return card("What the model got", [`${counted(messages.length, "message")}, ${format}`, raw], body);
}

function neighbours(place, context, signal) {
  const { agent } = place;
  const beside = async (newest_first) =>
    (
      await get(
        apiPath({ agent }, "contexts"),
        { thread: place.name, after: context.id, newest_first, limit: 1 },
        signal,
      )
    ).items[0]?.id;
  const step = (label, id) =>
    h(
      "a",
      { class: "button", href: id && contextAddress(agent, id), role: "link", "aria-disabled": !id && "true" },
      label,
    );
  const draw = ([earlier, later]) => h("div", { class: "actions" }, step("Earlier", earlier), step("Later", later));
  return panel(() => Promise.all([beside(true), beside(false)]), draw, { quiet: true });
}

export async function contextView({ agent, id, signal }) {
  const load = () => get(apiPath({ agent }, ["contexts", id]), {}, signal);
  const context = await load();
  const place = thread(agent, context.thread);
  const title = `Context at #${context.seq}`;
  const steps = neighbours(place, context, signal);
  const marks = [
    bandChip(context.band),
    context.reset ? chip(resetText(context.reset), "accent") : chip("Extends its parent"),
    context.open_tool_calls.length > 0 && chip(counted(context.open_tool_calls.length, "open tool call"), "warning"),
    h("span", { class: "meta" }, runLink(context.run_id), time(context.created_at)),
  ];
  const trail = [
    [address({ agent }), agent],
    [address(place), place.name],
    [address(place, "contexts"), "Contexts"],
  ];
  const actions = [
    steps.node,
    h("a", { class: "button", href: address(place, "", { at: context.seq }) }, "Thread at this point"),
  ];
  const body = h("div");
  let exchange;

  function draw() {
    exchange = panel(
      () => exchangeOf(place, context, signal),
      (found) => exchangeCards(place, context, found, signal),
    );
    const record = fold("correlation", "Correlation record", json(context.correlation));
    const findings = stack(exchange.node, omissionsCard(place, context, signal), record);
    redraw(body, stack(tokenCard(agent, context, signal), columns("halves", findings, inputCard(context))));
  }
  // A context never changes, but an erasure takes it away, or the text of events that it left out.
  async function changed(change) {
    if (change === GREW) return Promise.all([exchange.refresh(GREW), steps.refresh(GREW)]);
    try {
      await load();
      draw();
      // An erasure reaches the receipts of other streams in later steps.
      await pause(ERASURE_SECONDS);
      await load();
    } catch (error) {
      redraw(body, failure(error, changed));
    }
  }
  draw();
  for (const [label, seq] of Object.entries(context.correlation.seqs)) {
    const source = labelled(agent, label);
    get(apiPath(source), {}, signal)
      .catch(() => ({ seq }))
      .then((stream) => follow(source, stream.seq, signal, { changed }));
  }
  return { title, node: h("div", { class: "page" }, heading(trail, title, marks, actions), body) };
}
