// Light or dark: the system's choice, unless the user has made another.

import { h, svg } from "../core/dom.js";

const CHOICE = "threadkeep-theme";
const root = document.documentElement;

root.style.colorScheme = localStorage.getItem(CHOICE) ?? "";

function toggle() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
  root.style.colorScheme = wanted === system ? "" : wanted;
  if (wanted === system) localStorage.removeItem(CHOICE);
  else localStorage.setItem(CHOICE, wanted);
}

export function themeButton() {
  const icon = svg(
    "svg",
    { viewBox: "0 0 16 16", width: 16, height: 16, "aria-hidden": "true" },
    svg("circle", { cx: 8, cy: 8, r: 6.5, fill: "none", stroke: "currentColor", "stroke-width": 1.5 }),
    svg("path", { d: "M8 1.5a6.5 6.5 0 0 1 0 13z", fill: "currentColor" }),
  );
  const label = "Switch between light and dark";
  return h("button", { class: "quiet", onclick: toggle, "aria-label": label, title: label }, icon);
}
