// Ties a reply to the context that it was written from, and a context to the question that it was built for.

import { get } from "./api.js";
import { apiPath } from "./places.js";

/** The newest message with this role in a list that pages backwards, with the messages after it, oldest first. */
export async function lastOfRole(role, path, params, signal) {
  const since = [];
  for (let before = params.before, limit = 20; before !== null; limit = Math.min(limit * 5, 1000)) {
    const page = await get(path, { ...params, before, limit, neutral: true }, signal);
    const index = page.items.findLastIndex(({ neutral }) => neutral?.role === role);
    since.unshift(...page.items.slice(Math.max(index, 0)));
    if (index >= 0) return since;
    before = page.next;
  }
  return [];
}

/** The context that a reply's event names. If it names none, the last one before it that is of no other run. */
export async function contextOfReply(place, { seq, data, run_id: run }, signal) {
  if (data.context_id) return { id: data.context_id, isNamed: true };
  const params = { thread: place.name, as_of: seq - 1, newest_first: true, limit: 50 };
  const { items } = await get(apiPath({ agent: place.agent }, "contexts"), params, signal);
  const last = items.find((context) => !run || !context.run_id || context.run_id === run);
  return last ? { id: last.id, isNamed: false } : null;
}
