// Where the parent's request went, so that a side request can go there too.
import { AskError } from "./error.js";

export type Fetch = typeof globalThis.fetch;

const OF_ONE_REQUEST = /^(content-length|host|x-stainless-retry-count)$|idempotency|request-?id/;

export class Endpoint {
  readonly #fetch: Fetch;
  readonly #url: string;
  /** All that the parent gave, such as a proxy's `dispatcher`, except what belongs to its request alone. */
  readonly #init: RequestInit & { headers: Headers };

  constructor(fetch: Fetch, url: string, headers: Headers, init?: RequestInit) {
    const kept = new Headers([...headers].filter(([name]) => !OF_ONE_REQUEST.test(name)));
    this.#fetch = fetch;
    this.#url = url;
    this.#init = { ...init, method: "POST", headers: kept, body: undefined, signal: undefined };
  }

  /** The URL up to its query. It may be relative, if the host's `fetch` allows that. */
  get path(): string {
    return new URL(this.#url, "http://localhost").pathname;
  }

  /** The status of the response, with each piece of its body in turn. Leaving the loop cancels the request. */
  async *post(body: string, signal?: AbortSignal): AsyncGenerator<[status: number, bytes: Uint8Array]> {
    if (this.#init.headers.get("authorization")?.startsWith("AWS4-")) {
      const message = "the parent's signature covers its body; send `sideRequest` through the SDK instead";
      throw new AskError("signed-request", message);
    }
    const fetch = this.#fetch;
    try {
      const response = await fetch(this.#url, {
        ...this.#init,
        headers: new Headers(this.#init.headers),
        body,
        signal,
      });
      if (!response.ok) yield [response.status, new Uint8Array(await response.arrayBuffer())];
      else for await (const bytes of response.body ?? []) yield [response.status, bytes];
    } catch (cause) {
      signal?.throwIfAborted();
      throw new AskError("interrupted", `the connection failed before the answer was whole: ${String(cause)}`, {
        cause,
      });
    }
  }
}
