// The events most likely to explain an answer: those that match its words, among what the context held or left out.

import { fanOut, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { heldText } from "../core/glossary.js";
import { excerpt } from "../core/matches.js";
import { address, apiPath, labelOf, labelled, noun, resource, thread } from "../core/places.js";
import { fates } from "../core/receipts.js";
import { spelled } from "../core/words.js";
import { card, chip, marked, named, note, padded } from "./layout.js";
import { panel } from "./panel.js";

const MOST_OF_EACH = 2;
const MOST_SEARCHED = 16;

/** The context's thread, the resources that it read, and the threads that it recalled from. */
function placesOf(agent, { thread: own, correlation, included, omitted }) {
  const isSource = ({ part, stream }) => part === "recall" || stream.startsWith("resources/");
  const read = [...included, ...omitted].filter(isSource);
  const labels = [labelOf(thread(agent, own)), ...Object.keys(correlation.seqs), ...read.map(({ stream }) => stream)];
  return [...new Set(labels)].slice(0, MOST_SEARCHED).map((label) => labelled(agent, label));
}

async function find(agent, context, { query, own }, signal) {
  const fateOf = fates(context);
  const answers = await fanOut(placesOf(agent, context), (place) => {
    const body = { query, limit: 60, highlight: true, [noun(place)]: place.name };
    // A confined key may not search all that the context read.
    return send("POST", apiPath({ agent }, "search"), { body, signal }).catch((error) =>
      error.status === 403 ? { items: [], pending: 0 } : Promise.reject(error),
    );
  });
  // A resource's search covers its threads, so an event may be found twice.
  const all = answers.flatMap(({ items }) => items);
  const byEvent = Map.groupBy(all, (hit) => JSON.stringify([hit.thread, hit.thread ? null : hit.resource, hit.seq]));
  const hits = [...byEvent.values()].map(([first]) => first);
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
