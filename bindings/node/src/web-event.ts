// The events that a bus carries to a browser, and the functions that coalesce them and encode them as server-sent
// events.
import { pure, readBytes } from "./call.js";
import type { Bytes } from "./runtime.js";

/** Any event that a bus has stamped with the time, in milliseconds, and its number. */
export interface BusEvent {
  t: string;
  at: number;
  seq: number;
  /** The `epoch` of the bus, if it has one. */
  busEpoch?: string;
}

type Stamped<T extends string, Fields = unknown> = BusEvent & { t: T } & Fields;

interface Reference {
  ref: string;
  kind: string;
  lines: number | null;
  note?: string;
}

interface SubAgent {
  index: number;
  task: string;
  status: string;
  tokens: number;
  turns: number;
  startedAt: number;
  endedAt?: number;
  branch?: string;
}

interface ToolCall {
  callId: string;
  name: string;
  /** The arguments on one line. */
  detail: string;
  headline?: string;
  args?: string;
}

export type WebEvent =
  | Stamped<"session", { sessionId: string; cwd: string; provider: string; model: string }>
  | Stamped<"user", { text: string; images?: number; refs?: Reference[] }>
  // The request is being retried, so the reply shown so far is void.
  | Stamped<"reply-reset">
  | Stamped<"chunk", { text: string }>
  // `chars` is a running total.
  | Stamped<"thinking", { text: string; chars: number }>
  | Stamped<"tool", ToolCall>
  | Stamped<"tool-output", { name: string; line: string }>
  // `content` is all of the file that has been written so far.
  | Stamped<"tool-args", { name: string; path: string; content: string }>
  | Stamped<"tool-done", ToolCall & { ok: boolean; ms: number; output?: string; diff?: string; running?: true }>
  | Stamped<"plan", { steps: { text: string; state: string }[] }>
  | Stamped<"agents", { agents: SubAgent[] }>
  | Stamped<"tokens", { prompt: number; completion: number; total: number; cost: number }>
  | Stamped<"ask", { askId: string; tool: string; args: string; waiting: number }>
  | Stamped<"ask-done", { askId: string; allowed: boolean }>
  | Stamped<"notice", { level: "info" | "warn"; text: string }>
  | Stamped<"changed", { turn: number; files: number; added: number; removed: number }>
  | Stamped<"turn-end", { ms: number; completed: boolean }>
  | Stamped<"error", { text: string }>
  | Stamped<"ping">;

/** An event before a bus has stamped it. */
export type Emitted<T = WebEvent> = T extends unknown ? Omit<T, "at" | "seq"> & { at?: number } : never;

/** What a client has to catch up on. */
export interface Backlog<E extends BusEvent = WebEvent> {
  /** Coalesced. */
  events: E[];
  /** The number of the oldest event that the bus holds. */
  firstSeq: number;
  lastSeq: number;
  /** How many events the client wanted that the bus has dropped. */
  missed: number;
  /** Whether the client's number was from an earlier bus, so that it gets everything. */
  stale: boolean;
}

/** Joins each run of streamed pieces into one event, which has the `seq` of the run's last. */
export function coalesce(events: readonly WebEvent[]): WebEvent[] {
  return pure("coalesce", { events });
}

/** Server-sent events to write to a response: a `gap` frame if one is due, the events, and a keep-alive if asked. */
export function sseFrames<E extends BusEvent>(frames: Partial<Backlog<E>> & { keepAlive?: boolean }): Bytes {
  return pure("sse_frames", frames, readBytes);
}
