// A list of threads or resources, by name.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { asText } from "../core/json.js";
import { address, apiPath } from "../core/places.js";
import { counted, oneLine } from "../core/words.js";
import { feed } from "./feed.js";
import { chip, named, time } from "./layout.js";
import { empty } from "./states.js";

const metadataText = (metadata) =>
  oneLine(
    Object.entries(metadata)
      .map(([key, value]) => `${key}: ${asText(value, 0)}`)
      .join(" · "),
  );

const HINTS = {
  threads: "A thread appears with its first message or event.",
  resources: "A resource is a user or a project whose memory its threads share.",
};

export function streamList(agent, kind, filter, signal) {
  const row = (stream) =>
    h(
      "a",
      { class: "row stream", href: address({ agent, kind, name: stream.name }) },
      h(
        "span",
        { class: "names" },
        h("strong", null, named(stream.name)),
        h("small", null, named(metadataText(stream.metadata))),
      ),
      h(
        "span",
        { class: "aside" },
        stream.resource && !filter.resource && chip(named(stream.resource)),
        h("span", { class: "count" }, counted(stream.seq, "event")),
        stream.updated_at && time(stream.updated_at),
      ),
    );
  return feed({
    load: (after) => get(apiPath({ agent }, kind), { ...filter, after }, signal),
    row,
    empty: empty(`No ${kind}`, HINTS[kind]),
  });
}
