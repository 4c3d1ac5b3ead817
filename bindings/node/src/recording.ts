// A tap's log, and the replies on their way into it. Nothing that the parent's traffic calls here throws.
import type { Input, Reader } from "./backend.js";
import type { Endpoint } from "./endpoint.js";
import { AskError, SidelogError } from "./error.js";
import { openNow } from "./handle.js";
import {
  Log,
  type LogGrowth,
  type LogOptions,
  type ThreadOptions,
  type WireEndOptions,
  type WireReplyOptions,
} from "./log.js";
import type { Provider } from "./provider.js";
import { absolute, warn } from "./runtime.js";
import type { Sse, SseOptions } from "./sse.js";
import type { Thread } from "./thread.js";
import type { Source } from "./watcher.js";

/** How long bytes wait when a store or a page wants them. A crash loses no more. */
const SAVE_MS = 40;
const NO_BYTES = new Uint8Array();

/** The bytes that the parent has read and the log has not. */
export class Reply {
  readonly #recording: Recording;
  readonly #exchange: number;
  readonly #endpoint: Endpoint;
  readonly #signal?: AbortSignal | null;
  #head: WireReplyOptions = {};
  /** The chunks are copied, because their reader is free to change them or give them away. */
  #waiting = NO_BYTES;
  #length = 0;
  #timer?: ReturnType<typeof setTimeout>;
  #ended = false;
  #onLate?: () => void;

  constructor(recording: Recording, { exchange, endpoint }: Sent, signal?: AbortSignal | null) {
    this.#recording = recording;
    this.#exchange = exchange;
    this.#endpoint = endpoint;
    this.#signal = signal;
    signal?.addEventListener("abort", this.end);
  }

  respond({ status, headers }: Response): void {
    const [retryAfter, retryAfterMs] = ["retry-after", "retry-after-ms"].map((name) => headers.get(name) ?? undefined);
    this.#head = { status, retryAfter, retryAfterMs, headers: this.#endpoint.secretsFor(status) };
  }

