// Transcript events: their stored form, and the view that groups them by kind.
import { pure } from "./call.js";

export type TranscriptRole = "assistant" | "user" | "system" | "tool";
export type LifecyclePhase = "open" | "completed" | "exited";

export interface PermissionOption {
  readonly optionId: string;
  readonly name: string;
  readonly kind: "allow-once" | "allow-always" | "reject-once" | "reject-always";
}

interface PermissionRequest {
  readonly callId: string;
  readonly policy: "escalate" | "yolo";
  readonly options: readonly PermissionOption[];
  readonly toolName?: string;
  readonly title?: string;
  readonly reason?: string;
}

interface PermissionResolution {
  readonly optionId: string;
  readonly allowed: boolean;
  readonly by?: "operator" | "auto";
}

/** A transcript event without its place in the log. */
export type TranscriptEventBody = Readonly<
  | { kind: "stream-chunk"; chunk: string }
  | {
      kind: "message";
      role: TranscriptRole;
      text: string;
      messageId?: string;
      /** A snapshot replaces the message's text. A delta, the default, adds to it. */
      mode?: "delta" | "snapshot";
      start?: boolean;
      final?: boolean;
      /** From a log's view: how many pictures a user's message has. A display does not keep it. */
      images?: number;
    }
  | { kind: "tool-call"; name: string; callId?: string; args?: unknown; headline?: string; update?: boolean }
  | {
      kind: "tool-result";
      ok: boolean;
      callId?: string;
      content?: string;
      output?: string;
      diff?: string;
      running?: true;
    }
  | ({ kind: "permission"; phase: "request" } & PermissionRequest)
  | ({ kind: "permission"; phase: "resolution"; callId: string } & PermissionResolution)
  | { kind: "turn"; index?: number }
  | { kind: "step"; label?: string }
  | { kind: "lifecycle"; phase: LifecyclePhase }
>;

export type TranscriptEvent = TranscriptEventBody & { readonly offset: number };

export interface DerivedMessage {
  readonly role: TranscriptRole;
  readonly text: string;
  readonly offset: number;
}

/** A tool call, and its result if that has come. */
export interface DerivedTool {
  readonly name: string;
  readonly offset: number;
  readonly callId?: string;
  readonly args?: unknown;
  /** What it does, on one line: the command, the file. */
  readonly headline?: string;
  readonly result?: {
    readonly ok: boolean;
    readonly offset: number;
    /** What the model was sent. */
    readonly content?: string;
    /** What the tool printed, where that is something else. */
    readonly output?: string;
    /** What an edit changed. */
    readonly diff?: string;
    /** The command or sub-agent goes on, although the model has this result. */
    readonly running?: true;
  };
}

/** A request for permission, and its answer if that has come. */
export interface DerivedPermission extends PermissionRequest {
  readonly offset: number;
  readonly resolved?: PermissionResolution & { readonly offset: number };
}

interface Groups {
  readonly messages: readonly DerivedMessage[];
  readonly tools: readonly DerivedTool[];
  readonly permissions: readonly DerivedPermission[];
}

export interface DerivedTurn extends Groups {
  readonly index: number;
  readonly startOffset: number;
  readonly steps: number;
}

export interface DerivedView extends Groups {
  readonly turns: readonly DerivedTurn[];
  /** How many `stream-chunk` events there were. */
  readonly rawChunkCount: number;
  /** Their size in UTF-8. */
  readonly rawByteLength: number;
  readonly lifecycle: LifecyclePhase;
  readonly eventCount: number;
}

/** The event in a stored chunk. Anything but a valid envelope is a `stream-chunk`. */
export function parseChunk(stored: { readonly offset: number; readonly chunk: string }): TranscriptEvent {
  return pure("parse_chunk", stored);
}

/** The chunk to store for an event. */
export function encodeEvent(event: TranscriptEventBody & { readonly offset?: number }): string {
  return pure("encode_event", { event });
}

/** Events grouped by kind and by turn, one entry for each. `deriveDisplay` is the fold to render. */
export function deriveView(events: Iterable<TranscriptEvent>): DerivedView {
  return pure("derive_view", { events: [...events] });
}
