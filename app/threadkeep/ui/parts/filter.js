// A box that narrows a list as you type. The address keeps what was typed.

import { h } from "../core/dom.js";
import { remember } from "../core/navigation.js";

const PAUSE_MILLISECONDS = 150;

export function filterBox(label, changed, signal) {
  let timer;
  function apply() {
    if (signal.aborted) return;
    remember("filter", box.value.trim());
    changed();
  }
  const box = h("input", {
    type: "search",
    class: "filter",
    placeholder: label,
    "aria-label": label,
    maxlength: 200,
    spellcheck: "false",
    value: new URLSearchParams(location.search).get("filter"),
    oninput() {
      clearTimeout(timer);
      timer = setTimeout(apply, PAUSE_MILLISECONDS);
    },
  });
  return box;
}
