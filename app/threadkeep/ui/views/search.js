// Search, in one agent or in each of them.

import { everyItem, fanOut, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { address, apiPath, noun, resource, thread } from "../core/places.js";
import { counted, oneLine } from "../core/words.js";
import { card, chip, heading, named, note, padded, stack, time } from "../parts/layout.js";
import { panel } from "../parts/panel.js";
import { empty } from "../parts/states.js";

const MOST_HITS = 50;
const WORD = /([\p{L}\p{N}]+)/u;

function highlighted(text, query) {
  const wanted = query
    .toLowerCase()
    .split(WORD)
    .filter((word, index) => index % 2 && word.length > 2);
  const matches = (word) => wanted.some((start) => word.toLowerCase().startsWith(start));
  return text.split(WORD).map((piece, index) => (index % 2 && matches(piece) ? h("mark", null, piece) : piece));
}

function hitRow(agent, hit, query) {
  const place = hit.thread === null ? resource(agent, hit.resource) : thread(agent, hit.thread);
  return h(
    "a",
    { class: "row hit", href: address(place, ["events", hit.seq]) },
    h(
      "span",
      { class: "line" },
      chip(hit.kind),
      h("strong", { title: noun(place) }, named(place.name)),
      h("span", { class: "seq" }, `#${hit.seq}`),
      h("span", { class: "aside" }, time(hit.occurred_at)),
    ),
    h("span", null, named(highlighted(oneLine(hit.text, 500), query))),
  );
}

export function searchView({ agent, query, signal }) {
  const words = query.get("q")?.trim() ?? "";
  async function load() {
    if (!words) return [];
    const agents = agent ? [{ name: agent }] : await Array.fromAsync(everyItem("/v1/agents", signal));
    const body = { query: words, limit: MOST_HITS };
    return fanOut(agents, async ({ name }) => ({
      name,
      ...(await send("POST", apiPath({ agent: name }, "search"), { body, signal })),
    }));
  }
  // Scores can be compared only within one answer, so each agent keeps a list of its own.
  function draw(answers) {
    const cards = answers
      .filter(({ items }) => items.length)
      .map(({ name, items }) =>
        card(
          name,
          items.length === MOST_HITS ? `The best ${MOST_HITS} hits` : counted(items.length, "hit"),
          h(
            "ol",
            { class: "rows" },
            items.map((hit) => h("li", null, hitRow(name, hit, words))),
          ),
        ),
      );
    const none = empty(
      words ? "Nothing matches" : "Type some words to search for",
      "Search covers messages, activities, cells, documents, observations and handovers.",
    );
    const isIndexing = answers.some(({ pending }) => pending > 0);
    return stack(cards.length ? cards : none, isIndexing && padded(note("The newest events are not indexed yet.")));
  }
  const title = words ? `Search: ${words}` : "Search";
  return {
    title,
    node: h(
      "div",
      { class: "page" },
      heading(agent ? [[address({ agent }), agent]] : [], title),
      panel(load, draw).node,
    ),
  };
}
