// The buttons that change something. Each is there only if the key has the scope that it needs.

import { Problem, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { go } from "../core/navigation.js";
import { address, apiPath, noun } from "../core/places.js";
import { can } from "../core/session.js";
import { counted } from "../core/words.js";
import { ask, field } from "./dialog.js";
import { json, named } from "./layout.js";
import { toast } from "./states.js";

const ACTOR = "inspector";

const button = (scope, label, onclick, attributes) =>
  can(scope) && h("button", { onclick, "data-key": `action ${label}`, ...attributes }, label);
const says = (...children) => h("p", null, children);

export function pinButton(place, scope, cell, isPinned) {
  const [label, type] = isPinned ? ["Unpin", "cell.unpinned"] : ["Pin", "cell.pinned"];
  async function pin() {
    try {
      await send("POST", apiPath(place, "events"), {
        body: { events: [{ type, data: { scope, cell }, actor: ACTOR }] },
      });
      toast(`${label}ned ${cell}.`);
    } catch (error) {
      toast(`Nothing was changed. ${error.message}`);
    }
  }
  return button("write", label, pin, { "data-key": `pin ${scope} ${cell}`, "aria-label": `${label} ${cell}` });
}

export function editButton(place, document) {
  return button("write", document.revision ? "Edit" : "Write one", () => {
    const editor = h("textarea", { rows: 18, dir: "auto" }, document.text);
    async function act(idempotencyKey) {
      // A text area turns every line ending into a line feed.
      const text = document.text.includes("\r\n") ? editor.value.replaceAll("\n", "\r\n") : editor.value;
      const body = { text, expected_revision: document.revision };
      const saved = await send("PUT", apiPath(place, "document"), { body, idempotencyKey });
      toast(`Saved as revision ${saved.revision}.`);
    }
    ask({ title: "Edit the document", body: field("Text", editor), verb: "Save", wide: true, act });
  });
}

export function compactButton(place) {
  return button("write", "Compact", () => {
    const keep = h("input", { type: "number", min: 0, step: 1, placeholder: "Automatic" });
    const compactor = h(
      "select",
      null,
      h("option", { value: "rules" }, "The rules, which need no model"),
      h("option", { value: "model" }, "The server's model"),
    );
    async function act(idempotencyKey) {
      const body = { compactor: compactor.value, keep_tokens: keep.value ? Number(keep.value) : null };
      const { outcome, seq } = await send("POST", apiPath(place, "compactions"), { body, idempotencyKey });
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
export function rollBackButton(stream, seq) {
  return button("write", "Roll back to here", () => {
    const { place, head } = stream;
    async function act(idempotencyKey) {
      await send("POST", apiPath(place, "rollbacks"), { body: { to_seq: seq, expected_seq: head }, idempotencyKey });
      toast(`Rolled back to #${seq}. To undo that, roll back to #${head}.`);
      go(address(place));
    }
    const body = [
      says(`The thread goes on from #${seq}, without the ${counted(head - seq, "event")} after it.`),
      says("They stay in the log, so this can be undone. Approvals, tasks and the resource are not rewound."),
    ];
    ask({ title: `Roll back to #${seq}?`, body, verb: "Roll back", danger: true, act });
  });
}

export function decisionButtons(place, checkpoint, call, decided) {
  return [
    ["Deny", false],
    ["Approve", true],
  ].map(([verb, approved]) => {
    function open() {
      const reason = h("input", { type: "text" });
      async function act(idempotencyKey) {
        const body = { decisions: [{ id: call.id, approved, reason: reason.value || null }], actor: ACTOR };
        await send("POST", apiPath(place, ["checkpoints", checkpoint.id, "decisions"]), { body, idempotencyKey });
        toast(approved ? "Approved." : "Denied.");
        decided();
      }
      const body = [json(call.shown), says("A decision is final."), field("Reason (optional)", reason)];
      ask({ title: `${verb} this call?`, body, verb, danger: !approved, act });
    }
    return button("write", verb, open, {
      class: approved && "primary",
      "data-key": `${verb} ${checkpoint.id} ${call.id}`,
    });
  });
}

/** Without a seq, it erases the whole stream. */
export function eraseButton(place, seq) {
  const what = seq ? `event #${seq}` : `this ${noun(place)}`;
  function open() {
    const word = seq ? "erase" : place.name;
    const typed = h("input", { type: "text", autocomplete: "off", spellcheck: "false" });
    async function act(idempotencyKey) {
      if (typed.value !== word) throw new Problem({ detail: `Nothing was erased. Type ${word} exactly.` });
      const body = { [noun(place)]: place.name, seqs: seq ? [seq] : null };
      const erasure = await send("POST", apiPath({ agent: place.agent }, "erasures"), { body, idempotencyKey });
      toast(`Erased ${counted(erasure.events, "event")}.`);
      if (!seq) go(address({ agent: place.agent }));
    }
    const threads = !seq && place.kind === "resources" ? "all its threads, and " : "";
    const body = [
      says(
        `This also erases ${threads}the summaries and contexts that were made from it. `,
        h("strong", null, "It cannot be undone."),
      ),
      field(["To confirm, type ", h("code", null, named(word))], typed),
    ];
    ask({ title: `Erase ${what}?`, body, verb: "Erase for good", danger: true, act });
  }
  return button("erase", seq ? "Erase event" : `Erase ${noun(place)}`, open, { class: "danger" });
}
