// Which view each address has. `core/places.js` builds the addresses.

import { h } from "./core/dom.js";
import { empty } from "./parts/states.js";
import { agentView, agentsView } from "./views/browse.js";
import { contextView } from "./views/context.js";
import { runView } from "./views/run.js";
import { searchView } from "./views/search.js";
import { streamView } from "./views/stream/frame.js";
import { hasTab } from "./views/stream/tabs.js";

const AGENT = "/agents/(?<agent>[^/]+)";
const ROUTES = [
  ["", agentsView],
  ["/search", searchView],
  ["/runs(?:/(?<run>[^/]+))?", runView],
  [`${AGENT}(?:/(?<tab>threads|resources|approvals|usage))?`, agentView],
  [`${AGENT}/search`, searchView],
  [`${AGENT}/contexts/(?<id>[^/]+)`, contextView],
  [`${AGENT}/(?<kind>threads|resources)/(?<name>[^/]+)(?:/(?<tab>[a-z]+)(?:/(?<seq>[1-9]\\d{0,14}))?)?`, streamView],
].map(([pattern, view]) => [new RegExp(`^/ui${pattern}/?$`), view]);

function nowhere() {
  const link = h("a", { href: "/ui" }, "Go to the agents");
  return { title: "No such page", node: h("div", { class: "page" }, empty("There is no such page", link, "h1")) };
}

function decoded(groups = {}) {
  try {
    return Object.fromEntries(Object.entries(groups).map(([name, text]) => [name, text && decodeURIComponent(text)]));
  } catch {
    return null;
  }
}

export function route(path) {
  for (const [pattern, view] of ROUTES) {
    const match = pattern.exec(path);
    const names = match && decoded(match.groups);
    if (names && (view !== streamView || hasTab(names))) return { view, names };
  }
  return { view: nowhere, names: {} };
}
