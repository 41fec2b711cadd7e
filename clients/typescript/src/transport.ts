import { ApiError, ConnectionError, foreignAnswer, problemOf } from "./errors.js";

export interface TransportOptions {
  /** How often a call is sent again after its first try. The default is 4. */
  maxRetries?: number | undefined;
  /** For each try, on top of a long poll's `wait`. A streamed answer need only begin by then. The default is 60,000. */
  timeoutMs?: number | undefined;
  /** Takes the place of the global `fetch`, for a proxy or for tracing. */
  fetch?: typeof fetch | undefined;
}

const KEY = "Idempotency-Key";
const TRANSIENT = new Set([408, 429, 502, 503, 504]);
const FIRST_PAUSE_MS = 250;
const LONGEST_BACKOFF_MS = 8_000;
const LONGEST_RETRY_AFTER_MS = 60_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

// A request's signal follows the caller's only while the request lives, so a streamed body keeps its request alive.
const streaming = new WeakMap<ReadableStream, Request>();

/** A `fetch` that gives each write an idempotency key, retries what may pass, and throws on every failure. */
export function transport(options: TransportOptions): (request: Request) => Promise<Response> {
  const { maxRetries = 4, timeoutMs = 60_000, fetch: send = fetch } = options;
  if (!Number.isInteger(maxRetries) || maxRetries < 0) throw new TypeError("maxRetries must be a whole number from 0.");
  if (!(timeoutMs > 0)) throw new TypeError("timeoutMs must be above 0.");

  async function attempt(request: Request, body: ArrayBuffer | null): Promise<Response> {
    const { url, method, headers } = request;
    const deadline = new AbortController();
    const ms = Math.min(timeoutMs + 1000 * (Number(new URL(url).searchParams.get("wait")) || 0), LONGEST_TIMER_MS);
    const timer = setTimeout(() => deadline.abort(new Error(`timed out after ${ms} ms`)), ms);
    request.signal.addEventListener("abort", () => deadline.abort(request.signal.reason));
    try {
      // Following a redirect would turn a POST into a GET, and report a lost write as a success.
      const response = await send(url, { method, headers, body, signal: deadline.signal, redirect: "manual" });
      if (response.ok && response.body && response.headers.get("Content-Type") !== "application/json") {
        streaming.set(response.body, request);
        return response;
      }
      // Read here, so that an answer that breaks off is retried too.
      return new Response(response.body && (await response.arrayBuffer()), response);
    } finally {
      clearTimeout(timer);
    }
  }

  return async (request) => {
    const { signal, headers, method } = request;
    if (method !== "GET" && !headers.has(KEY)) headers.set(KEY, crypto.randomUUID());
    const key = headers.get(KEY) ?? undefined;
    const body = method === "GET" ? null : await request.arrayBuffer();

    for (let retries = 0; ; retries++) {
      signal.throwIfAborted();
      let response: Response;
      try {
        response = await attempt(request, body);
      } catch (cause) {
        signal.throwIfAborted();
        if (retries === maxRetries) {
          throw new ConnectionError(`No answer from ${new URL(request.url).origin}: ${reason(cause)}`, key, cause);
        }
        await pause(backoff(retries), signal);
        continue;
      }
      if (response.ok) {
        if (!isWebPage(request, response)) return response;
        await response.body?.cancel();
        throw new ApiError(foreignAnswer(response), key);
      }
      const ms = retryAfter(response) + backoff(retries);
      if (!TRANSIENT.has(response.status) || retries === maxRetries || retryAfter(response) > LONGEST_RETRY_AFTER_MS) {
        throw new ApiError(await problemOf(response), key);
      }
      await pause(ms, signal);
    }
  };
}

/** A sign-in page or another site. Of our own answers, only an artifact can be HTML. */
function isWebPage(request: Request, response: Response): boolean {
  return !!response.headers.get("Content-Type")?.startsWith("text/html") && !/\/artifacts\/\w{64}$/.test(request.url);
}

function backoff(retries: number): number {
  return Math.min(FIRST_PAUSE_MS * 2 ** retries, LONGEST_BACKOFF_MS) * (0.5 + Math.random() / 2);
}

/** In milliseconds. The header holds seconds or a date. */
function retryAfter(response: Response): number {
  const value = response.headers.get("Retry-After") ?? "";
  return Math.max(0, (/^[\d.]+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now()) || 0);
}

function pause(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", end);
  });
}

/** `fetch` says only "fetch failed", and keeps the reason in `cause`. */
function reason(error: unknown): string {
  if (error instanceof AggregateError) return reason(error.errors[0]);
  if (error instanceof Error) return error.cause ? reason(error.cause) : error.message;
  return String(error);
}
