import assert from "node:assert/strict";
import { test } from "node:test";

import { ApiError, type CompactionPrompt } from "threadkeep-client";

import { connect, user } from "./support.js";

const FAITHFUL = { summary: "The user kept asking about the late parcel." };
const INVENTED = JSON.stringify({ summary: "The user asked about the late parcel, and was refunded 9471 euros." });

async function longThread() {
  const thread = connect().thread("t");
  await thread.add(Array.from({ length: 30 }, (_, n) => user(`Question ${n}. ${"Where is the late parcel? ".repeat(9)}`)));
  return thread;
}

test("a rejected reply goes back to the model with the findings", async () => {
  const thread = await longThread();
  const prompts: CompactionPrompt[] = [];
  const result = await thread.compact((prompt) => (prompts.push(prompt) === 1 ? INVENTED : FAITHFUL));
  assert.equal(result.outcome, "accepted");
  assert.deepEqual(prompts.map(({ user }) => user.includes("invented_number")), [false, true]);
  assert.ok(JSON.stringify(await thread.context({ max_tokens: 4000 })).includes(FAITHFUL.summary));
});

test("the last rejection is thrown, and an empty reply is one", async () => {
  const replies = [null, INVENTED, FAITHFUL];
  const error = await (await longThread()).compact(() => replies.shift(), { attempts: 2 }).catch((e: unknown) => e);
  assert.ok(error instanceof ApiError);
  assert.equal(error.problem.findings?.[0]?.rule, "invented_number");
});

test("a plan that goes stale is made anew", async () => {
  const thread = await longThread();
  let calls = 0;
  const model = async () => {
    if (++calls === 1) assert.equal((await thread.compact(undefined, { keep_tokens: 1000 })).outcome, "accepted");
    return FAITHFUL;
  };
  assert.equal((await thread.compact(model, { keep_tokens: 100 })).outcome, "accepted");
  assert.equal(calls, 2);
});

test("no model is called when there is nothing to do", async () => {
  const result = await connect().thread("t").compact(() => assert.fail("the model was called"));
  assert.equal(result.outcome, "nothing_to_do");
});
