// Sending a side request that was made from any log, as a tap sends its own.
import { Answer } from "./answer.js";
import { Endpoint } from "./endpoint.js";
import type { Log, LogSideRequest } from "./log.js";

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

/** Posts `side` to `url`, and reads the reply of any provider, streamed or not. */
export function postSideRequest(
  side: LogSideRequest<object>,
  url: string | URL,
  options: PostOptions = {},
): SideAnswer {
  const headers = new Headers({ "content-type": "application/json", ...side.headers, ...options.headers });
  // A redirect would take a key in any header but `authorization` to another host.
  const answer = new Answer(side, new Endpoint(options.fetch ?? fetch, String(url), headers, { redirect: "error" }));
  async function* text(): AsyncGenerator<string, void> {
    yield* answer.pieces(options.signal);
    answer.check();
  }
  return {
    text: text(),
    get isCutShort() {
      return answer.isCutShort;
    },
    log: answer.log,
  };
}
