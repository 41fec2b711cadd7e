// JSON in which a whole number too long for a float, such as an id, keeps its digits.

function exact(_, value, context) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
}

export const parse = (text) => JSON.parse(text, /\d{16}/.test(text) ? exact : undefined);

export const asText = (value, indent = 2) =>
  typeof value === "string" ? value : JSON.stringify(value ?? null, null, indent);

/** A tool's arguments, which some providers send as JSON inside a string. */
export function unwrapped(value) {
  try {
    return typeof value === "string" && /^\s*[[{]/.test(value) ? parse(value) : value;
  } catch {
    return value;
  }
}
