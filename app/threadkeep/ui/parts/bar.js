// The bar at the top: the jump to a run, the search, the key and the theme.

import { queryString } from "../core/api.js";
import { h } from "../core/dom.js";
import { go } from "../core/navigation.js";
import { address, runAddress } from "../core/places.js";
import { access, useKey } from "../core/session.js";
import { chip } from "./layout.js";
import { themeButton } from "./theme.js";

const ICON = new URL("../icon.svg", import.meta.url);

/** A one-line form. `destination` turns what was typed into an address. */
export function finder(label, destination, attributes) {
  const input = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    spellcheck: "false",
    ...attributes,
  });
  function submit(event) {
    event.preventDefault();
    if (input.value.trim()) go(destination(input.value.trim()));
  }
  return h("form", { class: "finder", role: "search", "aria-label": label, onsubmit: submit }, input);
}

function skip() {
  const main = document.getElementById("view");
  main.tabIndex = -1;
  main.focus();
}

function keyStatus({ tenant, scopes, agent, resource }, changed) {
  function forget() {
    useKey(null);
    changed();
  }
  const reach = [tenant, agent, resource].filter(Boolean).join(" / ");
  return [chip(`${reach}: ${scopes.join(", ")}`), h("button", { class: "quiet", onclick: forget }, "Forget key")];
}

export function drawBar(agent, words, keyChanged) {
  const search = (q) => (agent ? address({ agent }, "search", { q }) : `/ui/search${queryString({ q })}`);
  const finders = [
    finder("Jump to a run id", runAddress, { maxlength: 200 }),
    finder(agent ? "Search this agent" : "Search all agents", search, {
      id: "search",
      value: words,
      "aria-keyshortcuts": "/",
    }),
  ];
  document
    .getElementById("bar")
    .replaceChildren(
      h("button", { class: "skip", onclick: skip }, "Skip to the content"),
      h(
        "a",
        { class: "brand", href: "/ui" },
        h("img", { src: ICON, alt: "" }),
        "Threadkeep",
        h("span", null, "Inspector"),
      ),
      h("div", { class: "finders" }, access() && finders),
      h("div", { class: "actions" }, access()?.key_id && keyStatus(access(), keyChanged), themeButton()),
    );
}

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.closest?.("input:not([type=range]), textarea, select, dialog");
  if (event.key === "/" && !isTyping && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    document.getElementById("search")?.focus();
  }
});
