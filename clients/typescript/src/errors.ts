import type { Schemas } from "./types.js";

/** A call that failed. A mistake that is caught before anything is sent is a `TypeError`. */
export class ThreadkeepError extends Error {
  override name = "ThreadkeepError";
}

/** No whole answer came. A write may or may not be stored: send it again with `idempotencyKey`. */
export class ConnectionError extends ThreadkeepError {
  override name = "ConnectionError";

  constructor(
    message: string,
    readonly idempotencyKey: string | undefined,
    cause: unknown,
  ) {
    super(message, { cause });
  }
}

/** The service refused. Branch on `code`; `problem` holds what that code carries, such as `needed` or `findings`. */
export class ApiError extends ThreadkeepError {
  override name = "ApiError";
  readonly status: number;
  readonly code: string;

  constructor(
    readonly problem: Schemas["Problem"],
    readonly idempotencyKey: string | undefined,
  ) {
    super(`${problem.status} ${problem.code}: ${problem.detail}`);
    this.status = problem.status;
    this.code = problem.code;
  }
}

/** The problem in a failed response, or one that stands for what a proxy or another server answered. */
export async function problemOf(response: Response): Promise<Schemas["Problem"]> {
  const text = await response.text();
  if (response.headers.get("Content-Type")?.startsWith("application/problem+json")) {
    try {
      const problem = JSON.parse(text);
      if (typeof problem.code === "string") return problem;
    } catch {
      // It is reported below, like any other answer that is not ours.
    }
  }
  return foreignAnswer(response);
}

export function foreignAnswer({ status, statusText, headers }: Response): Schemas["Problem"] {
  const location = headers.get("Location");
  const detail = location
    ? `The answer is a redirect to ${location}. Set baseUrl to the service's own address.`
    : "The answer is not from Threadkeep. Check baseUrl, and any proxy in between.";
  return { type: "about:blank", title: statusText, status, code: "unexpected_response", detail };
}
