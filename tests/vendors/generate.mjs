// Reads a list of contexts, and writes for each why the AI SDK refuses it, or null.
import { readFileSync } from "node:fs";
import { generateText } from "ai";
import { MockLanguageModelV3 } from "ai/test";

const reply = {
  content: [{ type: "text", text: "Yes." }],
  finishReason: { unified: "stop" },
  usage: { inputTokens: {}, outputTokens: {} },
  warnings: [],
};

const verdicts = [];
for (const { system, messages } of JSON.parse(readFileSync(0, "utf8"))) {
  // A model that takes every URL keeps the SDK from downloading any.
  const model = new MockLanguageModelV3({ doGenerate: reply, supportedUrls: { "*/*": [/./] } });
  const call = generateText({ model, system, messages, allowSystemInMessages: false, experimental_download: (files) => files.map(() => null) });
  verdicts.push(await call.then(() => null, (error) => `${error.name}: ${error.message.slice(0, 300)}`));
}
process.stdout.write(JSON.stringify(verdicts));
