// A thread's paused runs: those that wait for a decision, then those that have had one.

import { checkpointRow, withoutSeqs } from "../../parts/checkpoint.js";
import { feed } from "../../parts/feed.js";
import { card, note, padded, stack } from "../../parts/layout.js";
import { together } from "../../parts/panel.js";
import { empty } from "../../parts/states.js";

export function approvals(stream) {
  const list = (status, options) =>
    feed({
      name: `checkpoints ${status}`,
      load: async (after) => withoutSeqs(await stream.get("checkpoints", { status, after, limit: 20, neutral: true })),
      row: (checkpoint) =>
        checkpointRow(stream.place.agent, checkpoint, { decided: stream.at === null && (() => both.refresh()) }),
      ...options,
    });
  const pending = list("pending", { empty: empty("Nothing waits for approval") });
  const decided = list(null, {
    arrange: (checkpoints) => checkpoints.filter(({ status }) => status !== "pending"),
    empty: padded(note("None at this point.")),
  });
  const both = together(
    stack(card("Pending", null, pending.node), card("Decided", "Oldest first", decided.node)),
    pending,
    decided,
  );
  return both;
}
