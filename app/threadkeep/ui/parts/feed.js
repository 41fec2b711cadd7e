// A list that loads a page at a time, and keeps the rows that a change leaves as they were.

import { GREW, MOVED, NONE, coalesced } from "../core/changes.js";
import { h, redraw } from "../core/dom.js";
import { failure, loading } from "./states.js";

const MOST_LIVE_ITEMS = 500;

/**
 * `load(cursor)` gives `{items, next}` in the order of paging, and `row` draws one of `arrange(items)`.
 * A list that runs newest first gives `identify`, so that growth costs one page however many are held.
 * `upwards` puts the button for more above the rows. `around(draw, held, change)` wraps each drawing.
 */
export function feed({ load, row, empty, identify, arrange = (items) => items, ...options }) {
  const { more = "Show more", upwards = false, around = (draw) => draw(), list = "rows" } = options;
  const node = h("div", { class: "feed" }, loading());
  const rows = h("ol", { class: list });
  const button = h("button", { class: "more", onclick: extend }, more);
  let held = { items: [], next: null };
  let pages = 1;
  let wantsMore = false;
  let drawn = new Map();

  async function reloaded(change) {
    let { items, next } = await load(null);
    const canJoin = change === GREW && identify && items.length && (pages > 1 || held.items.length < MOST_LIVE_ITEMS);
    const joint = canJoin ? held.items.findIndex((item) => identify(item) === identify(items.at(-1))) : -1;
    if (joint >= 0) return { items: [...items, ...held.items.slice(joint + 1)], next: held.next };
    for (let page = 1; page < pages && next !== null; page++) ({ items, next } = await longer({ items, next }));
    return { items, next };
  }

  async function longer({ items, next }) {
    const page = await load(next);
    return { items: [...items, ...page.items], next: page.next };
  }

  function draw() {
    const earlier = drawn;
    drawn = new Map();
    for (const entry of arrange(held.items)) {
      const signature = JSON.stringify(entry);
      drawn.set(signature, earlier.get(signature) ?? h("li", null, row(entry)));
    }
    redraw(rows, [...drawn.values()]);
    const parts = [drawn.size ? rows : held.next === null && empty, held.next !== null && button];
    redraw(node, upwards ? parts.reverse() : parts);
  }

  const refresh = coalesced(async (change) => {
    try {
      if (change === MOVED) pages = 1;
      if (change > NONE) held = await reloaded(change);
      if (wantsMore && held.next !== null) [held, pages] = [await longer(held), pages + 1];
      wantsMore = false;
      if (change === MOVED) drawn.clear();
      around(draw, held, change);
    } catch (error) {
      held = { items: [], next: null };
      redraw(node, failure(error, refresh));
    }
  });

  async function extend() {
    wantsMore = true;
    await refresh(NONE);
    const end = upwards ? rows.firstChild : rows.lastChild;
    if (!button.isConnected) end?.querySelector("a, summary, button")?.focus({ preventScroll: true });
  }

  return { node, refresh, extend, ready: refresh(MOVED) };
}

/** For a list that the API gives oldest first within a page, while the pages run backwards. */
export const newestFirst = (page) => ({ items: page.items.toReversed(), next: page.next });

/** Pages through an array that is at hand. */
export function sliced(all, first, size = first) {
  return (cursor) => {
    const end = cursor === null ? first : cursor + size;
    return { items: all.slice(cursor ?? 0, end), next: end < all.length ? end : null };
  };
}
