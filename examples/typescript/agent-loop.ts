// An agent with one tool, whose only memory is Threadkeep. Run it again on the same thread and it remembers.
//
//     (cd ../../clients/typescript && npm install) && npm install
//     OPENAI_API_KEY=... npm start -- --model gpt-4o-mini "Where is order A-1042?"
//
// OPENAI_BASE_URL picks any OpenAI-compatible endpoint. THREADKEEP_URL and THREADKEEP_API_KEY say where the memory is.

import { parseArgs } from "node:util";

import OpenAI from "openai";
import { type Thread, Threadkeep } from "threadkeep-client";

type Message = OpenAI.ChatCompletionMessageParam;

const MAX_STEPS = 10;
const ORDERS = new Map([["A-1042", "shipped, arrives on Friday"]]);
const system = "You are a support agent. Look an order up before you say anything about it.";
const tools: OpenAI.ChatCompletionTool[] = [
  {
    type: "function",
    function: {
      name: "find_order",
      description: "Get the status of an order.",
      parameters: { type: "object", properties: { id: { type: "string" } }, required: ["id"] },
    },
  },
];

function runTool(call: OpenAI.ChatCompletionMessageToolCall): string {
  if (call.type !== "function" || call.function.name !== "find_order") return "error: no such tool";
  try {
    return ORDERS.get(JSON.parse(call.function.arguments).id) ?? "no such order";
  } catch {
    return 'error: the arguments must be {"id": "<order id>"}';
  }
}

async function answer(question: string, thread: Thread<Message>, model: string): Promise<string | null> {
  const openai = new OpenAI();
  let unsent: Message[] = [{ role: "user", content: question }];
  for (let step = 0; step < MAX_STEPS; step++) {
    const context = await thread.turn(unsent, { max_tokens: 8000, system, tools });
    const completion = await openai.chat.completions.create({ model, messages: context.messages, tools });
    const reply = completion.choices[0].message;
    // Stored before its tools run: after a crash, the next context says that their outcome is unknown.
    await thread.add(reply, { context_id: context.id });
    if (!reply.tool_calls?.length) return reply.content;
    unsent = reply.tool_calls.map((call) => ({ role: "tool", tool_call_id: call.id, content: runTool(call) }));
  }
  throw new Error(`The model gave no answer in ${MAX_STEPS} steps.`);
}

try {
  const { values, positionals } = parseArgs({
    options: { model: { type: "string" }, thread: { type: "string", default: "example" } },
    allowPositionals: true,
  });
  if (!values.model || !positionals.length) throw new Error("Usage: npm start -- --model NAME [--thread NAME] QUESTION");
  const thread = new Threadkeep({ agent: "support" }).thread<Message>(values.thread);
  console.log(await answer(positionals.join(" "), thread, values.model));
} catch (error) {
  console.error(String(error));
  process.exitCode = 1;
}
