// The agents, and an agent's threads, resources, pending approvals and usage.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { address, apiPath, runAddress } from "../core/places.js";
import { finder } from "../parts/bar.js";
import { checkpointRow, withoutSeqs } from "../parts/checkpoint.js";
import { feed } from "../parts/feed.js";
import { card, heading, named, tabLink } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { streamList } from "../parts/streams.js";
import { usage } from "../parts/usage.js";

export function agentsView({ signal }) {
  const agents = feed({
    name: "agents",
    load: (after) => get("/v1/agents", { after }, signal),
    row: ({ name }) => h("a", { class: "row", href: address({ agent: name }) }, h("strong", null, named(name))),
    empty: empty("No agents yet", [
      "An agent appears with its first write. For something to look at, start the service with ",
      h("code", null, "threadkeep serve --demo"),
      ".",
    ]),
  });
  const node = h(
    "div",
    { class: "page slim" },
    h(
      "div",
      { class: "welcome" },
      h("h1", null, "See what the agent knew, and why"),
      h("p", null, "Follow an answer's run id to its context, to what that left out, and to the event behind it."),
      finder("Paste a run id and press Enter", runAddress, { maxlength: 200 }),
    ),
    card("Agents", null, agents.node),
  );
  return { title: "Agents", node };
}

function approvals(agent, signal) {
  const pending = feed({
    name: "approvals",
    load: async (after) =>
      withoutSeqs(await get(apiPath({ agent }, "checkpoints"), { status: "pending", after, neutral: true }, signal)),
    row: (checkpoint) => checkpointRow(agent, checkpoint, { withThread: true, decided: () => pending.refresh() }),
    empty: empty("Nothing waits for approval"),
  });
  return card("Pending approvals", null, pending.node);
}

export function agentView({ agent, tab = "threads", signal }) {
  const tabs = { threads: "Threads", resources: "Resources", approvals: "Approvals", usage: "Usage" };
  const others = { approvals: () => approvals(agent, signal), usage: () => usage(agent, null, signal).node };
  const node = h(
    "div",
    { class: "page" },
    heading([], agent),
    h(
      "nav",
      { class: "tabs", "aria-label": "Views" },
      Object.entries(tabs).map(([key, label]) => tabLink(address({ agent }, key), key, label, key === tab)),
    ),
    others[tab]?.() ?? streamList(agent, tab, {}, signal).node,
  );
  return { title: agent, node };
}
