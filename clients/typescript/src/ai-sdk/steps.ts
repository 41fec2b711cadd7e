/** Tells the next step of a run with tools from a history that was edited. */

type Message = { role: string; content: unknown };

/** One model call. `reply` is what was stored of its answer. */
export interface Step {
  history: readonly Message[];
  reply: object | undefined;
}

/** Whether the history is that of `step`, then its reply as it was stored, and then the results of its calls. */
export function isNextStep(step: Step, history: readonly Message[]): boolean {
  const [reply, ...results] = history.slice(step.history.length);
  if (reply?.role !== "assistant" || !results.length || results.some(({ role }) => role !== "tool")) return false;
  if (JSON.stringify(history.slice(0, step.history.length)) !== JSON.stringify(step.history)) return false;
  return !step.reply || textsAndCalls(step.reply as Message) === textsAndCalls(reply);
}

function textsAndCalls({ content }: Message): string {
  const parts = content as { type: string; text?: string; toolCallId?: string; input?: unknown }[];
  const said = parts.filter(({ type }) => type === "text" || type === "tool-call");
  return JSON.stringify(said.map(({ text, toolCallId, input }) => [text, toolCallId, input]));
}
