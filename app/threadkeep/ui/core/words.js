// Numbers, times and codes, as people read them.

const NUMBER = new Intl.NumberFormat("en");
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const MOMENT = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", ...CLOCK });
const DATED = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", year: "numeric", ...CLOCK });
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });

export const day = (iso) => DAY.format(new Date(iso));
export const number = (value) => NUMBER.format(value);
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (part, whole) => `${Math.round((100 * part) / (whole || 1))}%`;

export function moment(iso) {
  const date = new Date(iso);
  return (date.getFullYear() === new Date().getFullYear() ? MOMENT : DATED).format(date);
}

/** `outside_window` becomes `Outside window`. */
export const spelled = (code) => code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");

export function oneLine(text, length = 220) {
  const line = text
    .slice(0, length * 4)
    .replace(/\s+/g, " ")
    .trim();
  return line.length > length ? `${line.slice(0, length).replace(/ \S{0,20}$/, "")}…` : line;
}
