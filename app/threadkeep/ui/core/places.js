// Addresses in the inspector and in the API. A place is an agent, or a stream: `{agent, kind?, name?}`.

import { queryString } from "./api.js";

export const thread = (agent, name) => ({ agent, kind: "threads", name });
export const resource = (agent, name) => ({ agent, kind: "resources", name });

/** From a receipt's label, such as `threads/ticket-1`. The name may hold slashes of its own. */
export function labelled(agent, label) {
  const cut = label.indexOf("/");
  return { agent, kind: label.slice(0, cut), name: label.slice(cut + 1) };
}

export const labelOf = (place) => `${place.kind}/${place.name}`;
export const noun = (place) => (place.kind === "threads" ? "thread" : "resource");

function path({ agent, kind, name }, route) {
  const segments = ["agents", agent, kind, name, ...[route].flat()].filter(
    (segment) => segment != null && segment !== "",
  );
  return segments.map(encodeURIComponent).join("/");
}

export const apiPath = (place, route) => `/v1/${path(place, route)}`;
export const address = (place, route, params) => `/ui/${path(place, route)}${queryString(params)}`;
export const contextAddress = (agent, id) => address({ agent }, ["contexts", id]);

/** The conversation, opened at one message, with these words marked in it. */
export const messageAddress = (place, seq, mark) => address(place, "", { seq, mark });

/** A browser would resolve `.` and `..` in a path. */
export const runAddress = (id) => `/ui/runs${/^\.\.?$/.test(id) ? queryString({ id }) : `/${encodeURIComponent(id)}`}`;
