// The log itself, newest first.

import { END } from "../../core/api.js";
import { MOVED } from "../../core/changes.js";
import { h } from "../../core/dom.js";
import { FAMILIES } from "../../core/glossary.js";
import { remember } from "../../core/navigation.js";
import { spelled } from "../../core/words.js";
import { eventRow } from "../../parts/events.js";
import { feed, newestFirst } from "../../parts/feed.js";
import { card, named, time } from "../../parts/layout.js";
import { empty } from "../../parts/states.js";

export function timeline(stream, _, query) {
  const options = Object.keys(FAMILIES).map((name) =>
    h("option", { value: name, selected: name === query.get("kind") }, spelled(name)),
  );
  const kind = h(
    "select",
    { "aria-label": "Kind of event", onchange: filter },
    h("option", { value: "" }, "All kinds"),
    options,
  );
  const run = h("input", {
    type: "search",
    placeholder: "Run id",
    "aria-label": "Only this run",
    maxlength: 200,
    value: query.get("run"),
    onchange: filter,
  });
  const list = feed({
    name: "events",
    async load(before) {
      const chosen = { type: FAMILIES[kind.value], run_id: run.value.trim() };
      return newestFirst(await stream.get("events", { ...chosen, before: before ?? END, neutral: true }));
    },
    row: (event) =>
      eventRow(stream.place, event, [event.run_id && named(event.run_id), time(event.recorded_at)], { at: stream.at }),
    rank: (event) => event.seq,
    empty: empty("No events match", "Try another kind or run, or a later point in time."),
    more: "Show earlier events",
  });
  function filter() {
    remember("kind", kind.value);
    remember("run", run.value.trim());
    list.refresh(MOVED);
  }
  return { ...list, node: card("Event timeline", [kind, run], list.node) };
}
