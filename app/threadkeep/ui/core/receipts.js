// Says what became of each event in a context. A receipt lists a message that has left the recent ones as omitted,
// even where another part of the context, such as the digest, holds it.

/** These hold only some of a message, so any other part that holds it says more. */
const EXTRACTS = ["digest", "memories"];

const key = (stream, seq) => `${seq} ${stream}`;

function holders({ included }) {
  const parts = new Map();
  for (const { part, stream, seqs } of included) {
    const isNews = (seq) => !EXTRACTS.includes(part) || !parts.has(key(stream, seq));
    for (const seq of seqs.filter(isNews)) parts.set(key(stream, seq), part);
  }
  return parts;
}

/** The receipt's omissions, split by `heldIn`: the part that has the events all the same, or null if none has. */
export function omissionsOf(context) {
  const held = holders(context);
  return context.omitted.flatMap((omission) => {
    const groups = Map.groupBy(omission.seqs, (seq) => held.get(key(omission.stream, seq)) ?? null);
    return groups.size
      ? [...groups].map(([heldIn, seqs]) => ({ ...omission, seqs, heldIn }))
      : { ...omission, heldIn: null };
  });
}

/** A function that gives `{heldIn, reason}` for an event. Both are undefined if the receipt does not name it. */
export function fates(context) {
  const held = holders(context);
  return (stream, seq) => ({
    heldIn: held.get(key(stream, seq)),
    reason: context.omitted.find((entry) => entry.stream === stream && entry.seqs.includes(seq))?.reason,
  });
}
