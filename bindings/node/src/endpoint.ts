// Where a side request goes: where the parent's went, or where the host says.
import { AskError } from "./error.js";
import { unrecorded } from "./scope.js";

export type Fetch = typeof globalThis.fetch;

/** A piece of a response. The last has `end`, and `failure` if the connection broke. */
export interface Piece {
  status?: number;
  bytes: Uint8Array;
  end?: true;
  failure?: AskError;
}

/** Headers that belong to the parent's one request. A question has another body, which is never compressed. */
const OF_ONE_REQUEST = /^(content-(length|encoding|md5|digest)|host|x-stainless-retry-count)$|idempotency|request-?id/;

/** A URL with the headers and the `fetch` to post to it. It holds the key, and lives only in memory. */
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

  /** At a URL of the host's. Later headers replace earlier ones, whatever the case of their names. */
  static at(url: string | URL, headers: (Record<string, string> | undefined)[], fetch = globalThis.fetch): Endpoint {
    // A redirect would take a key in any header but `authorization` to another host.
    const endpoint = new Endpoint(fetch, String(url), new Headers(), { redirect: "error" });
    for (const [name, value] of headers.flatMap((some) => Object.entries(some ?? {}))) {
      endpoint.#init.headers.set(name, value);
    }
    return endpoint;
  }

  /** The same endpoint, reached with another `fetch`. */
  through(fetch = this.#fetch): Endpoint {
    return new Endpoint(fetch, this.#url, this.#init.headers, this.#init);
  }

  /** The URL up to its query. It may be relative, if the host's `fetch` allows that. */
  get path(): string {
    return new URL(this.#url, "http://localhost").pathname;
  }

  /** The headers, for the library to mask a key that an error with `status` quotes. It does not store them. */
  secretsFor(status = 0): Record<string, string> | undefined {
    if (status < 400) return undefined;
    const headers: Record<string, string> = {};
    this.#init.headers.forEach((value, name) => (headers[name] = value));
    return headers;
  }

  /** The response, piece by piece. Leaving the loop cancels the request, and an abort throws the signal's reason. */
  async *post(body: RequestInit["body"], signal?: AbortSignal): AsyncGenerator<Piece> {
    if (this.#init.headers.get("authorization")?.startsWith("AWS4-")) {
      const message = "the parent's signature covers its body; send `sideRequest` through the SDK instead";
      throw new AskError("signed-request", message);
    }
    const fetch = this.#fetch;
    const init = { ...this.#init, headers: new Headers(this.#init.headers), body, signal };
    let status: number | undefined;
    let failure: AskError | undefined;
    try {
      signal?.throwIfAborted();
      const response = await unrecorded(() => fetch(this.#url, init));
      status = response.status;
      for await (const bytes of (response.body ?? []) as AsyncIterable<Uint8Array>) {
        signal?.throwIfAborted();
        yield { status, bytes };
      }
    } catch (cause) {
      const message = `the connection failed before the answer was whole: ${String(cause)}`;
      failure = new AskError("interrupted", message, { cause });
    }
    signal?.throwIfAborted();
    yield { status, bytes: new Uint8Array(), end: true, failure };
  }
}
