// The small pieces that every view is made of.

import { h } from "../core/dom.js";
import { asText } from "../core/json.js";
import { address, runAddress } from "../core/places.js";
import { counted, moment, spelled } from "../core/words.js";

/** Isolated, so that a name in a right-to-left script cannot reorder the words around it. */
export const named = (name) => h("bdi", null, name);

export const chip = (text, tone) => h("span", { class: "chip", "data-tone": tone }, text);
export const bandChip = (band) => chip(spelled(band), band);
export const time = (iso) => h("time", { datetime: iso, title: iso }, moment(iso));
export const note = (...children) => h("p", { class: "note" }, children);
export const link = (href, ...children) => h("a", { href }, children);
export const runLink = (id) => id && h("a", { href: runAddress(id), title: "Open this run" }, named(id));

export const seqLink = (place, seq, params) =>
  h("a", { class: "seq", href: address(place, ["events", seq], params), title: "Open this event" }, `#${seq}`);

export const card = (title, aside, ...children) =>
  h(
    "section",
    { class: "card", "aria-label": title },
    h("header", null, h("h2", null, named(title)), aside && h("div", { class: "aside" }, aside)),
    children,
  );

export const padded = (...children) => h("div", { class: "padded" }, children);
export const stack = (...children) => h("div", { class: "stack" }, children);
export const columns = (kind, ...children) => h("div", { class: `columns ${kind}` }, children);

/** Pairs of a term and its value. Those without a value are left out. */
export const facts = (pairs) =>
  h(
    "dl",
    { class: "facts" },
    Object.entries(pairs).map(
      ([term, value]) => value != null && value !== false && h("div", null, h("dt", null, term), h("dd", null, value)),
    ),
  );

export function heading(trail, title, beside, actions) {
  const crumbs = [["/ui", "Agents"], ...trail].map(([href, name]) => h("li", null, link(href, named(name))));
  return h(
    "div",
    { class: "heading" },
    h("nav", { "aria-label": "Breadcrumb" }, h("ol", null, crumbs)),
    h("div", { class: "title" }, h("h1", null, named(title)), beside, h("div", { class: "actions" }, actions)),
  );
}

export const tabLink = (href, key, label, isCurrent, badge) =>
  h("a", { href, "data-key": `tab ${key}`, "aria-current": isCurrent && "page" }, label, badge);

/** Stored text. Beyond `most` characters, the rest waits behind a button. */
export function text(value, { most = 3000, code = false } = {}) {
  const isLong = value.length > most;
  const body = h(code ? "pre" : "div", { class: "text", dir: "auto" }, isLong ? `${value.slice(0, most)}…` : value);
  if (!isLong) return body;
  function reveal({ target }) {
    body.textContent = value;
    body.tabIndex = -1;
    body.focus({ preventScroll: true });
    target.remove();
  }
  return [body, h("button", { class: "plain", onclick: reveal }, `Show all ${counted(value.length, "character")}`)];
}

export const json = (value, most) => text(asText(value), { most, code: true });

function bringIntoView({ currentTarget: summary }) {
  requestAnimationFrame(() => summary.parentElement.scrollIntoView({ block: "nearest" }));
}

export const fold = (key, summary, body, open = false) =>
  h(
    "details",
    { class: "fold", open },
    h("summary", { "data-key": key, onclick: bringIntoView }, summary),
    h("div", { class: "folded" }, body),
  );
