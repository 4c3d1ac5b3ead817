// A tap's log, and the replies on their way into it. Nothing that the parent's traffic calls here throws.
import type { Input, Reader } from "./backend.js";
import type { Endpoint } from "./endpoint.js";
import { AskError, SidelogError } from "./error.js";
import { Log, type LogGrowth, type LogOptions, type ThreadOptions } from "./log.js";
import type { Provider } from "./provider.js";
import { warn } from "./runtime.js";
import type { Thread } from "./thread.js";

/** A log with a file takes in a reply whenever this many bytes are waiting, so that a crash loses no more. */
const UNSAVED_BYTES = 16 * 1024;
const NO_BYTES = new Uint8Array();

/** The bytes that the parent has read and the log has not. */
export class Reply {
  status?: number;
  readonly #recording: Recording;
  readonly #exchange: number;
  readonly #signal?: AbortSignal | null;
  /** The chunks are copied, because their reader is free to change them or give them away. */
  #waiting = NO_BYTES;
  #length = 0;
  #ended = false;

  constructor(recording: Recording, exchange: number, signal?: AbortSignal | null) {
    this.#recording = recording;
    this.#exchange = exchange;
    this.#signal = signal;
    signal?.addEventListener("abort", this.end);
  }

  add(chunk: Uint8Array): void {
    if (this.#ended) return;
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
    if (this.#recording.hasFile && this.#length >= UNSAVED_BYTES) this.handOver();
  }

  handOver(): void {
    if (this.#length > 0) this.#record(false);
  }

  /** The reply is whole, or no more of it will be read. */
  readonly end = (): void => {
    if (this.#ended) return;
    this.#ended = true;
    this.#signal?.removeEventListener("abort", this.end);
    this.#record(true);
    this.#waiting = NO_BYTES;
  };

  #record(end: boolean): void {
    const bytes = this.#waiting.subarray(0, this.#length);
    // Emptied first, because `wireReply` asks for what is waiting, as every call on the log does.
    this.#length = 0;
    try {
      this.#recording.wireReply(this.#exchange, bytes, { status: this.status, end });
    } catch (fault) {
      this.#recording.fail(fault);
    }
  }
}

/** A request of the conversation that this process has recorded. */
export interface Sent {
  exchange: number;
  provider: Provider | null;
  endpoint: Endpoint;
}

/** A `wire` log that takes in the waiting bytes before it answers any call. */
export class Recording extends Log {
  readonly hasFile: boolean;
  #reply?: Reply;
  #sent?: Sent;
  #hasStopped = false;
  #fault?: { cause: unknown };
  #kept = Infinity;

  constructor(path?: string) {
    super({ format: "wire", path, create: path !== undefined } as LogOptions);
    this.hasFile = path !== undefined;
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
    this.#sent = { exchange, provider, endpoint };
    return (this.#reply = new Reply(this, exchange, signal));
  }

  /** Keeps a fault from the parent. The log now lacks something, so questions are refused from here on. */
  fail(cause: unknown): void {
    if (this.#fault) return;
    this.#fault = { cause };
    warn(cause);
  }

  /** The last request that this process recorded. */
  get sent(): Sent | undefined {
    return this.#sent;
  }

  /** Takes in the waiting bytes, and throws if the log cannot be asked about. */
  check(): void {
    if (this.closed) throw new SidelogError("BAD_HANDLE", { message: "the tap is closed" });
    this.#reply?.handOver();
    if (this.#fault) {
      const message = `the tap could not record (${String(this.#fault.cause)}); \`reset\` starts afresh`;
      throw new AskError("recording-failed", message, this.#fault);
    }
    // The library refuses this, and says why. It is not called otherwise, since it builds a whole request.
    if (this.#hasStopped) this.sideRequest({ question: "?", env: {} });
  }

  override thread(options?: ThreadOptions): Thread {
    this.check();
    return super.thread(options);
  }

  /** What the traffic has done to the log since the last refresh. A retry, for one, takes events back. */
  override refresh(): Promise<LogGrowth> {
    return new Promise((resolve) => {
      const { events } = this.info();
      resolve({ events, kept: Math.min(this.#kept, events) });
      this.#kept = events;
    });
  }

  override close(): void {
    this.#reply?.end();
    this.#sent = undefined;
    super.close();
  }

  /** @internal */
  override call<T>(name: string, input?: Input, read?: Reader<T>, id?: number): T {
    this.#reply?.handOver();
    const result = super.call(name, input, read, id);
    if (name.startsWith("wire_")) this.#kept = Math.min(this.#kept, (result as LogGrowth).kept);
    return result;
  }
}
