import type { WriteOptions } from "./types.js";

/** The transport throws on every failure, so a call that returns has its data. */
export async function answer<Data>(call: Promise<{ data?: Data }>): Promise<Data> {
  return (await call).data as Data;
}

/** The part of a request that a call's last argument decides. */
export function settings({ signal, idempotencyKey }: WriteOptions = {}) {
  if (idempotencyKey !== undefined && !/^[ -~]+$/.test(idempotencyKey)) {
    throw new TypeError("idempotencyKey must be printable ASCII, and not empty.");
  }
  return { signal: signal ?? null, headers: { "Idempotency-Key": idempotencyKey } };
}

/** The items of a list, fetched a page at a time. */
export async function* paged<Item, Cursor>(
  page: (cursor: { after?: Cursor }) => Promise<{ data?: { items: Item[]; next: Cursor | null } }>,
): AsyncGenerator<Item, void> {
  for (let cursor: { after?: Cursor } = {}; ; ) {
    const { items, next } = await answer(page(cursor));
    yield* items;
    if (next === null) return;
    cursor = { after: next };
  }
}
