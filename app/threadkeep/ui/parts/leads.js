// The events most likely to explain an answer: those that match its words, among what the context held or left out.

import { send } from "../core/api.js";
import { h } from "../core/dom.js";
import { address, apiPath, labelOf, resource, thread } from "../core/places.js";
import { oneLine, spelled } from "../core/words.js";
import { card, chip, named, note, padded } from "./layout.js";
import { panel } from "./panel.js";

const MOST_OF_EACH = 2;
const WHOLE_PARTS = ["task", "protected", "recall"];

/** What a receipt says of one event. A message that left the window may be there all the same, as another part. */
function standing(context, place, seq) {
  const names = (entry) => entry.stream === labelOf(place) && entry.seqs.includes(seq);
  const [held, omission] = [context.included.filter(names), context.omitted.find(names)];
  if (omission && !held.some(({ part }) => WHOLE_PARTS.includes(part))) return { reason: omission.reason };
  return held.length ? { reason: null } : null;
}

async function find(agent, context, { query, own }, signal) {
  const shared = Object.keys(context.correlation.seqs).find((label) => label.startsWith("resources/"));
  const scopes = [{ thread: context.thread }, ...(shared ? [{ resource: shared.slice("resources/".length) }] : [])];
  const answers = await Promise.all(
    scopes.map((scope) => send("POST", apiPath({ agent }, "search"), { body: { query, ...scope, limit: 60 }, signal })),
  );
  const hits = [...answers[0].items, ...(answers[1]?.items ?? []).filter((hit) => hit.thread !== context.thread)];
  const leads = hits
    .toSorted((a, b) => b.score - a.score)
    .flatMap(({ seq, kind, text, ...hit }) => {
      const place = hit.thread === null ? resource(agent, hit.resource) : thread(agent, hit.thread);
      const found = !(hit.thread === context.thread && own.includes(seq)) && standing(context, place, seq);
      return found ? { place, seq, kind, text, ...found } : [];
    });
  const best = (isOut) => leads.filter(({ reason }) => Boolean(reason) === isOut).slice(0, MOST_OF_EACH);
  return { leads: [...best(true), ...best(false)], isIndexing: answers.some((answer) => answer.pending > 0) };
}

const leadRow = ({ place, seq, kind, text, reason }) =>
  h(
    "a",
    { class: "row hit", href: address(place, ["events", seq]) },
    h(
      "span",
      { class: "line" },
      reason ? chip(`Left out: ${spelled(reason).toLowerCase()}`, "hard") : chip("In the context"),
      h("span", { class: "seq" }, `${kind} #${seq}`),
    ),
    h("span", null, named(oneLine(text, 180))),
  );

export function leadsCard(agent, context, exchange, signal) {
  function draw({ leads, isIndexing }) {
    const none =
      !leads.length && padded(note("Nothing that the context held or left out matches the question or the answer."));
    const rows = h(
      "ol",
      { class: "rows" },
      leads.map((lead) => h("li", null, leadRow(lead))),
    );
    return [none || rows, isIndexing && padded(note("The newest events are not indexed yet."))];
  }
  const found = panel(() => find(agent, context, exchange, signal), draw);
  return card("Where to look first", "The closest matches to the question and the answer", found.node);
}
