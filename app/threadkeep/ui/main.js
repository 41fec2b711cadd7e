// Shows the view that the address names, once the key is known to be good.

import { onNavigation } from "./core/navigation.js";
import { h, keyed } from "./core/dom.js";
import { admit, onRefusedKey } from "./core/session.js";
import { drawBar } from "./parts/bar.js";
import { failure } from "./parts/states.js";
import { route } from "./routes.js";
import { keyPrompt } from "./views/key.js";

const main = document.getElementById("view");
let visit = null;

async function build(view, request) {
  try {
    await admit();
  } catch (error) {
    if (error.status === 401 || error.needsKey) return keyPrompt(error, show);
    throw error;
  }
  return view(request);
}

async function show() {
  const isFirst = !visit;
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const { view, names } = route(location.pathname);
  const query = new URLSearchParams(location.search);
  main.ariaBusy = "true";
  const page = await build(view, { ...names, query, signal }).catch((error) => ({
    title: "Error",
    node: h("div", { class: "page" }, failure(error, show, "h1")),
  }));
  if (signal.aborted) return;

  const focused = document.activeElement?.dataset.key;
  document.querySelector("dialog")?.close();
  document.title = `${page.title} · Threadkeep`;
  drawBar(names.agent, query.get("q"), show);
  main.replaceChildren(page.node);
  main.ariaBusy = "false";
  window.scrollTo(0, 0);
  const target = main.querySelector("[autofocus]") ?? keyed(main, focused) ?? (!isFirst && main.querySelector("h1"));
  if (target) {
    if (target.tabIndex < 0) target.tabIndex = -1;
    target.focus({ preventScroll: true });
  }
}

onNavigation(show);
onRefusedKey(show);
show();
