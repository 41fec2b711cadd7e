// A paused run, with each call and what was decided about it.

import { h } from "../core/dom.js";
import { callOf } from "../core/formats.js";
import { isObject } from "../core/json.js";
import { address, thread } from "../core/places.js";
import { spelled } from "../core/words.js";
import { decisionButtons } from "./actions.js";
import { chip, fold, json, link, named, note, runLink, time } from "./layout.js";

/** A call may be any JSON. What is approved is shown whole, unless it is nothing but a provider's call. */
function described({ id, tool_call: sent }) {
  if (!isObject(sent)) return { id, name: id, shown: sent };
  const { name, input } = callOf(sent);
  const keys = [...Object.keys(sent), ...Object.keys(sent.function ?? {})];
  const isPlain = keys.every((key) => ["id", "call_id", "type", "function", "name", "arguments"].includes(key));
  return { id, name, shown: isPlain ? input : sent };
}

/** `decided` is called after a decision. Without it, there are no buttons. */
export function checkpointRow(agent, checkpoint, { decided, withThread = false }) {
  const place = thread(agent, checkpoint.thread);
  function drawCall(pending) {
    const call = described(pending);
    const decision = checkpoint.decisions.find(({ id }) => id === call.id);
    const outcome = decision
      ? chip(decision.approved ? "Approved" : "Denied", decision.approved ? "normal" : "emergency")
      : decided && decisionButtons(place, checkpoint, call, decided);
    return [
      h(
        "div",
        { class: "line" },
        h("code", { class: "tool" }, named(call.name)),
        h("div", { class: "actions" }, outcome),
      ),
      checkpoint.erased ? note("Its content was erased.") : json(call.shown),
      (decision?.actor || decision?.reason) &&
        note(named([decision.actor, decision.reason].filter(Boolean).join(": "))),
    ];
  }
  return h(
    "div",
    { class: "checkpoint" },
    h(
      "div",
      { class: "line meta" },
      chip(spelled(checkpoint.status), checkpoint.status === "pending" ? "warning" : null),
      withThread && link(address(place, "approvals"), named(checkpoint.thread)),
      runLink(checkpoint.run_id),
      time(checkpoint.created_at),
    ),
    checkpoint.pending.map(drawCall),
    fold(`saved ${checkpoint.id}`, "Saved state", json(checkpoint.state)),
  );
}

/** Each answer reports the thread's newest seq, which would make every row look changed. */
export const withoutSeqs = (page) => ({ items: page.items.map(({ seq, ...record }) => record), next: page.next });
