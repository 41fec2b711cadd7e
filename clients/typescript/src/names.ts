/** Refuses a name that cannot reach the service: a URL drops `.` and `..` however they are escaped. */
export function checkName(kind: string, name: unknown): string {
  // With the `u` flag, the surrogate range matches only one that has no partner.
  if (typeof name !== "string" || /^\.{0,2}$|[\uD800-\uDFFF]/u.test(name)) {
    throw new TypeError(`The ${kind} must be Unicode text other than "", "." and "..", not ${JSON.stringify(name)}.`);
  }
  return name;
}

/** Fills a route's `{placeholders}`, so that each value stays one segment of the path. */
export function fillPath(route: string, values: Record<string, unknown>): string {
  return route.replace(/{(\w+)}/g, (_, kind: string) => {
    const value = values[kind];
    return typeof value === "number" ? String(value) : encodeURIComponent(checkName(kind, value));
  });
}
