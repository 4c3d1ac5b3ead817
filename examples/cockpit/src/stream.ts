// One browser's event stream: what it lacks, from the backlog or else from history, and then the live events.
import type { ServerResponse } from "node:http";
import {
  type Backlog,
  deriveDisplay,
  type EventBus,
  type HistoryEvent,
  sseFrames,
  type TranscriptEventBody,
} from "sidelog";
import type { Published } from "./protocol.js";

const KEEP_ALIVE_MS = 15_000;
const RETRY_MS = 500;

export interface Feed {
  bus: EventBus<Published>;
  /** The stored conversation. */
  stored(): Promise<HistoryEvent[]>;
}

export function stream({ bus, stored }: Feed, lastEventId: string | undefined, response: ServerResponse): void {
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
    const { start, unsubscribe, ...backlog } = bus.attach(after, live, drop);
    detach = unsubscribe;
    const frames = backlog.missed > 0 || backlog.stale ? await redraw(backlog, stored) : backlog;
    if (!frames) return void (response.headersSent ? response : response.writeHead(503)).end();
    response.write(`retry: ${RETRY_MS}\n\n`);
    send(frames);
    start();
  }

  attach(lastEventId).catch(drop);
}

/** The backlog from its first whole turn, after the earlier turns from history. A replica may have no such turn yet. */
async function redraw(backlog: Backlog<Published>, stored: Feed["stored"]): Promise<Backlog<Published> | undefined> {
  const held = backlog.events;
  const events = held.slice(held.findLastIndex((event) => event.t === "reset") + 1);
  const start = events.findIndex((event) => event.t === "blocks" && event.turn !== undefined);
  const first = events[start];
  if (first?.t !== "blocks") return undefined;
  const { turn = 0, seq } = first;
  const redrawn = events.slice(start);
  if (turn > 0) {
    const earlier = (await stored()).filter((event) => event.turnIndex < turn);
    const blocks = deriveDisplay(earlier.flatMap(retell).map((event, offset) => ({ ...event, offset })));
    const lost = turn - earlier.filter((event) => event.type === "user").length;
    redrawn.unshift({ t: "history", at: first.at, seq: seq - 1, blocks, lost });
  }
  return { ...backlog, events: redrawn };
}

/** A stored event in the display's words, so that the page draws it as it does the rest. */
function retell(event: HistoryEvent): TranscriptEventBody[] {
  const { type, text = "", debug, id: callId = "", status } = event;
  if (type === "tool") {
    const { toolName: name = "", toolInput: headline } = event;
    const call = { kind: "tool-call", name, headline, args: debug?.toolInput } as const;
    const result = debug?.toolResult;
    return result ? [call, { kind: "tool-result", ok: !result.isError, content: result.content }] : [call];
  }
  if (type === "interaction") {
    const options = [{ optionId: "approved", name: "Allow", kind: "allow-once" }] as const;
    const ask = { kind: "permission", phase: "request", callId, policy: "escalate", options, reason: text } as const;
    if (!status || status === "pending") return [ask];
    return [ask, { kind: "permission", phase: "resolution", callId, optionId: status, allowed: status === "approved" }];
  }
  return [{ kind: "message", role: event.noticeLevel ? "system" : type, text, final: true }];
}
