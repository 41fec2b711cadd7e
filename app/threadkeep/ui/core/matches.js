// Finds, in a text, the words that the service says a search matched.

const UNSPACED = /[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}]/u;
const LETTER = "[\\p{sc=Latn}\\p{sc=Cyrl}\\p{sc=Grek}\\p{N}]";
const MOST_COMPARED = 500;

/** Each as `{start, end, word}`, in order. */
export function matchesIn(text, words) {
  const patterns = words
    .filter(Boolean)
    .toSorted((a, b) => b.length - a.length)
    .map((word) => {
      const literal = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
      return UNSPACED.test(word) ? literal : `(?<!${LETTER})${literal}(?!${LETTER})`;
    });
  if (!patterns.length) return [];
  const found = [];
  for (const { 0: word, index } of text.matchAll(new RegExp(patterns.join("|"), "gu"))) {
    if (found.push({ start: index, end: index + word.length, word }) === MOST_COMPARED) break;
  }
  return found;
}

/** About `length` characters of the text, from where the most of the words stand together. */
export function excerpt(text, words, length) {
  if (text.length <= length) return text;
  const found = matchesIn(text, words);
  const lead = Math.min(length / 4, 80);
  const variety = (from) =>
    new Set(found.filter(({ start, end }) => start >= from && end <= from + length).map(({ word }) => word)).size;
  const starts = [0, ...found.map(({ start }) => Math.max(start - lead, 0))];
  const from = starts.reduce((best, start) => (variety(start) > variety(best) ? start : best));
  let piece = text.slice(from, from + length);
  if (from > 0) piece = `…${piece.replace(/^\S{0,20}\s/, "")}`;
  if (from + length < text.length)
    piece = `${/\s/.test(text[from + length]) ? piece : piece.replace(/\s\S{0,20}$/, "")}…`;
  return piece;
}
