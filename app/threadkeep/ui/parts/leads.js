// The events most likely to explain an answer: those that match its words, among what the context held or left out.

import { send } from "../core/api.js";
import { h } from "../core/dom.js";
import { heldText } from "../core/glossary.js";
import { excerpt } from "../core/matches.js";
import { address, apiPath, labelOf, resource, thread } from "../core/places.js";
import { fates } from "../core/receipts.js";
import { spelled } from "../core/words.js";
import { card, chip, marked, named, note, padded } from "./layout.js";
import { panel } from "./panel.js";

const MOST_OF_EACH = 2;

async function find(agent, context, { query, own }, signal) {
  const shared = Object.keys(context.correlation.seqs).find((label) => label.startsWith("resources/"));
  const scopes = [{ thread: context.thread }, ...(shared ? [{ resource: shared.slice("resources/".length) }] : [])];
  const fateOf = fates(context);
  const body = { query, limit: 60, highlight: true };
  const answers = await Promise.all(
    scopes.map((scope) => send("POST", apiPath({ agent }, "search"), { body: { ...body, ...scope }, signal })),
  );
  const hits = [...answers[0].items, ...(answers[1]?.items ?? []).filter((hit) => hit.thread !== context.thread)];
  const leads = hits
    .toSorted((a, b) => b.score - a.score)
    .flatMap(({ seq, kind, text, matches, ...hit }) => {
      const place = hit.thread === null ? resource(agent, hit.resource) : thread(agent, hit.thread);
      const { heldIn, reason } = fateOf(labelOf(place), seq);
      const isOwn = hit.thread === context.thread && own.includes(seq);
      return (heldIn || reason) && !isOwn ? { place, seq, kind, text, matches, heldIn, reason } : [];
    });
  const best = (isOut) => leads.filter(({ heldIn }) => !heldIn === isOut).slice(0, MOST_OF_EACH);
  return { leads: [...best(true), ...best(false)], isIndexing: answers.some((answer) => answer.pending > 0) };
}

function fateChip({ heldIn, reason }) {
  if (!heldIn) return chip(`Left out: ${spelled(reason).toLowerCase()}`, "hard");
  return chip(reason === "excerpted" ? "In the context, shortened" : heldText(heldIn));
}

const leadRow = ({ place, seq, kind, text, matches, ...fate }, own) =>
  h(
    "a",
    { class: "row hit", href: address(place, ["events", seq]) },
    h(
      "span",
      { class: "line" },
      fateChip(fate),
      h("span", { class: "seq" }, `${kind} #${seq}`),
      labelOf(place) !== own && h("small", null, named(place.name)),
    ),
    h("span", null, named(marked(excerpt(text, matches, 180), matches))),
  );

export function leadsCard(agent, context, exchange, signal) {
  function draw({ leads, isIndexing }) {
    const none =
      !leads.length && padded(note("Nothing that the context held or left out matches the question or the answer."));
    const rows = h(
      "ol",
      { class: "rows" },
      leads.map((lead) => h("li", null, leadRow(lead, labelOf(thread(agent, context.thread))))),
    );
    return [none || rows, isIndexing && padded(note("The newest events are not indexed yet."))];
  }
  const found = panel(() => find(agent, context, exchange, signal), draw);
  return card("Where to look first", "The closest matches to the question and the answer", found.node);
}
