// The views of a thread and of a resource. The first is where each opens; `item` is the view of one seq.

import { card } from "../../parts/layout.js";
import { together } from "../../parts/panel.js";
import { streamList } from "../../parts/streams.js";
import { approvals } from "./approvals.js";
import { cells } from "./cells.js";
import { compaction, compactions } from "./compactions.js";
import { contexts } from "./contexts.js";
import { conversation } from "./conversation.js";
import { documentTab } from "./document.js";
import { eventTab } from "./event.js";
import { state } from "./state.js";
import { timeline } from "./timeline.js";

function threads({ place, signal }) {
  const list = streamList(place.agent, "threads", { resource: place.name }, signal);
  return together(card("Threads", "As they are now", list.node), list);
}

const SHARED = {
  events: { label: "Events", view: timeline, item: eventTab },
  cells: { label: "Cells", view: cells },
  document: { label: "Document", view: documentTab, item: documentTab },
};

export const TABS = {
  threads: {
    conversation: { label: "Conversation", view: conversation },
    contexts: { label: "Contexts", view: contexts },
    ...SHARED,
    state: { label: "Task state", view: state },
    approvals: { label: "Approvals", view: approvals },
    compactions: { label: "Compactions", view: compactions, item: compaction },
  },
  resources: { document: SHARED.document, threads: { label: "Threads", view: threads }, ...SHARED },
};

export const hasTab = ({ kind, tab, seq }) =>
  !tab || (Object.hasOwn(TABS[kind], tab) && (!seq || "item" in TABS[kind][tab]));
