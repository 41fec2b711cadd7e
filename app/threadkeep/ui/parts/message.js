// Draws a message that `core/formats.js` has read.

import { h } from "../core/dom.js";
import { gistOf } from "../core/formats.js";
import { asText } from "../core/json.js";
import { oneLine, spelled } from "../core/words.js";
import { chip, fold, json, named, text } from "./layout.js";

const label = (...children) => h("div", { class: "label" }, children);
const preview = (value) => h("span", { class: "preview" }, named(oneLine(value, 160)));
const failed = (result) => result?.failed && chip("Error", "emergency");

function drawPart(part, key, options) {
  const { open, most, seqLink } = options;
  const inner = (result) => (result.parts.length ? drawParts(result.parts, `${key} result`, options) : label("Empty"));
  switch (part.kind) {
    case "text":
      return text(part.text, { most });
    case "thinking":
      return fold(
        key,
        [h("em", null, "Thinking"), preview(part.text)],
        text(part.text || "Only the provider can read it.", { most }),
        open,
      );
    case "call": {
      const { result } = part;
      const unanswered = seqLink && !result && chip("No result");
      const summary = [h("code", null, named(part.name)), preview(asText(part.input, 0)), failed(result), unanswered];
      const outcome = result && [label("Result ", seqLink(result.seq)), inner(result)];
      return fold(key, summary, [label("Call ", named(part.id)), json(part.input, most), outcome], open);
    }
    case "result":
      return fold(
        key,
        ["Result of ", h("code", null, named(part.id)), preview(gistOf(part.parts)), failed(part)],
        inner(part),
        open,
      );
    case "media":
      return h(
        "figure",
        null,
        part.picture && h("img", { src: part.picture, alt: "A picture in this message" }),
        h("figcaption", null, chip(spelled(part.medium)), " ", named(oneLine(part.name))),
      );
    default:
      return fold(
        key,
        [h("code", null, named(part.name)), preview(asText(part.value, 0))],
        json(part.value, most),
        open,
      );
  }
}

const drawParts = (parts, key, options) => parts.map((part, index) => drawPart(part, `${key}.${index}`, options));

/** `seqLink` is given where results have been moved into their calls. */
export function message({ role, speaker, parts }, key, { meta, ...options } = {}) {
  return h(
    "article",
    { class: "message", "data-role": role },
    h("div", { class: "role" }, named(spelled(role)), speaker && h("small", null, named(speaker))),
    h("div", { class: "said" }, parts.length ? drawParts(parts, `message ${key}`, options) : label("Empty")),
    meta && h("div", { class: "meta" }, meta),
  );
}
