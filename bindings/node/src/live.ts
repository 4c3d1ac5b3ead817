// The deltas of a reply that is still streaming, for hosts that log a reply only when it has settled.
import { json, pure } from "./call.js";
import { Handle, type HandleOptions } from "./handle.js";

/** One delta of a model request in progress. */
export interface AssistantLiveChunk {
  attemptId: string;
  turn: number;
  step: number;
  /** Counts the attempt's chunks from 0. */
  index: number;
  time: number;
  chunk: Record<string, unknown>;
}

/** What a host publishes as a model request starts, streams and ends. */
export type AssistantStreamFrame =
  | { type: "start"; attemptId: string; turn: number; step: number }
  | { type: "chunk"; attemptId: string; index: number; time: number; chunk: object }
  | { type: "end"; attemptId?: string };

/** A live chunk in the shape of an event. Real events will reuse its `seq`, so never advance a cursor from it. */
export interface SidechatLiveEvent {
  type: "assistant/live-chunk";
  seq: number;
  time: number;
  data: Omit<AssistantLiveChunk, "time">;
}

export interface LiveBufferOptions extends HandleOptions {
  /** How many of a session's newest chunks to keep. The default is 262,144. */
  cap?: number;
}

/** Keeps the current attempt of each of up to 64 sessions. */
export class LiveBuffer extends Handle {
  constructor(options: LiveBufferOptions = {}) {
    super("live_open", options);
  }

  /** Takes in a frame. A chunk that is out of order drops its attempt. */
  push(sessionId: string, frame: AssistantStreamFrame): void {
    this.call("live_push", json({ sessionId, frame }));
  }

  /** A session's chunks, oldest first, for other calls to take as `live`. */
  chunks(sessionId: string): AssistantLiveChunk[] {
    return this.call("live_chunks", json({ sessionId }));
  }
}

/** Live chunks as rows for a client, numbered on from `tailSeq`, the last seq in the log. */
export function liveEventsOf(chunks: readonly AssistantLiveChunk[], tailSeq: number): SidechatLiveEvent[] {
  return pure("live_events_of", { chunks, tailSeq });
}
