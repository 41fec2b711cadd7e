// A context as a row that leads to its receipt.

import { h } from "../core/dom.js";
import { RESETS } from "../core/glossary.js";
import { contextAddress } from "../core/places.js";
import { number, percent } from "../core/words.js";
import { bandChip, chip, named, time } from "./layout.js";

export const resetText = (reset) => `Reset: ${RESETS[reset] ?? reset}`;

export const meter = (part, whole, band) =>
  h(
    "span",
    { class: "meter", "data-tone": band },
    h("span", { style: { width: percent(Math.min(part, whole), whole) } }),
  );

export const contextRow = (agent, context) =>
  h(
    "a",
    { class: "row context", href: contextAddress(agent, context.id) },
    h("span", { class: "seq" }, `at #${context.seq}`),
    meter(context.tokens, context.max_tokens),
    h("span", { class: "size" }, `${number(context.tokens)} of ${number(context.max_tokens)}`),
    h("span", { class: "marks" }, bandChip(context.band), context.reset && chip(resetText(context.reset), "accent")),
    h("span", { class: "aside" }, context.run_id && named(context.run_id), time(context.created_at)),
  );
