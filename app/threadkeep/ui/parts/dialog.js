// Asks before an action, and stays open with the reason if it fails.

import { h, keyed } from "../core/dom.js";

/** `crypto.randomUUID` is missing on a page that came over plain HTTP. */
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const field = (label, control) => h("label", { class: "field" }, h("span", null, label), control);

/** `act` gets one idempotency key for the dialog, so a second try after a lost answer writes nothing twice. */
export function ask({ title, body, verb, danger = false, wide = false, act }) {
  const idempotencyKey = newKey();
  const opener = document.activeElement.dataset.key;
  const fault = h("p", { class: "fault", role: "alert" });
  const confirm = h("button", { class: danger ? "danger solid" : "primary" }, verb);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");

  async function submit(event) {
    event.preventDefault();
    if (confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true";
    fault.replaceChildren();
    try {
      await act(idempotencyKey);
      dialog.close();
    } catch (error) {
      fault.textContent = [error.title, error.message].filter(Boolean).join(". ");
    }
    confirm.ariaDisabled = null;
  }

  function closed() {
    dialog.remove();
    // The button that opened it may have been drawn anew meanwhile.
    if (document.activeElement === document.body) keyed(document, opener)?.focus();
  }

  const dialog = h(
    "dialog",
    { class: wide && "wide", "aria-label": title, onclose: closed },
    h("form", { onsubmit: submit }, h("h2", null, title), body, fault, h("div", { class: "actions" }, cancel, confirm)),
  );
  document.body.append(dialog);
  dialog.showModal();
}
