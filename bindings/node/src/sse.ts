// A log's server-sent events as the body of a response.
import type { AssistantLiveChunk } from "./live.js";
import { encode } from "./runtime.js";
import type { Watcher } from "./watcher.js";

/** Nothing signals that the function `live` has more to give. */
const LIVE_POLL_MS = 25;
const KEEP_ALIVE_MS = 15_000;
/** The size of one piece of a backlog, and so about the most that is buffered for a client that stops reading. */
const PIECE_BYTES = 64 * 1024;

export interface SseOptions {
  as: "ai-sdk" | "ag-ui" | "web";
  /** A new connection's `Last-Event-ID`. Left out, a chat page gets the latest turn; "0" is the start of the log. */
  after?: string | null;
  /** The `next` of the last call for this connection. */
  from?: string;
  live?: readonly AssistantLiveChunk[];
  keepAlive?: boolean;
  /** Gives about so much at most, or one item if that is larger, and then `more`. */
  maxBytes?: number;
}

export interface Sse {
  /** What to write to the connection. */
  frames: string;
  next: string;
  /** Whether the turn is over, so that the response should end. */
  ended: boolean;
  /** Whether the id was not of this log as it is now. */
  stale: boolean;
  /** This is one piece of a backlog: call again as soon as the client has taken it. */
  more?: true;
  /** Call again after so long, even if the log has not changed. */
  waitMs?: number;
}

export interface SseResponseOptions extends Pick<SseOptions, "as" | "after"> {
  /** Keeps reading what another process adds to the log's file. A conversation of `Taps` needs no such option. */
  refresh?: boolean;
  /** Gives the reply that is streaming outside the log. */
  live?: () => readonly AssistantLiveChunk[];
}

/** What a connection uses of a `Log`. */
interface Followed {
  readonly watcher: Watcher;
  readonly isShared: boolean;
  sse(options: SseOptions): Sse;
  frames(options: SseOptions): Sse;
}

/** The frames of one connection. Each piece is made when the client asks for it. */
class Connection {
  readonly #log: Followed;
  readonly #options: SseResponseOptions;
  readonly #follows: boolean;
  readonly #left = new AbortController();
  /** The last result. Its `frames` are emptied once they are sent. */
  #last: Sse;
  /** The watcher's `changes` at that call. */
  #seen: number;

  /** Makes the first call, so that a wrong argument throws before there is a response. */
  constructor(log: Followed, options: SseResponseOptions) {
    this.#log = log;
    this.#options = options;
    this.#follows = log.isShared || options.refresh === true;
    log.watcher.hasStreams = true;
    this.#last = this.#first();
    this.#seen = log.watcher.changes;
  }

  /**
   * Reads other processes' lines before the first frame. Otherwise a chat page could get the previous turn, and not the
   * one that it asked for.
   */
  async start(): Promise<void> {
    if (!this.#follows) return;
    const { watcher } = this.#log;
    await watcher.catchUp();
    if (watcher.changes !== this.#seen) [this.#last, this.#seen] = [this.#first(), watcher.changes];
  }

  async pull(body: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    const [{ as, live }, { watcher }, { signal }] = [this.#options, this.#log, this.#left];
    const keepAliveAt = performance.now() + KEEP_ALIVE_MS;
    while (!this.#last.frames && !this.#last.ended) {
      const { more, waitMs = Infinity, next } = this.#last;
      const ms = Math.min(waitMs, live ? LIVE_POLL_MS : Infinity, keepAliveAt - performance.now());
      if (!more && watcher.changes === this.#seen) await watcher.wait(ms, this.#follows, signal);
      if (signal.aborted) return;
      // A timer can fire a millisecond early.
      const keepAlive = performance.now() > keepAliveAt - 2;
      this.#last = this.#log.frames({ as, from: next, live: live?.(), keepAlive, maxBytes: PIECE_BYTES });
      this.#seen = watcher.changes;
    }
    const { frames, ended } = this.#last;
    this.#last.frames = "";
    body.enqueue(encode(frames));
    if (ended) body.close();
  }

  cancel(): void {
    this.#left.abort();
  }

  /** Its keep-alive gets the headers to a client that has nothing else coming. */
  #first(): Sse {
    const { as, after, live } = this.#options;
    return this.#log.sse({ as, after, live: live?.(), keepAlive: true, maxBytes: PIECE_BYTES });
  }
}

export function sseResponse(log: Followed, options: SseResponseOptions): Response {
  const body = new ReadableStream<Uint8Array>(new Connection(log, options), { highWaterMark: 0 });
  const headers = new Headers({ "content-type": "text/event-stream", "cache-control": "no-cache" });
  // nginx would otherwise hold frames back.
  headers.set("x-accel-buffering", "no");
  if (options.as === "ai-sdk") headers.set("x-vercel-ai-ui-message-stream", "v1");
  return new Response(body, { headers });
}
