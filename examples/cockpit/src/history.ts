// The conversation on disk: written as the log grows, and read by a replica for the turns that Redis has dropped.
import {
  type ConversationHistoryRepo,
  deriveDisplay,
  type HistoryEvent,
  type Log,
  type TranscriptEventBody,
} from "sidelog";
import { readable } from "./blocks.js";
import type { Block } from "./protocol.js";

/** The cockpit rewrites its history from the log, so it keeps clear of the file that another host has for `id`. */
const historyId = (id: string): string => `cockpit-${id}`;

const failed = (error: Error): undefined => void console.error(`history: ${error.message}`);

/** Copies a log to history, a record at a time, so that nothing piles up however fast the log changes. */
export class Recorder {
  readonly #history: ConversationHistoryRepo;
  readonly #id: string;
  readonly #log: Log;
  #next = 0;
  #isVoid = true;
  #isDue = false;
  #writing?: Promise<void>;

  constructor(history: ConversationHistoryRepo, id: string, log: Log) {
    [this.#history, this.#id, this.#log] = [history, historyId(id), log];
  }

  /** Takes note that the log has grown, or has rewritten what comes from the offset `rewound` on. */
  update(rewound = Infinity): void {
    this.#isVoid ||= rewound < this.#next;
    this.#isDue = true;
    this.#writing ??= this.#write()
      .catch(failed)
      .finally(() => (this.#writing = undefined));
  }

  /** Waits until the log is no longer needed. */
  async finish(): Promise<void> {
    await this.#writing;
  }

  async #write(): Promise<void> {
    while (this.#isDue) {
      if (this.#isVoid) {
        [this.#isVoid, this.#next] = [false, 0];
        await this.#history.clear(this.#id);
      }
      const { items, next } = this.#log.view({ as: "history", from: this.#next });
      [this.#isDue, this.#next] = [false, next];
      for (const record of items) if (!this.#isVoid) await this.#history.append(this.#id, record).catch(failed);
    }
  }
}

/** The stored blocks before the turn `turn`, and how many of those turns are not stored: without `history`, all. */
export async function storedBefore(
  history: ConversationHistoryRepo | undefined,
  id: string,
  turn: number,
): Promise<{ blocks: Block[]; lost: number }> {
  const stored = await history?.getHistory(historyId(id)).catch(failed);
  const earlier = stored?.events.filter((event) => event.turnIndex < turn) ?? [];
  const events = earlier.flatMap(asTranscript).map((event, offset) => ({ ...event, offset }));
  const blocks = deriveDisplay(events).flatMap((block) => (block.kind === "gap" ? [] : [readable(block)]));
  return { blocks, lost: turn - earlier.filter((event) => event.type === "user").length };
}

/** A stored event in the display's words, so that the page draws it as it does the rest. */
function asTranscript(event: HistoryEvent): TranscriptEventBody[] {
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
