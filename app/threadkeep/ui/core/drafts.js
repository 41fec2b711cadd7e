// Unsaved edits of documents. They last as long as the browser's tab, through reloads and changes of key.

import { apiPath } from "./places.js";
import { access } from "./session.js";

const name = (place) => `threadkeep-draft ${JSON.stringify([access()?.tenant, apiPath(place)])}`;

/** `{text, base}`, where `base` is the `{text, revision}` that the edit began from; or null. */
export const draftOf = (place) => JSON.parse(sessionStorage.getItem(name(place)));

export const dropDraft = (place) => sessionStorage.removeItem(name(place));

/** Returns false if the browser has no room for it. */
export function keepDraft(place, draft) {
  try {
    sessionStorage.setItem(name(place), JSON.stringify(draft));
    return true;
  } catch {
    return false;
  }
}
