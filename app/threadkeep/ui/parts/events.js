// Events as rows that lead to their own pages.

import { h } from "../core/dom.js";
import { familyOf } from "../core/glossary.js";
import { eventsAt, gist, nameOf } from "../core/log.js";
import { address } from "../core/places.js";
import { feed, sliced } from "./feed.js";
import { named } from "./layout.js";

export const eventChip = (event) =>
  h("span", { class: "chip", "data-hue": familyOf(event.type) }, named(nameOf(event)));

export const eventRow = (place, event, aside, params) =>
  h(
    "a",
    { class: "row event", href: address(place, ["events", event.seq], params), "data-key": `event ${event.seq}` },
    h("span", { class: "seq" }, `#${event.seq}`),
    h("span", { class: "kind" }, eventChip(event)),
    h("span", { class: event.erased ? "gist erased" : "gist" }, named(gist(event))),
    aside && h("span", { class: "aside" }, aside),
  );

/** The events at these seqs. Only the `first` few are fetched until more are asked for. */
export function eventList(name, place, seqs, signal, first = 8) {
  const pageOf = sliced(seqs, first, 40);
  async function load(cursor) {
    const { items, next } = pageOf(cursor);
    return { items: await eventsAt(place, items, signal), next };
  }
  return feed({ name, load, row: (event) => eventRow(place, event) }).node;
}
