// What the key in use allows.

import { get, refusals, storeKey, storedKey } from "./api.js";

let granted = null;

export const access = () => granted;
export const can = (scope) => granted?.scopes.includes(scope) ?? false;

export async function loadAccess() {
  try {
    granted ??= await get("/v1/access");
  } catch (error) {
    // With a key, a 403 means that it cannot read. Without one, it is the refusal of a host that is not loopback.
    error.needsKey = error.status === 403 && Boolean(storedKey());
    throw error;
  }
}

export function useKey(key) {
  granted = null;
  storeKey(key);
}

/** For a key that stops working while the page is open, or a service that begins to need one. */
export function onRefusedKey(listener) {
  refusals.addEventListener("key", () => {
    if (!granted) return;
    granted = null;
    listener();
  });
}
