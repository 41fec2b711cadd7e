// Calls the public API. The key goes in a header, and is kept only for as long as the browser's tab.

import { parse } from "./json.js";
import { Problem } from "./problems.js";

/** As `before`, it starts a list at its newest item. */
export const END = Number.MAX_SAFE_INTEGER;

const KEY = "threadkeep-key";
const TRIES = 3;
const RETRY_SECONDS = 0.3;

export const refusals = new EventTarget();
export const storedKey = () => sessionStorage.getItem(KEY);
export const storeKey = (key) => (key ? sessionStorage.setItem(KEY, key) : sessionStorage.removeItem(KEY));

export function queryString(params = {}) {
  const pairs = Object.entries(params).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return text && `?${text}`;
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

async function exchange(url, options) {
  try {
    const response = await fetch(url, { ...options, cache: "no-store" });
    return [response, await response.text()];
  } catch {
    options.signal?.throwIfAborted();
    throw new Problem({ title: "The service does not answer", detail: "Check that it is running, then try again." });
  }
}

export async function send(method, path, { params, body, signal, idempotencyKey } = {}) {
  const headers = {};
  if (storedKey()) headers.Authorization = `Bearer ${storedKey()}`;
  if (body) headers["Content-Type"] = "application/json";
  if (idempotencyKey) headers["Idempotency-Key"] = idempotencyKey;
  for (let tries = 1; ; tries++) {
    const options = { method, headers, signal, body: body && JSON.stringify(body) };
    const [response, text] = await exchange(path + queryString(params), options);
    if (response.ok) return parse(text);
    if (response.status === 429 && tries < TRIES) {
      await pause(Number(response.headers.get("Retry-After")) || 1);
      continue;
    }
    if (response.status === 401) refusals.dispatchEvent(new Event("key"));
    if (response.headers.get("Content-Type") === "application/problem+json") throw new Problem(parse(text));
    const detail = "The answer came from something in front of Threadkeep, such as a proxy.";
    throw new Problem({ status: response.status, title: `HTTP ${response.status}`, detail });
  }
}

export const get = (path, params, signal) => send("GET", path, { params, signal });

/** `crypto.randomUUID` is missing on a page that came over plain HTTP. */
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** A function that writes. It sends a write again if the answer is lost, and the same write is never done twice. */
export function writer() {
  let last = {};
  return async (method, path, body) => {
    const request = JSON.stringify([method, path, body]);
    if (request !== last.request) last = { request, idempotencyKey: newKey() };
    for (let tries = 1; ; tries++) {
      try {
        return await send(method, path, { body, idempotencyKey: last.idempotencyKey });
      } catch (error) {
        const isLost = !(error.status < 500);
        last.wasLost ||= isLost;
        // The service answers a repeat as it did the first, so a conflict shows that the first was not carried out.
        error.isUnsure = last.wasLost && ![409, 422].includes(error.status);
        if (!isLost || tries === TRIES) throw error;
        await pause(RETRY_SECONDS);
      }
    }
  };
}

/** The items of every page. */
export async function* everyItem(path, params, signal) {
  let after = null;
  do {
    const page = await get(path, { ...params, after, limit: 1000 }, signal);
    yield* page.items;
    after = page.next;
  } while (after !== null);
}

/** Like `Promise.all` over a map, with only a few requests under way at a time. */
export async function fanOut(items, work) {
  const results = [];
  const queue = items.entries();
  const lane = async () => {
    for (const [index, item] of queue) results[index] = await work(item);
  };
  await Promise.all([lane(), lane(), lane(), lane()]);
  return results;
}
