// Sending a side request that was made from any log, once, and outside any thread.
import { Endpoint } from "./endpoint.js";
import { AskError, serverError } from "./error.js";
import { Log, type LogSideRequest, type WireReply } from "./log.js";

export interface PostOptions {
  /** Such as the key. The request's own `headers` are added. */
  headers?: Record<string, string>;
  signal?: AbortSignal;
  fetch?: typeof globalThis.fetch;
}

/** An answer on its way. The request is sent when its text is first asked for. */
export interface SideAnswer {
  /** The text in pieces. If the reply was no whole answer in words, the loop then throws an `AskError`. */
  readonly text: AsyncGenerator<string, void>;
  /** Whether the model stopped at its limit of tokens. The loop has then thrown with the reason "cut-off". */
  readonly isCutShort: boolean;
  /** The request and its reply. A follow-up is its `sideRequest` with `followUp`. Close it when the thread is over. */
  readonly log: Log;
}

/** The reason to throw for an `outcome`, where that is another word. */
const REASONS: Record<string, string> = { completed: "no-text", "max-tokens": "cut-off", paused: "cut-off" };

/** Posts `side` to `url`, and reads the reply of any provider, streamed or not. */
export function postSideRequest(
  side: LogSideRequest<object>,
  url: string | URL,
  options: PostOptions = {},
): SideAnswer {
  const headers = [{ "content-type": "application/json" }, side.headers, options.headers];
  const endpoint = Endpoint.at(url, headers, options.fetch);
  const [log, body] = [new Log({ format: "wire" }), JSON.stringify(side.request)];
  // A side request is a model call, so it has a number.
  const exchange = log.wireRequest(body, { provider: side.provider }).exchange as number;
  let from = log.view({ as: "web" }).next;
  let reply: WireReply | undefined;

  async function* text(): AsyncGenerator<string, void> {
    let hasText = false;
    for await (const { status, bytes, end, failure } of endpoint.post(body, options.signal)) {
      if (failure) throw failure;
      reply = log.wireReply(exchange, bytes, { status, end, headers: endpoint.secretsFor(status) });
      const { items, next } = log.view({ as: "web", from });
      from = next;
      for (const item of items) {
        if (item.t === "error") throw serverError(status, item.text);
        if (item.t !== "chunk") continue;
        hasText ||= item.text.trim() !== "";
        yield item.text;
      }
    }
    const { outcome = "interrupted", stopReason = outcome } = reply ?? {};
    if (outcome === "completed" && hasText) return;
    const message = `the reply, which ended as ${JSON.stringify(stopReason)}, is no whole answer in words`;
    throw new AskError(REASONS[outcome] ?? outcome, message);
  }
  return {
    text: text(),
    get isCutShort() {
      return reply?.outcome === "max-tokens";
    },
    log,
  };
}
