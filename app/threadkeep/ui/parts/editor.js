// Edits a document. The draft outlives the dialog, and takes in what others save meanwhile.

import { get } from "../core/api.js";
import { diff, merge } from "../core/diff.js";
import { h, redraw } from "../core/dom.js";
import { draftOf, dropDraft, keepDraft } from "../core/drafts.js";
import { apiPath } from "../core/places.js";
import { Problem } from "../core/problems.js";
import { actionButton, ask, field } from "./dialog.js";
import { changedLines, note } from "./layout.js";
import { toast } from "./states.js";

/** A text area turns every line ending into a line feed. */
const asTyped = (text) => text.replace(/\r\n?/g, "\n");

function edit(place, shown, closed) {
  const draft = draftOf(place);
  const editor = h("textarea", { rows: 16, dir: "auto", autofocus: true, oninput: keep });
  const notice = h("div", { class: "notice" });
  let base = draft?.base ?? shown;
  editor.value = draft?.text ?? shown.text;

  function keep() {
    if (editor.value === asTyped(base.text)) dropDraft(place);
    else if (!keepDraft(place, { text: editor.value, base }))
      redraw(notice, note("The browser has no room to keep this draft. Save it before you leave."));
  }

  function discard() {
    [base, editor.value] = [shown, shown.text];
    keep();
    redraw(notice);
    editor.focus();
  }

  function moveOnto({ text, revision }) {
    const merged = merge(base.text, editor.value, text);
    const changes = diff(base.text, text).filter(({ change }) => change !== "kept");
    const outcome = merged.clashes
      ? "You both changed some of the same lines. There, the text below has yours, and saving replaces theirs."
      : "The text below has these changes and yours.";
    base = shown = { text, revision };
    editor.value = merged.text;
    const what = revision ? `Revision ${revision} was saved` : "The document was deleted";
    redraw(notice, note(`${what} while you were editing. ${outcome}`), changedLines(changes), discarding);
    keep();
  }

  async function act(write) {
    const text = base.text.includes("\r\n") ? editor.value.replaceAll("\n", "\r\n") : editor.value;
    try {
      const saved = await write("PUT", apiPath(place, "document"), { text, expected_revision: base.revision });
      dropDraft(place);
      closed();
      toast(`Saved as revision ${saved.revision}.`);
    } catch (error) {
      if (error.code !== "revision_conflict") throw error;
      moveOnto(await get(apiPath(place, "document")));
      throw new Problem({
        detail: "Not saved yet: the document has another revision. Check the text, and save again.",
      });
    }
  }

  const discarding = h("button", { type: "button", class: "plain", onclick: discard }, "Discard my draft");
  if (base.revision !== shown.revision) moveOnto(shown);
  else if (draft) redraw(notice, note("This is your unsaved draft."), discarding);
  ask({ title: "Edit the document", body: [notice, field("Text", editor)], verb: "Save", wide: true, act, closed });
}

/** `closed` is called when the draft may have come or gone. */
export const editButton = (place, document, closed) =>
  actionButton("write", document.revision ? "Edit" : "Write one", () => edit(place, document, closed));
