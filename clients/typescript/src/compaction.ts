import { answer, settings } from "./calls.js";
import { ApiError } from "./errors.js";
import type { Api, CallOptions, Query, Schemas } from "./types.js";

const ROUTE = "/v1/agents/{agent}/threads/{thread}";
const FINDINGS_SHOWN = 8;

/** What a model needs to write a summary. `schema` is the JSON Schema of a candidate. */
export type CompactionPrompt = Schemas["CompactionPrompt"] & Pick<Schemas["CompactionPlan"], "schema" | "protected">;

/** Your call to a model. It gives the raw reply, or a candidate. */
export type Model = (prompt: CompactionPrompt, options: CallOptions) => Reply | Promise<Reply>;
type Reply = string | Schemas["Candidate"] | null | undefined;

export type CompactFields = Query<"get_compaction_plan"> & {
  /** How often the model may be asked. The default is 3. */
  attempts?: number;
};

/** Compacts one range. A rejection goes back to the model with its findings, and a stale plan is made anew. */
export async function compact(
  api: Api,
  path: { agent: string; thread: string },
  model: Model | undefined,
  { attempts = 3, ...query }: CompactFields,
  { signal }: CallOptions = {},
): Promise<Schemas["CompactionResult"]> {
  const submit = (body: Schemas["CompactionRequest"]) =>
    answer(api.POST(`${ROUTE}/compactions`, { params: { path }, body, ...settings({ signal }) }));
  if (!model) return submit({ keep_tokens: query.keep_tokens });
  if (!Number.isInteger(attempts) || attempts < 1) throw new TypeError("attempts must be a whole number from 1.");

  let work: Schemas["CompactionPlan"] | undefined;
  let feedback = "";
  for (let attempt = 1; ; attempt++) {
    work ??= await answer(api.GET(`${ROUTE}/compaction-plan`, { params: { path, query }, ...settings({ signal }) }));
    const { plan, prompt, schema, seq } = work;
    if (!plan || !prompt) {
      return { outcome: "nothing_to_do", seq, from_seq: null, through_seq: null, tokens_before: 0, tokens_after: 0 };
    }
    const asked = { system: prompt.system, user: prompt.user + feedback, schema, protected: work.protected };
    const reply = (await model(asked, { signal })) ?? "";
    try {
      return await submit(typeof reply === "string" ? { plan, candidate_text: reply } : { plan, candidate: reply });
    } catch (error) {
      if (!(error instanceof ApiError) || attempt === attempts) throw error;
      if (error.code === "compaction_rejected") feedback = describe(error.problem.findings ?? []);
      else if (error.code === "plan_stale") [work, feedback] = [undefined, ""];
      else throw error;
    }
  }
}

/** A finding may quote stored text, so each is kept to one line, where it cannot pose as a heading. */
function describe(findings: Schemas["CompactionFinding"][]): string {
  const lines = findings.slice(0, FINDINGS_SHOWN).map(({ rule, detail }) => `- ${rule}: ${detail.replace(/\s+/g, " ")}`);
  return `\n\n## Your last reply was refused\n${lines.join("\n")}\nReply again, in full.`;
}
