// The buttons that pin a cell, compact a thread, and roll it back.

import { END, get, writer } from "../core/api.js";
import { h } from "../core/dom.js";
import { go } from "../core/navigation.js";
import { address, apiPath } from "../core/places.js";
import { explained } from "../core/problems.js";
import { counted } from "../core/words.js";
import { actionButton, ask, field, says } from "./dialog.js";
import { toast } from "./states.js";

/** Who the log says made a pin or a decision. */
export const ACTOR = "inspector";

async function isPinnedNow(place, scope, cell) {
  const { scopes } = await get(apiPath(place, "working-memory"), { scope, max_cells: END, max_tokens: END });
  return Object.values(scopes)[0]?.find(({ id }) => id === cell)?.pinned;
}

export function pinButton(place, scope, cell, isPinned) {
  const [label, type] = isPinned ? ["Unpin", "cell.unpinned"] : ["Pin", "cell.pinned"];
  async function pin({ currentTarget: button }) {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    try {
      await writer()("POST", apiPath(place, "events"), { events: [{ type, data: { scope, cell }, actor: ACTOR }] });
      toast(`${label}ned ${cell}.`);
    } catch (error) {
      const isDone = error.isUnsure && (await isPinnedNow(place, scope, cell).catch(() => isPinned)) === !isPinned;
      toast(isDone ? `${label}ned ${cell}.` : `${label} ${cell}: ${explained(error)}`);
    }
    button.ariaDisabled = null;
  }
  return actionButton("write", label, pin, { "data-key": `pin ${scope} ${cell}`, "aria-label": `${label} ${cell}` });
}

export function compactButton(place) {
  return actionButton("write", "Compact", () => {
    const keep = h("input", { type: "number", min: 0, step: 1, placeholder: "Automatic" });
    const compactor = h(
      "select",
      null,
      h("option", { value: "rules" }, "The rules, which need no model"),
      h("option", { value: "model" }, "The server's model"),
    );
    async function act(write) {
      const body = { compactor: compactor.value, keep_tokens: keep.value ? Number(keep.value) : null };
      const { outcome, seq } = await write("POST", apiPath(place, "compactions"), body);
      if (outcome === "nothing_to_do")
        toast("There is nothing to compact: no history is old enough, or it would not shrink.");
      else go(address(place, outcome === "accepted" ? ["compactions", seq] : "compactions"));
    }
    const about = says("Later contexts get a summary in place of the older history. The log keeps every message.");
    const body = [about, field("Recent tokens to keep as they are", keep), field("Summarised by", compactor)];
    ask({ title: "Compact this thread", body, verb: "Compact", act });
  });
}

/** It is refused if the agent writes while the dialog is open, so that nothing unseen is hidden. */
function askToRollBack({ place, head }, seq, { done, ...dialog }) {
  async function act(write) {
    await write("POST", apiPath(place, "rollbacks"), { to_seq: seq, expected_seq: head });
    toast(done);
    go(address(place), { afresh: true });
  }
  ask({ ...dialog, act });
}

export const rollBackButton = (stream, seq) =>
  actionButton("write", "Roll back to here", () =>
    askToRollBack(stream, seq, {
      title: `Roll back to #${seq}?`,
      body: [
        says(`The thread goes on from #${seq}, without the ${counted(stream.head - seq, "event")} after it.`),
        says("They stay in the log, so this can be undone. Approvals, tasks and the resource are not rewound."),
      ],
      verb: "Roll back",
      danger: true,
      done: `Rolled back to #${seq}.`,
    }),
  );

/** For the rollback that the event at `seq` made. To undo it is to roll back to just before it. */
export function undoButton(stream, seq) {
  function open() {
    const since = stream.head - seq;
    askToRollBack(stream, seq - 1, {
      title: "Undo this rollback?",
      body: [
        says(`The thread goes on from #${seq - 1}, with all that the rollback hid.`),
        since > 0 &&
          says(`What was written since (${counted(since, "event")}) is hidden in turn, and stays in the log.`),
      ],
      verb: "Undo",
      danger: since > 0,
      done: "The rollback was undone.",
    });
  }
  return actionButton("write", "Undo", open, { "data-key": `undo ${seq}`, "aria-label": "Undo this rollback" });
}
