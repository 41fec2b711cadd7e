// What stands in for content: while it loads, when there is none, and when it failed.

import { h } from "../core/dom.js";
import { Problem } from "../core/problems.js";

export const loading = () => h("p", { class: "state loading" }, "Loading…");

export const empty = (title, hint, heading = "strong") =>
  h("div", { class: "state" }, h(heading, null, title), hint && h("p", null, hint));

export function failure(error, retry, heading = "strong") {
  if (!(error instanceof Problem) && error.name !== "AbortError") reportError(error);
  const isFinal = [403, 404, 410, 422].includes(error.status);
  return h(
    "div",
    { class: "state failure", role: "alert" },
    h(heading, null, error.title ?? "The inspector could not show this"),
    h("p", null, error.message),
    !isFinal && h("button", { type: "button", onclick: () => retry() }, "Try again"),
    isFinal && heading === "h1" && h("a", { href: "/ui" }, "Go to the agents"),
  );
}

let toastTimer;

export function toast(text) {
  const node = document.getElementById("toast");
  node.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => node.replaceChildren(), 4000 + 60 * text.length);
}