  add(chunk: Uint8Array): void {
    if (this.#ended) return this.#onLate?.();
    try {
      const length = this.#length + chunk.length;
      if (length > this.#waiting.length) {
        const grown = new Uint8Array(2 * length);
        grown.set(this.#waiting);
        this.#waiting = grown;
      }
      this.#waiting.set(chunk, this.#length);
      this.#length = length;
    } catch (fault) {
      this.#recording.fail(fault);
    }
    if (!this.#timer && this.#recording.isAwaited) this.#timer = setTimeout(() => this.handOver(), SAVE_MS);
  }

  /** Writes the buffered bytes to the log. */
  handOver(): void {
    if (this.#length > 0) this.#record(false);
    this.#stopTimer();
  }

  /** The reply is whole, or no more of it will be read. */
  readonly end = (): void => this.cut();

  /** Ends the reply. If it was incomplete, `onLate` is called for each chunk that the parent reads afterwards. */
  cut(onLate?: () => void): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#signal?.removeEventListener("abort", this.end);
    this.#stopTimer();
    if (this.#record(true) === "interrupted") this.#onLate = onLate;
    this.#waiting = NO_BYTES;
  }

  #stopTimer(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #record(end: boolean): string | undefined {
    const bytes = this.#waiting.subarray(0, this.#length);
    // Emptied first, because `wireReply` asks for what is waiting, as every call on the log does.
    this.#length = 0;
    try {
      return this.#recording.wireReply(this.#exchange, bytes, { ...this.#head, end }).outcome;
    } catch (fault) {
      this.#recording.fail(fault);
      return undefined;
    }
  }
}

/** A request of the conversation that this process has recorded. */
export interface Sent {
  exchange: number;
  provider: Provider | null;
  endpoint: Endpoint;
}

/** What keeps the lines of a log without a file in step with other workers. */
export interface Remote extends Source {
  catchUp(): Promise<void>;
  /** Takes the conversation, calls `begin`, and saves the lines from then on. */
  take(begin: () => void): Promise<void>;
  /** The log has new lines. */
  changed(): void;
  /** Saves the last lines, and gives the conversation up. It never rejects. */
  release(): Promise<void>;
}

export interface RecordingOptions {
  path?: string;
  /** For a conversation of `Taps`: called at each use. */
  onUse?: () => void;
}

const inputOf = ({ path, onUse }: RecordingOptions): LogOptions =>
  ({ format: "wire", path, create: path !== undefined && (onUse ? "on-write" : true) }) as LogOptions;

/** A `wire` log that takes in the waiting bytes, and what other workers have recorded, before it answers any call. */
export class Recording extends Log {
  /** The last request that this process recorded. */
  sent?: Sent;
  remote?: Remote;
  readonly #onUse?: () => void;
  #reply?: Reply;
  #isInTurn = false;
  /** Whether a second conversation has ended the recording. */
  #hasStopped = false;
  #fault?: { cause: unknown };
  /** How many leading events are unchanged since the last `refresh`. */
  #kept = Infinity;

  constructor(options: RecordingOptions = {}) {
    // The file of a named conversation is opened at its first use, so that a turn can go on if that fails.
    super(options.onUse ? { format: "wire" } : inputOf(options));
    this.path = options.path === undefined ? undefined : absolute(options.path);
    this.#onUse = options.onUse;
    this.isShared = this.path !== undefined && this.#onUse !== undefined;
    if (this.isShared) this.load();
  }

  /** Whether a store or a page wants a reply's words as they come. */
  get isAwaited(): boolean {
    return this.path !== undefined || this.isShared || this.watcher.hasStreams;
  }

  get isInTurn(): boolean {
    return this.#isInTurn;
  }

  get isIdle(): boolean {
    return !this.#isInTurn && !this.isHeld && !this.watcher.isAwaited;
  }

  /** Records a request. Returns where its reply goes, if it is part of the followed conversation. */
  begin(body: string | Uint8Array, endpoint: Endpoint, signal?: AbortSignal | null): Reply | undefined {
    if (this.closed) return undefined;
    const { exchange, provider, stopped } = this.wireRequest(body, { path: endpoint.path });
    if (stopped && !this.#hasStopped) {
      this.#hasStopped = true;
      warn(new Error("a tap has met a second conversation, and records no more"));
    }
    if (exchange === null) return undefined;
    this.#reply?.end();
    this.sent = { exchange, provider, endpoint };
    return (this.#reply = new Reply(this, this.sent, signal));
  }

  /** Begins a scope's turn in the log. A turn after a fault starts from what the file holds. */
  beginTurn(): void {
    if (this.#fault && this.path !== undefined && !this.#isInTurn) this.load();
    this.wireBegin();
    [this.#isInTurn, this.#hasStopped, this.#fault] = [true, false, undefined];
  }

  /** Ends the turn that this log is recording. `onLate` is as for `Reply.cut`. */
  endTurn(options?: WireEndOptions, onLate?: () => void): void {
    this.#reply?.cut(onLate);
    this.#reply = undefined;
    try {
      this.wireEnd(options);
    } catch (fault) {
      this.fail(fault);
      // Closing the handle gives up its lock, which would keep the conversation busy.
      if (this.path !== undefined) this.load();
    }
    this.#isInTurn = false;
  }

  /**
   * Notes a failure to record, which must not be thrown into the parent's request. The log is now incomplete, so
   * questions are refused until another turn.
   */
  fail(cause: unknown): void {
    if (this.#fault) return;
    this.#fault = { cause };
    warn(cause);
  }

  /** Clears the fault, once another worker's lines have been read into the log. */
  recover(): void {
    this.#fault = undefined;
  }

  /** Takes in the waiting bytes, and throws if the log cannot be asked about. */
  check(): void {
    this.#checkOpen();
    this.#update();
    if (this.#fault) {
      const remedy = this.#onUse ? "the next turn tries again" : "`reset` or the next `turn` starts afresh";
      const message = `the tap could not record (${String(this.#fault.cause)}); ${remedy}`;
      throw new AskError("recording-failed", message, this.#fault);
    }
    // After a second conversation, `sideRequest` throws with the reason. It builds a whole request, so it is called
    // only then.
    if (this.#hasStopped) this.sideRequest({ question: "?", env: {} });
  }

  /** Frees the library's handle. At its next use the log is read again: from its file, or else from `lines`. */
  load(lines = ""): void {
    const input = inputOf({ path: this.path, onUse: this.#onUse });
    this.replace(() => {
      this.#onUse?.();
      const { id } = openNow("log_open", input, this.context);
      if (lines) super.call("log_append", lines, undefined, id);
      return id;
    });
    this.#kept = 0;
    this.watcher.wake();
  }

  /** Frees the handle of an idle log. Lines without a file become a string, which the garbage collector can weigh. */
  letGo(): void {
    if (this.isLetGo) return;
    this.load(this.path === undefined ? this.lines().text : undefined);
    this.watcher.stop();
  }

  override thread(options?: ThreadOptions): Thread {
    this.check();
    return super.thread(options);
  }

  /** What the traffic, and other processes, have done to the log since the last refresh. A retry takes events back. */
  override async refresh(): Promise<LogGrowth> {
    if (this.remote) await this.remote.catchUp();
    else if (!this.isShared && this.path !== undefined) this.#readFile();
    const { events } = this.info();
    const kept = Math.min(this.#kept, events);
    this.#kept = events;
    return { events, kept };
  }

  /** A conversation of `Taps` has other holders, so only `Taps` ends it. */
  override close(): void {
    if (!this.#onUse) this.end();
  }

  /** Ends the open turn and closes the log, even one of `Taps`. */
  end(): void {
    if ((this.#isInTurn || this.#reply) && !this.closed && !this.context.lost) {
      this.endTurn({ outcome: this.#isInTurn ? "interrupted" : "completed" });
    }
    this.sent = undefined;
    super.close();
  }

  /** @internal */
  override source(): Source {
    if (this.remote) return this.remote;
    const catchUp = () => this.path !== undefined && !this.#isInTurn && this.#readFile();
    return { ...super.source(), catchUp };
  }

  /** @internal */
  override changed(): void {
    super.changed();
    this.remote?.changed();
  }

  /** @internal */
  override frames(options: SseOptions): Sse {
    this.#checkOpen();
    this.#update(false);
    return super.frames(options);
  }

  /** @internal */
  override call<T>(name: string, input?: Input, read?: Reader<T>, id?: number): T {
    // A call that records reads the file itself, under its lock.
    const isWrite = name.startsWith("wire_") || name === "log_append";
    this.#update(!isWrite);
    const result = super.call(name, input, read, id);
    if (isWrite) this.#kept = Math.min(this.#kept, (result as LogGrowth).kept);
    return result;
  }

  #checkOpen(): void {
    if (this.closed) throw new SidelogError("BAD_HANDLE", { message: "the tap is closed" });
  }

  /**
   * Writes the reply's buffered bytes to the log and, `withFile`, reads what other workers have added to a shared file.
   */
  #update(withFile = true): void {
    this.#onUse?.();
    this.#reply?.handOver();
    if (!withFile || !this.isShared || this.path === undefined || this.#isInTurn) return;
    try {
      this.#readFile();
    } catch (error) {
      // `check` has the better error for a store that failed in the last turn.
      if (!this.#fault) throw error;
    }
  }

  #readFile(): void {
    this.#onUse?.();
    const growth = super.call<LogGrowth>("log_refresh");
    if (this.isShared && growth.kept < growth.events) this.recover();
    this.#kept = Math.min(this.#kept, growth.kept);
    this.watcher.saw(growth);
  }
}
