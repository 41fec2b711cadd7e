// A thread's contexts: the chart of their sizes, and the list.

import { END, get } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { apiPath } from "../../core/places.js";
import { chart } from "../../parts/chart.js";
import { contextRow } from "../../parts/contexts.js";
import { feed } from "../../parts/feed.js";
import { card, stack } from "../../parts/layout.js";
import { empty } from "../../parts/states.js";

const PAGE = 150;

export function contexts(stream) {
  const { place, signal } = stream;
  const sizes = chart(signal);
  const earlier = h("button", { onclick: () => list.extend() }, "Chart earlier calls");
  const chartCard = card("Context size", ["In tokens, one point for each model call", earlier], sizes.node);
  chartCard.hidden = true;
  const attempts = new Map();
  let window;

  async function load(after) {
    const params = { thread: place.name, as_of: stream.at, newest_first: true, after, limit: PAGE };
    const [page, { policy }] = await Promise.all([
      get(apiPath({ agent: place.agent }, "contexts"), params, signal),
      stream.get(""),
    ]);
    window = policy.window_tokens;
    if (page.items.length) {
      const found = await stream.get("compactions", { after: page.items.at(-1).seq, before: END, limit: 1000 });
      for (const { seq, outcome } of found.items) if (outcome !== "queued") attempts.set(seq, { seq, outcome });
    }
    return page;
  }
  function withChart(draw, { items, next }) {
    draw();
    earlier.hidden = next === null;
    chartCard.hidden = !items.length;
    if (!items.length) return;
    const isCharted = ({ seq }) => seq > items.at(-1).seq && seq <= (stream.at ?? END);
    const compactions = [...attempts.values()].filter(isCharted).sort((a, b) => a.seq - b.seq);
    sizes.show({ place, contexts: items.toReversed(), compactions, window });
  }
  const list = feed({
    name: "contexts",
    load,
    row: (context) => contextRow(place.agent, context),
    rank: (context) => context.id,
    empty: empty("No contexts at this point", "Each one that the agent asks for is kept until its receipt expires."),
    more: "Show earlier contexts",
    around: withChart,
  });
  return { ...list, node: stack(chartCard, card("Contexts", "Newest first", list.node)) };
}
