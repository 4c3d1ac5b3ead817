// A log's server-sent events as the body of a response.
import type { AssistantLiveChunk } from "./live.js";
import { encode } from "./runtime.js";

const POLL_MS = 25;
const KEEP_ALIVE_MS = 15_000;

export interface SseOptions {
  as: "ai-sdk" | "ag-ui" | "web";
  /** A new connection's `Last-Event-ID`. Left out, a chat page gets the latest turn; "0" is the start of the log. */
  after?: string | null;
  /** The `next` of the last call for this connection. */
  from?: string;
  live?: readonly AssistantLiveChunk[];
  keepAlive?: boolean;
}

export interface Sse {
  /** What to write to the connection. */
  frames: string;
  next: string;
  /** Whether the turn is over, so that the response should end. */
  ended: boolean;
  /** Whether the id was not of this log as it is now. */
  stale: boolean;
}

export interface SseResponseOptions extends Pick<SseOptions, "as" | "after"> {
  /** Keeps reading what another process adds to the log's file. */
  refresh?: boolean;
  /** Gives the reply that is streaming outside the log. */
  live?: () => readonly AssistantLiveChunk[];
}

interface Followed {
  sse(options: SseOptions): Sse;
  refresh(): Promise<unknown>;
}

export function sseResponse(log: Followed, { as, after, refresh, live }: SseResponseOptions): Response {
  // The first call is made here, so that a wrong argument throws before there is a response. Its keep-alive gets the
  // headers to a client that has nothing else coming.
  let sent = log.sse({ as, after, live: live?.(), keepAlive: true });
  let cancelled = false;
  const send = (body: ReadableStreamDefaultController<Uint8Array>) => {
    body.enqueue(encode(sent.frames));
    if (sent.ended) body.close();
  };
  const body = new ReadableStream<Uint8Array>({
    start: send,
    async pull(body) {
      const quietSince = performance.now();
      do {
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
        if (refresh && !cancelled) await log.refresh();
        if (cancelled) return;
        const keepAlive = performance.now() - quietSince > KEEP_ALIVE_MS;
        sent = log.sse({ as, from: sent.next, live: live?.(), keepAlive });
      } while (!sent.frames && !sent.ended);
      send(body);
    },
    cancel: () => void (cancelled = true),
  });
  const headers = new Headers({ "content-type": "text/event-stream", "cache-control": "no-cache" });
  // nginx would otherwise hold frames back.
  headers.set("x-accel-buffering", "no");
  if (as === "ai-sdk") headers.set("x-vercel-ai-ui-message-stream", "v1");
  return new Response(body, { headers });
}
