// What goes into a stored conversation, and what comes back out.

export type HistoryEventType = "user" | "assistant" | "tool" | "interaction";
export type InteractionKind = "ask-user" | "plan-approval";
export type InteractionStatus = "pending" | "answered" | "approved" | "rejected" | "expired" | "cancelled";
export type InteractionResolvedVia = "web" | "slack" | "timeout" | "restart" | "command";
export type ChatNoticeLevel = "info" | "warning" | "error";

/** A button on a notice. */
export interface NoticeAction {
  kind: "cancel-resume";
}

export interface HistoryAttachment {
  name: string;
  path: string;
  size: number;
  mimeType: string;
  type: "image" | "video" | "file";
}

export interface InteractionQuestion {
  question: string;
  header: string;
  options: { label: string; description?: string }[];
  multiSelect: boolean;
}

/** What the agent put to the user: questions, or a plan to approve. */
export interface InteractionPayload {
  questions?: InteractionQuestion[];
  level?: "info" | "warning" | "error";
  planContent?: string;
  planFilePath?: string | null;
}

/** What the user said to it. */
export interface InteractionResult {
  answers?: Record<string, string>;
  feedback?: string;
}

/** The options of each kind of record. `ts` is ISO 8601 text, and the current time by default. */
export interface HistoryRecordOptions {
  user: { text: string; ts?: string; attachments?: HistoryAttachment[]; agentMessage?: string; sourceId?: string };
  userPrompt: { agentMessage: string; ts?: string };
  assistant: {
    text: string;
    ts?: string;
    attachments?: HistoryAttachment[];
    noticeLevel?: ChatNoticeLevel;
    noticeAction?: NoticeAction;
  };
  tool: { toolName: string; toolInput?: string; ts?: string; toolUseId?: string; fullInput?: unknown };
  toolResult: { toolUseId: string; content: string; isError: boolean; ts?: string };
  interactionCreated: { id: string; kind: InteractionKind; payload: InteractionPayload; text: string; ts?: string };
  interactionResolved: {
    id: string;
    status: InteractionStatus;
    result?: InteractionResult;
    resolvedVia: InteractionResolvedVia;
    text: string;
    ts?: string;
  };
  editMarker: { originalText: string; originalTs: string };
}

/** A record of any kind, as a log's history view gives them. */
export type HistoryRecord = {
  [Kind in keyof HistoryRecordOptions]: { record: Kind; opts: HistoryRecordOptions[Kind] };
}[keyof HistoryRecordOptions];

/** The uncut values behind an event, if the host stored them. They may hold secrets. */
export interface HistoryDebugDetails {
  /** The user's message as the model was sent it. */
  agentMessage?: string;
  toolInput?: unknown;
  toolResult?: { content: string; isError: boolean };
}

/** One row of a conversation. Which of the optional fields it has follows from its `type`. */
export interface HistoryEvent {
  type: HistoryEventType;
  ts: string;
  /** Which user message it belongs to, from 0. */
  turnIndex: number;
  text?: string;
  attachments?: HistoryAttachment[];
  /** The message that this one was edited from. */
  edited?: { originalText: string; originalTs: string };
  noticeLevel?: ChatNoticeLevel;
  noticeAction?: NoticeAction;
  toolName?: string;
  /** The tool's input on one line. */
  toolInput?: string;
  debug?: HistoryDebugDetails;
  /** The kind of an interaction that was stored in the old form, without an `id`. */
  subtype?: string;
  id?: string;
  kind?: InteractionKind;
  status?: InteractionStatus;
  payload?: InteractionPayload;
  result?: InteractionResult;
  resolvedVia?: InteractionResolvedVia;
  resolvedAt?: string;
}

export interface SessionHistory {
  sessionId: string;
  events: HistoryEvent[];
  /** The distinct `sourceId`s of its user messages. */
  committedSourceIds?: string[];
}

/** A line of a session's file that could not be read. */
export interface SkippedLine {
  /** Counts from 1. */
  line: number;
  /** Where it starts in the file, in bytes. */
  offset: number;
  bytes: number;
  reason: string;
}

/** A session in a directory. A file that cannot be read has an `error`, and null for what it would have told. */
export interface StoredSession {
  /** Null for a file that no id leads to. */
  sessionId: string | null;
  /** The first user message on one short line. */
  title: string | null;
  modifiedAt: string | null;
  bytes: number | null;
  file: string;
  error?: string;
}
