import assert from "node:assert/strict";
import { test } from "node:test";

import { ConnectionError } from "threadkeep-client";

import { all, connect, type Fault, proxy, user } from "./support.js";

function refuse(status: number, headers = {}): Fault {
  return (response) => response.writeHead(status, headers).end("<h1>No</h1>");
}

const loseAnswer: Fault = async (response, forward) => {
  await forward();
  response.destroy();
};

const cutAnswer: Fault = async (response, forward) => {
  await forward();
  response.writeHead(201, { "Content-Type": "application/json" }).write('{"seq"', () => response.destroy());
};

const hang: Fault = (_, forward) => forward();

for (const [name, fault] of Object.entries({ loseAnswer, cutAnswer, hang, 503: refuse(503), 429: refuse(429) })) {
  test(`a write is stored once after: ${name}`, async (t) => {
    const { baseUrl, requests } = await proxy(t, fault);
    const thread = connect({ baseUrl, timeoutMs: fault === hang ? 700 : undefined }).thread("t");
    assert.equal((await thread.add(user("Once."))).seq, 1);
    assert.ok(requests.length >= 2);
    assert.equal((await all(thread.messages())).length, 1);
  });
}

test("a turn whose answer is lost is taken once", async (t) => {
  const { baseUrl, requests } = await proxy(t, loseAnswer);
  const thread = connect({ baseUrl }).thread("t");
  assert.deepEqual((await thread.turn(user("Once."), { max_tokens: 500 })).messages, [user("Once.")]);
  assert.equal(requests.length, 2);
});

test("a retry waits for Retry-After", async (t) => {
  const { baseUrl } = await proxy(t, refuse(429, { "Retry-After": "1" }));
  const start = Date.now();
  await connect({ baseUrl }).search("a");
  assert.ok(Date.now() - start >= 1000);
});

test("when retries run out, the error has the key to go on with", async (t) => {
  const { baseUrl } = await proxy(t, loseAnswer, loseAnswer);
  const thread = connect({ baseUrl, maxRetries: 1 }).thread("t");
  const error = await thread.add(user("Once.")).catch((error: unknown) => error);
  assert.ok(error instanceof ConnectionError);
  assert.ok(error.message.includes(baseUrl));
  assert.equal((await thread.add(user("Once."), {}, { idempotencyKey: error.idempotencyKey })).seq, 1);
});

for (const [name, fault] of Object.entries({
  "a 500": refuse(500),
  "a redirect": refuse(302, { Location: "/healthz" }),
  "a web page": refuse(200, { "Content-Type": "text/html" }),
  "a Retry-After of an hour": refuse(503, { "Retry-After": "3600" }),
  "a Retry-After of a far date": refuse(503, { "Retry-After": new Date(Date.now() + 3_600_000).toUTCString() }),
})) {
  test(`${name} fails at once`, async (t) => {
    const { baseUrl, requests } = await proxy(t, fault);
    await assert.rejects(connect({ baseUrl }).thread("t").add(user("Hello.")), { code: "unexpected_response" });
    assert.equal(requests.length, 1);
  });
}

for (const [name, fault] of Object.entries({ request: hang, wait: refuse(503, { "Retry-After": "59" }) })) {
  test(`a signal ends a ${name} with its own reason`, { timeout: 20_000 }, async (t) => {
    const [stop, reason] = [new AbortController(), new Error("Enough.")];
    const { baseUrl, requests } = await proxy(t, async (response, forward) => {
      await fault(response, forward);
      setTimeout(() => stop.abort(reason), 50);
    });
    await assert.rejects(connect({ baseUrl }).search("a", {}, { signal: stop.signal }), reason);
    assert.equal(requests.length, 1);
  });
}

test("a long poll may outlast the timeout", async () => {
  assert.deepEqual(await all(connect({ timeoutMs: 900, maxRetries: 0 }).thread("t").events({ wait: 1 })), []);
});
