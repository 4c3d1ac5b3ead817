// Side threads, as functions of an array of events. A call carries across only the events that its rule reads.
import { pure } from "./call.js";
import type { AssistantLiveChunk } from "./live.js";
import { entryType, needed } from "./needed.js";

/** The least that sidelog needs of a session's event. */
export interface SidechatLogEvent {
  type: string;
  seq: number;
  time: number;
  data: unknown;
}

/** An event with the whole envelope that a host checks in a seed. */
export interface SeedEvent {
  type: string;
  seq: number;
  time: number;
  data: Record<string, unknown>;
  /** How a message joins what the model sees: "append", or a span to replace. */
  surfaceOp?: unknown;
  /** The seqs of the events that this one was made from. */
  sourceEventSeqs?: unknown;
  /** A host that does not know the type may skip the event. */
  ignorable?: true;
}

/** What a side thread starts from. */
export interface SidechatInheritance {
  /** Ends outside any turn, with no unanswered call and nothing queued. */
  seed: SeedEvent[];
  /** The part of the open turn that the seed cannot hold, as text for the boundary message. */
  snapshot: string | null;
}

/** A side thread's inheritance, without a copy of the log: to make the seed, add `append` to `keep` events. */
export interface Fork {
  keep: number;
  append: SeedEvent[];
  snapshot: string | null;
}

/** An event as a client caches it. */
export interface SidebarHistoryEntry {
  event: SidechatLogEvent;
  view?: unknown;
}

/** The fields that sidelog reads of a row in the host's session list. */
export interface SidebarSessionSummary {
  id: string;
  displayTitle?: string;
  origin?: string;
  parentId?: string;
  running?: boolean;
}

/** A side thread in a list of them. */
export interface SideThreadRow {
  id: string;
  title: string;
  running: boolean;
}

/** What a host knows about a thread, for its header. A thread that is only on disk has just `live` and `preset`. */
export interface SidechatThreadInfo {
  live: boolean;
  status?: "idle" | "running";
  provider?: string;
  model?: string;
  preset?: string;
}

/** Forks a parent's events. `live` is its unsettled stream, for hosts that keep that out of the log. */
export function buildSidechatInheritance(
  events: readonly SidechatLogEvent[],
  live?: readonly AssistantLiveChunk[],
): SidechatInheritance {
  return pure("build_inheritance", { events, live });
}

/** `buildSidechatInheritance` without the copy of every event, which is nearly all of its cost. */
export function forkEvents(events: readonly SidechatLogEvent[], live?: readonly AssistantLiveChunk[]): Fork {
  const sent = needed("fork_events", events);
  return pure("fork_events", { events: sent, live, omitted: sent === events ? 0 : events.length - sent.length });
}

/** The open turn's question, output and tool calls as text. Null if no turn is open or it has nothing to show. */
export function buildOpenTurnSnapshot(
  events: readonly SidechatLogEvent[],
  live?: readonly AssistantLiveChunk[],
): string | null {
  return pure("open_turn_snapshot", { events: needed("open_turn_snapshot", events), live });
}

/** Whether a `tool/call` after the index `turnStart` (-1 for all) still waits for its result. */
export function hasDanglingToolCall(events: readonly SidechatLogEvent[], turnStart: number): boolean {
  const input =
    Array.isArray(events) && Number.isSafeInteger(turnStart)
      ? { events: needed("has_dangling_tool_call", events.slice(Math.max(turnStart + 1, 0))), turnStart: -1 }
      : { events, turnStart };
  return pure("has_dangling_tool_call", input);
}

/** Whether a thread's log holds a boundary message of its own, not counting inherited ones. */
export function boundaryDelivered(events: readonly SidechatLogEvent[]): boolean {
  return pure("boundary_delivered", { events: needed("boundary_delivered", events) });
}

/** Whether the data of a `user/message` was put there by a program and not typed by a person. */
export function isContextInjectionMessage(data: Record<string, unknown>): boolean {
  return pure("is_context_injection", { data });
}

/** The text to inject before a thread's first question. A prompt of your own must start with `SIDE_BOUNDARY_PREFIX`. */
export function boundaryMessage(snapshot?: string | null, boundaryPrompt?: string): string {
  return pure("boundary_message", { snapshot, boundaryPrompt });
}

/** A thread's title: the prefix, then its question on one short line. */
export function sideLabel(question: string): string {
  return pure("side_label", { question });
}

/** Picks the side threads of `sessionId` out of a host's sessions. */
export function sideThreadRows(
  byId: Readonly<Record<string, SidebarSessionSummary>>,
  sessionId: string,
): SideThreadRow[] {
  return pure("side_thread_rows", { byId, sessionId });
}

/** What follows the newest `session/end-seed`. Resuming a thread adds such a marker, so prefer `threadHistory`. */
export function threadOwnLogEvents(events: readonly SidechatLogEvent[]): SidechatLogEvent[] {
  return pure("thread_own_log_events", { events: needed("thread_own_log_events", events) });
}

/** Everything that a thread logged itself, however often it was resumed. */
export function threadHistory(events: readonly SidechatLogEvent[]): SidechatLogEvent[] {
  return pure("thread_history", { events: needed("thread_history", events) });
}

/** `threadOwnLogEvents` for a client's entries. */
export function threadOwnEvents(entries: readonly SidebarHistoryEntry[]): SidechatLogEvent[] {
  return pure("thread_own_events", { entries: needed("thread_own_events", entries, entryType) });
}

/** Whether one of the thread's own turns has ended, which it needs to be saved as a session. */
export function threadHasCompletedTurn(entries: readonly SidebarHistoryEntry[]): boolean {
  return pure("thread_has_completed_turn", { entries: needed("thread_has_completed_turn", entries, entryType) });
}

/** Whether saving the thread would leave behind a last message whose turn has not ended. */
export function threadTrailingPending(entries: readonly SidebarHistoryEntry[]): boolean {
  return pure("thread_trailing_pending", { entries: needed("thread_trailing_pending", entries, entryType) });
}

/** The agent preset in force: the one selected last, else the header's. */
export function resolvePresetId(
  header: { agentPreset?: string },
  events: readonly SidechatLogEvent[],
): string | undefined {
  const selections = needed("resolve_preset_id", events);
  return pure<string | null>("resolve_preset_id", { header, events: selections }) ?? undefined;
}
