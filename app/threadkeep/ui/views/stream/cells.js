// Working memory: each scope's cells, with the pinned and the hidden ones marked.

import { END } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { EVICTIONS } from "../../core/glossary.js";
import { address, resource } from "../../core/places.js";
import { counted } from "../../core/words.js";
import { pinButton } from "../../parts/actions.js";
import { card, chip, link, named, note, seqLink, stack, text } from "../../parts/layout.js";
import { panel } from "../../parts/panel.js";
import { empty } from "../../parts/states.js";

const MOST_SHOWN = 500;

/** The service names hidden cells without their text, so those take a second reading with no caps. */
export async function cellsOf(stream, only) {
  const capped = await stream.get("working-memory", { scope: only });
  const uncapped = { scope: only, as_of: capped.seq, max_cells: END, max_tokens: END };
  const { scopes } = capped.evicted.length ? await stream.get("working-memory", uncapped) : capped;
  const reasons = new Map(capped.evicted.map(({ seq, reason }) => [seq, reason]));
  // A pin makes a cell the newest. In the order of their texts, the rows stay where they are.
  return Object.entries(scopes).flatMap(([scope, members]) =>
    members.map((cell) => ({ ...cell, scope, hidden: reasons.get(cell.seq) })).sort((a, b) => a.seq - b.seq),
  );
}

/** A thread's contexts also hold its resource's memory, which has a log and a time of its own. */
export function resourceNote({ place, info }, tab) {
  const href = info.resource && address(resource(place.agent, info.resource), tab);
  return href && note(`Contexts of this thread also hold the ${tab} of `, link(href, named(info.resource)), ".");
}

const cellRow = (stream, cell) =>
  h(
    "li",
    { class: cell.hidden ? "cell hidden" : "cell" },
    h(
      "div",
      { class: "line" },
      h("strong", null, named(cell.id)),
      cell.pinned && chip("Pinned", "accent"),
      cell.hidden && chip(`Hidden: ${EVICTIONS[cell.hidden] ?? cell.hidden}`, "hard"),
    ),
    h("div", { class: "said" }, text(cell.text, { most: 800 })),
    h(
      "div",
      { class: "meta" },
      counted(cell.approx_tokens, "token"),
      seqLink(stream.place, cell.seq, { at: stream.at }),
      stream.at === null && pinButton(stream.place, cell.scope, cell.id, cell.pinned),
    ),
  );

function scopeCard(stream, scope, members) {
  const hidden = members.filter((cell) => cell.hidden).length;
  const rows = h(
    "ol",
    { class: "rows" },
    members.slice(-MOST_SHOWN).map((cell) => cellRow(stream, cell)),
  );
  const earlier = members.slice(0, -MOST_SHOWN);
  function reveal({ target }) {
    rows.prepend(...earlier.map((cell) => cellRow(stream, cell)));
    target.parentElement.remove();
  }
  const label = `Show ${counted(earlier.length, "older cell")}`;
  const more = earlier.length > 0 && h("div", { class: "pager" }, h("button", { onclick: reveal }, label));
  return card(scope, counted(members.length, "cell") + (hidden ? `, ${hidden} hidden` : ""), more, rows);
}

export function cells(stream) {
  function draw(all) {
    const cards = [...Map.groupBy(all, (cell) => cell.scope)].map(([scope, members]) =>
      scopeCard(stream, scope, members),
    );
    const none = empty("No cells at this point", "A cell is a small named text, for a fact that changes.");
    return stack(cards.length ? cards : none, resourceNote(stream, "cells"));
  }
  return panel(() => cellsOf(stream), draw);
}
