// The task state, the handover that stands for compacted history, and the records of work done elsewhere.

import { h } from "../../core/dom.js";
import { spelled } from "../../core/words.js";
import { withoutSeqs } from "../../parts/checkpoint.js";
import { feed } from "../../parts/feed.js";
import {
  card,
  chip,
  columns,
  facts,
  fold,
  json,
  named,
  note,
  padded,
  seqLink,
  stack,
  text,
} from "../../parts/layout.js";
import { panel, together } from "../../parts/panel.js";
import { empty } from "../../parts/states.js";

const LISTS = ["constraints", "blockers", "decisions", "completed", "files"];

function drawState(stream, found) {
  const item = (entry) =>
    h(
      "li",
      { class: "row item" },
      h("div", null, text(entry.text)),
      seqLink(stream.place, entry.seq, { at: stream.at }),
    );
  const lists = LISTS.filter((name) => found[name].length).map((name) => [
    h("div", { class: "subhead" }, h("h3", null, spelled(name))),
    h("ol", { class: "rows" }, found[name].map(item)),
  ]);
  const fields = { Goal: found.goal, Status: found.status, "Next step": found.next_step };
  const given = Object.entries(fields)
    .filter(([, value]) => value)
    .map(([term, value]) => [term, text(value)]);
  const none =
    !given.length &&
    !lists.length &&
    empty("No task state at this point", "An agent keeps its goal, next step and decisions here.");
  return card("Task state", null, none || [given.length > 0 && facts(Object.fromEntries(given)), lists]);
}

const drawHandover = (handover) =>
  card(
    "Handover",
    handover.text && `Stands for the history through #${handover.through_seq}`,
    handover.text
      ? h("div", { class: "padded document" }, text(handover.text, { most: 20_000 }))
      : padded(note("Nothing is compacted at this point.")),
  );

function taskRow({ id, tool, status, input, result, error }) {
  const tone = { completed: "normal", failed: "emergency", running: "accent" }[status];
  return padded(
    fold(
      `task ${id}`,
      [h("code", null, named(tool ?? "Erased")), chip(spelled(status), tone)],
      json({ input, result, error }),
    ),
  );
}

export function state(stream) {
  const view = (route) => async () => ({ ...(await stream.get(route)), seq: null });
  const own = panel(view("state"), (found) => drawState(stream, found));
  const handover = panel(view("handover"), drawHandover);
  const tasks = feed({
    name: "tasks",
    load: async (after) => withoutSeqs(await stream.get("tasks", { after, limit: 20 })),
    row: taskRow,
    empty: padded(note("No work was handed elsewhere.")),
  });
  return together(
    columns("halves", own.node, stack(handover.node, card("Tasks", null, tasks.node))),
    own,
    handover,
    tasks,
  );
}
