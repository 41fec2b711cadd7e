// Asks for an API key.

import { storedKey } from "../core/api.js";
import { h } from "../core/dom.js";
import { useKey } from "../core/session.js";
import { field } from "../parts/dialog.js";
import { note } from "../parts/layout.js";

export function keyPrompt(refusal, entered) {
  const why =
    refusal.status === 403
      ? "That key cannot read. The inspector needs the read scope."
      : "That key is unknown, revoked or expired.";
  const fault = h("p", { class: "fault", role: "alert" }, storedKey() && why);
  useKey(null);
  const input = h("input", {
    type: "password",
    autocomplete: "off",
    required: true,
    autofocus: true,
    placeholder: "tk_…",
  });
  function submit(event) {
    event.preventDefault();
    const key = input.value.trim();
    if (/^[!-~]+$/.test(key)) {
      useKey(key);
      entered();
    } else {
      fault.textContent = "That is not a key. A key starts with tk_ and has no spaces.";
    }
  }
  const node = h(
    "form",
    { class: "card gate", onsubmit: submit },
    h("h1", null, "This service needs a key"),
    note("Make one with ", h("code", null, "threadkeep keys create"), ". It is kept until you close this tab."),
    field("API key", input),
    fault,
    h("button", { class: "primary" }, "Continue"),
  );
  return { title: "API key", isStandIn: true, node };
}
