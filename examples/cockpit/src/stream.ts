// One browser's event stream: what it lacks, from the backlog or else drawn afresh, and then the live events.
import type { ServerResponse } from "node:http";
import { type Backlog, type EventBus, sseFrames } from "sidelog";
import type { Published } from "./protocol.js";

const KEEP_ALIVE_MS = 15_000;
const RETRY_MS = 500;

export interface Feed {
  bus: EventBus<Published>;
  /** What to send a page that cannot catch up from `backlog`, if that is known yet. */
  redraw(backlog: Backlog<Published>): Promise<Backlog<Published> | undefined>;
}

/** With `once`, the response ends when the page has caught up, and its EventSource asks again a moment later. */
export function stream(feed: Feed, lastEventId: string | undefined, response: ServerResponse, once: boolean): void {
  response.setHeader("Content-Type", "text/event-stream");
  const keepAlive = setInterval(() => {
    if (response.writable && !response.writableNeedDrain) response.write(sseFrames({ keepAlive: true }));
  }, KEEP_ALIVE_MS);
  let detach: (() => void) | undefined;
  response.on("close", () => {
    clearInterval(keepAlive);
    detach?.();
  });
  // EventSource answers a closed connection by reconnecting from the last event that it has.
  const drop = () => response.destroy();

  /** Nothing is queued for a slow client. It is detached, and catches up from the backlog when it has room. */
  function send(frames: Partial<Backlog<Published>> & { lastSeq: number }): void {
    if (response.write(sseFrames(frames))) return;
    detach?.();
    response.once("drain", () => attach(frames.lastSeq).catch(drop));
  }

  async function attach(after: number | string | undefined): Promise<void> {
    const live = (event: Published) => send({ events: [event], lastSeq: event.seq });
    const { start, unsubscribe, ...backlog } = feed.bus.attach(after, live, drop);
    detach = unsubscribe;
    const frames = backlog.missed > 0 || backlog.stale ? await feed.redraw(backlog) : backlog;
    if (!frames) return void (response.headersSent ? response : response.writeHead(503)).end();
    response.write(`retry: ${RETRY_MS}\n\n`);
    if (once) return void response.end(sseFrames(frames));
    send(frames);
    start();
  }

  attach(lastEventId).catch(drop);
}
