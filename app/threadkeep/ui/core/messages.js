// Works on messages in the service's neutral form: `{role, speaker, parts}`, whatever the provider.

import { asText } from "./json.js";

export const prose = (parts) => parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");

const GISTS = {
  text: (part) => part.text,
  reasoning: () => "(thinking)",
  call: (part) => `${part.name} ${asText(part.arguments, 0)}`,
  result: (part) => gistOf(part.content),
  media: (part) => `(${part.name || part.media_type})`,
};

export const gistOf = (parts) => parts.map((part) => GISTS[part.type]?.(part) ?? (part.text || part.name)).join(" ");

/** Moves each result into its call, and drops the entries that this leaves empty. Entries are `{seq, parts}`. */
export function withExchangesFolded(entries) {
  // Where a format gives calls no ids, those of one tool share an id, and are answered in order.
  const waiting = new Map();
  return entries.flatMap((entry) => {
    if (!entry.parts?.length) return entry;
    const copies = entry.parts.map((part) => ({ ...part }));
    const calls = copies.filter((part) => part.type === "call");
    for (const [id, same] of Map.groupBy(calls, (call) => call.call_id)) waiting.set(id, same);
    const parts = copies.filter((part) => {
      const call = part.type === "result" && waiting.get(part.call_id)?.shift();
      if (call) call.result = { ...part, seq: entry.seq };
      return !call;
    });
    return parts.length ? { ...entry, parts } : [];
  });
}
