// `ConversationHistoryRepo`: the library's store of conversations on disk. Its records' types are in history-record.ts.

import { pure } from "./call.js";
import { Handle, type HandleOptions } from "./handle.js";
import type {
  HistoryAttachment,
  HistoryRecord,
  HistoryRecordOptions as Options,
  SessionHistory,
  SkippedLine,
  StoredSession,
} from "./history-record.js";
import { environment } from "./runtime.js";

export interface HistoryOptions extends HandleOptions {
  /** Where the files are. The default is `SIDELOG_HISTORY_DIR`, else `.sidelog/history` in the working directory. */
  dir?: string;
  /** Whether every change waits until it is on the disk. */
  sync?: boolean;
}

/**
 * Conversations on disk, a JSON Lines file for each. Calls run off the event loop and take effect in the order they
 * were made, awaited or not.
 */
export class ConversationHistoryRepo extends Handle {
  constructor({ dir = environment().SIDELOG_HISTORY_DIR || ".sidelog/history", ...options }: HistoryOptions = {}) {
    super("history_open", { dir, ...options } as HistoryOptions);
  }

  /** Adds a record of any kind. */
  async append(sessionId: string, { record, opts }: HistoryRecord): Promise<void> {
    await this.callOffThread("history_append", { sessionId, record, opts });
  }

  /** Adds a user's message, which opens a turn. */
  appendUser(sessionId: string, opts: Options["user"]): Promise<void> {
    return this.append(sessionId, { record: "user", opts });
  }

  /** Records how the latest user message was put to the model. */
  appendUserPrompt(sessionId: string, opts: Options["userPrompt"]): Promise<void> {
    return this.append(sessionId, { record: "userPrompt", opts });
  }

  /** Adds a reply or a notice. A reply that is added again as it grows reads back as one event. */
  appendAssistant(sessionId: string, opts: Options["assistant"]): Promise<void> {
    return this.append(sessionId, { record: "assistant", opts });
  }

  appendTool(sessionId: string, opts: Options["tool"]): Promise<void> {
    return this.append(sessionId, { record: "tool", opts });
  }

  /** Adds a result, which reads back on the call that has its `toolUseId`. */
  appendToolResult(sessionId: string, opts: Options["toolResult"]): Promise<void> {
    return this.append(sessionId, { record: "toolResult", opts });
  }

  /** Adds a question or a plan that awaits the user. */
  appendInteractionCreated(sessionId: string, opts: Options["interactionCreated"]): Promise<void> {
    return this.append(sessionId, { record: "interactionCreated", opts });
  }

  /** Adds an outcome, which reads back on the interaction that has its `id`. */
  appendInteractionResolved(sessionId: string, opts: Options["interactionResolved"]): Promise<void> {
    return this.append(sessionId, { record: "interactionResolved", opts });
  }

  /** Marks the next user message as an edit. An edit is `truncateFromTurn`, then this, then `appendUser`. */
  appendEditMarker(sessionId: string, opts: Options["editMarker"]): Promise<void> {
    return this.append(sessionId, { record: "editMarker", opts });
  }

  /** Removes the user message `turnIndex` and all after it. Returns that message, or null if there is none. */
  truncateFromTurn(
    sessionId: string,
    turnIndex: number,
  ): Promise<{ text: string; ts: string; attachments?: HistoryAttachment[] } | null> {
    return this.callOffThread("history_truncate_from_turn", { sessionId, turnIndex });
  }

  /** The conversation, or null if it has no events. */
  getHistory(sessionId: string): Promise<SessionHistory | null> {
    return this.callOffThread("history_get", { sessionId });
  }

  /** Whether a user message with this `sourceId` is stored. */
  hasUserSourceId(sessionId: string, sourceId: string): Promise<boolean> {
    return this.callOffThread("history_has_user_source_id", { sessionId, sourceId });
  }

  /** The first user message, trimmed, or null if it is missing or blank. The rest of the file is not read. */
  getFirstUserText(sessionId: string): Promise<string | null> {
    return this.callOffThread("history_first_user_text", { sessionId });
  }

  /** The damaged lines that `getHistory` passes over. */
  skipped(sessionId: string): Promise<SkippedLine[]> {
    return this.callOffThread("history_skipped", { sessionId });
  }

  /** The directory's sessions, the latest changed first. */
  list(): Promise<StoredSession[]> {
    return this.callOffThread("history_list");
  }

  /** Deletes the conversation, if there is one. */
  async clear(sessionId: string): Promise<void> {
    await this.callOffThread("history_clear", { sessionId });
  }

  /** Waits for every earlier call, and until what they changed would survive a power cut. */
  async flush(): Promise<void> {
    await this.callOffThread("history_flush");
  }
}

/** The store in the default directory, as that was at import. Nothing is made there until the first append. */
export const conversationHistory: ConversationHistoryRepo = new ConversationHistoryRepo();

/** A tool call's input on one short line, for `appendTool`'s `toolInput`. */
export function summarizeToolInputForHistory(input: unknown): string {
  return pure("summarize_tool_input", { input });
}
