// Erases an event, a thread or a resource, after saying what goes and what stays.

import { everyItem, get } from "../core/api.js";
import { diff } from "../core/diff.js";
import { h } from "../core/dom.js";
import { dropDraft } from "../core/drafts.js";
import { FAMILIES, familyOf } from "../core/glossary.js";
import { go } from "../core/navigation.js";
import { address, apiPath, noun } from "../core/places.js";
import { Problem } from "../core/problems.js";
import { counted } from "../core/words.js";
import { actionButton, ask, field, says } from "./dialog.js";
import { changedLines, named } from "./layout.js";
import { panel } from "./panel.js";
import { toast } from "./states.js";

const MOST_NAMED = 12;

/** The lines of a text that say something, without the marks of a list. */
const statements = (text) =>
  text
    .split("\n")
    .filter((line) => !/^\s*#/.test(line))
    .map((line) => line.replace(/^[\s>*-]+/, "").trim())
    .filter(Boolean);

/** What the document would be without this revision, and where the revision's words would still be. */
async function effectOnDocument(place, { seq, data }) {
  const path = apiPath(place, "document");
  const [now, after] = await Promise.all([get(path), get(path, { without_seq: seq })]);
  const own = statements(data.text ?? "");
  const holdsAny = (text) => own.some((line) => text.includes(line));
  const copies = [];
  for await (const other of everyItem(apiPath(place, "events"), { type: FAMILIES.document })) {
    // A model's later revisions are erased with it.
    const goes = other.seq === seq || (other.seq > seq && other.data.compactor === "model");
    if (!goes && holdsAny(other.data.text ?? "")) copies.push(other.data.revision);
  }
  const changes = diff(now.text, after.text).filter(({ change }) => change !== "kept");
  return {
    changes,
    isEmptied: Boolean(now.text) && !after.text,
    staying: own.filter((line) => after.text.includes(line)),
    copies,
  };
}

function drawEffect({ changes, isEmptied, staying, copies }) {
  const lost = isEmptied
    ? "The document will be empty. The revision before this one does not come back. To keep the rest of the text, edit the words out first."
    : "The document loses these lines:";
  const listed = copies.slice(0, MOST_NAMED).join(", ") + (copies.length > MOST_NAMED ? " and more" : "");
  const elsewhere = `A copy of some or all of it stays in ${copies.length > 1 ? "revisions" : "revision"} ${listed}.`;
  return h(
    "div",
    { class: "notice" },
    changes.length ? [says(h("strong", null, lost)), changedLines(changes)] : says("The document stays as it is."),
    staying.length > 0 && [
      says(h("strong", null, "These words stay in the document, since another revision holds them too:")),
      changedLines(staying.map((text) => ({ change: "kept", text }))),
    ],
    copies.length > 0 &&
      says(`${elsewhere} To be rid of the words, edit them out, then erase each revision that has them.`),
  );
}

/** Without an event, it erases the whole stream. */
export function eraseButton(place, event) {
  const what = event ? `event #${event.seq}` : `this ${noun(place)}`;
  function open() {
    const word = event ? "erase" : place.name;
    const typed = h("input", { type: "text", autocomplete: "off", spellcheck: "false", autofocus: true });
    const isRevision = event && familyOf(event.type) === "document";
    const effect = isRevision && panel(() => effectOnDocument(place, event), drawEffect);
    async function act(write) {
      if (typed.value !== word) throw new Problem({ detail: `Nothing was erased. Type ${word} exactly.` });
      const body = { [noun(place)]: place.name, seqs: event ? [event.seq] : null };
      const erasure = await write("POST", apiPath({ agent: place.agent }, "erasures"), body);
      toast(`Erased ${counted(erasure.events, "event")}.`);
      if (event) return;
      dropDraft(place);
      go(address({ agent: place.agent }));
    }
    const threads = !event && place.kind === "resources" ? "all its threads, and " : "";
    const body = [
      says(
        `This also erases ${threads}the memories, summaries and contexts that were made from it. `,
        h("strong", null, "It cannot be undone."),
      ),
      effect ? effect.node : says("Words that were written again elsewhere stay, such as in a reply or a document."),
      field(["To confirm, type ", h("code", null, named(word))], typed),
    ];
    ask({ title: `Erase ${what}?`, body, verb: "Erase for good", danger: true, wide: isRevision, act });
  }
  return actionButton("erase", event ? "Erase event" : `Erase ${noun(place)}`, open, { class: "danger" });
}
