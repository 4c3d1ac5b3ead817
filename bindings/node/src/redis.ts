// The host's Redis client: commands that never wait for long, and one blocking read that watches all the streams.
import { SidelogError } from "./error.js";
import { later } from "./runtime.js";
import { unrecorded } from "./scope.js";

const TIMEOUT_MS = 5000;
/** A client that has lost its server queues commands for as long as it tries to reconnect. */
const OFFLINE_MS = 1000;
/** The blocking read ends this often, which shows that its connection is still there. */
const BLOCK_MS = 15_000;
/** The least time between two blocking reads, each of which names every stream. */
const REST_MS = 15;
const RETRY_MS = 500;

/** What is used of a client from `createClient` of the `redis` package. */
export interface RedisClient {
  readonly isReady: boolean;
  readonly options?: object;
  sendCommand(args: string[], options?: object): Promise<unknown>;
  duplicate(): RedisClient;
  connect(): Promise<unknown>;
  destroy(): void;
  unref(): void;
  on(event: "error", listener: (error: unknown) => void): unknown;
}

/** An entry of a stream: its id, and its fields and their values by turns. */
export type Entry = [id: string, fields: string[]];

/** An entry's id is the number of lines up to its end, and "-0". */
export const linesAt = ([id]: Entry): number => parseInt(id);

/** What XREAD answers: pairs in RESP2, and a map in RESP3. */
type News = [string, Entry[]][] | Record<string, Entry[]> | null;

interface Watch {
  stream: string;
  /** How many of its lines the watcher has. */
  has(): number;
  /** The highest count of lines for which `changed` has been called. */
  told: number;
  changed(): void;
}

const pause = (ms: number) => new Promise<void>((resolve) => later(ms, resolve));

/** Runs `start`, and rejects and aborts it if it has not settled after `ms`. */
function within<T>(ms: number, start: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  return new Promise((resolve, reject) => {
    const giveUp = () => {
      reject(new Error(`no answer in ${ms} ms`));
      controller.abort();
    };
    // After a stall of this process, timers run before the answer that has come meanwhile is read.
    let cancel = later(ms, () => (cancel = later(50, giveUp)));
    void start(controller.signal)
      .then(resolve, reject)
      .finally(() => cancel());
  });
}

/** The empty `typeMapping` undoes any of the host's, such as one that gives Buffers. */
const send = (client: RedisClient, args: string[], ms = TIMEOUT_MS) =>
  within(ms, async (abortSignal) => client.sendCommand(args, { abortSignal, typeMapping: {} }));

export class Redis {
  /** The client's `keyPrefix`, which it does not add to raw commands. */
  readonly prefix: string;
  /** The `performance.now()` at which the server was last out of reach. */
  lostAt = -Infinity;
  readonly #client: RedisClient;
  readonly #watches = new Set<Watch>();
  /** The connection of the blocking read. */
  #reader?: { client: RedisClient; id?: string };
  /** The watches that the read in flight names. */
  #reading?: Set<Watch>;
  #isListening = false;
  #isUnblocking = false;
  /** False once the server has refused `CLIENT UNBLOCK`, which an ACL counts as dangerous. */
  #mayUnblock = true;
  #hasFailed = false;

  constructor(client: RedisClient) {
    // The clients of a cluster and of a sentinel take other arguments in `sendCommand`, and have no `unref`.
    if (typeof client?.sendCommand !== "function" || !("isReady" in client && "unref" in client)) {
      const message = "`store` must be a directory, or a client from `createClient` of the `redis` package";
      throw new SidelogError("INVALID_ARGUMENT", { message });
    }
    this.#client = client;
    this.prefix = (client.options as { keyPrefix?: { toString(): string } } | undefined)?.keyPrefix?.toString() ?? "";
  }

  async send<T>(...args: string[]): Promise<T> {
    try {
      const { isReady } = this.#client;
      if (!isReady) this.lostAt = performance.now();
      // Only the first command waits for a client that is not connected.
      if (!isReady && this.#hasFailed) throw new Error("the client is not connected");
      const answer = await send(this.#client, args, isReady ? TIMEOUT_MS : OFFLINE_MS);
      this.#hasFailed = false;
      return answer as T;
    } catch (cause) {
      [this.#hasFailed, this.lostAt] = [true, performance.now()];
      const message = `Redis failed at ${args[0]}: ${String(cause)}`;
      throw Object.assign(new SidelogError("IO", { message }), { cause });
    }
  }

  /** Calls `changed` when `stream` has more lines than `has` says. Returns what stops that. */
  watch(stream: string, has: () => number, changed: () => void): () => void {
    const watch = { stream, has, told: 0, changed };
    this.#watches.add(watch);
    unrecorded(() => void (this.#isListening ? this.#unblock() : this.#listen()));
    return () => void this.#watches.delete(watch);
  }

  close(): void {
    this.#watches.clear();
    this.#disconnect();
  }

  #disconnect(): void {
    const client = this.#reader?.client;
    this.#reader = undefined;
    try {
      client?.destroy();
    } catch {
      // Version 5 of the client throws if it is closed already.
    }
  }

  async #listen(): Promise<void> {
    this.#isListening = true;
    while (this.#watches.size > 0) {
      try {
        await this.#read();
        await pause(REST_MS);
      } catch {
        this.lostAt = performance.now();
        this.#disconnect();
        await pause(RETRY_MS);
        // Each then reads for itself, and reports it if that fails too. A restarted server may have fewer lines.
        for (const watch of this.#watches) Object.assign(watch, { told: 0 }).changed();
      }
    }
    this.#isListening = false;
  }

  async #connect(): Promise<RedisClient> {
    if (this.#reader) return this.#reader.client;
    const client = this.#client.duplicate();
    const reader: { client: RedisClient; id?: string } = (this.#reader = { client });
    // A reconnection would change the id. The failure itself shows in the command that it rejects.
    client.on("error", () => this.#reader === reader && this.#disconnect());
    client.unref();
    await within(TIMEOUT_MS, () => client.connect());
    // Without an id, reads block only briefly.
    if (this.#mayUnblock) reader.id = await send(client, ["CLIENT", "ID"]).then(String, () => undefined);
    return client;
  }

  async #read(): Promise<void> {
    const client = await this.#connect();
    const watches = new Set(this.#watches);
    const after = new Map<string, number>();
    for (const watch of watches) {
      after.set(watch.stream, Math.min(Math.max(watch.has(), watch.told), after.get(watch.stream) ?? Infinity));
    }
    if (after.size === 0) return;
    const ms = this.#reader?.id === undefined ? 100 : BLOCK_MS;
    const streams = [...after.keys(), ...[...after.values()].map((lines) => `${lines}-0`)];
    this.#reading = watches;
    const read = send(client, ["XREAD", "COUNT", "1", "BLOCK", `${ms}`, "STREAMS", ...streams], ms + TIMEOUT_MS);
    const answer = (await read.finally(() => (this.#reading = undefined))) as News;
    const news = new Map(Array.isArray(answer) ? answer : Object.entries(answer ?? {}));
    for (const watch of this.#watches) {
      const [entry] = news.get(watch.stream) ?? [];
      if (!entry) continue;
      watch.told = Math.max(watch.told, linesAt(entry));
      watch.changed();
    }
  }

  /**
   * Interrupts the blocking XREAD if a watch was added after it began. It loops, because `CLIENT UNBLOCK` can reach the
   * server before that XREAD does.
   */
  async #unblock(): Promise<void> {
    if (this.#isUnblocking) return;
    this.#isUnblocking = true;
    const isLacking = () => [...this.#watches].some((watch) => this.#reading?.has(watch) === false);
    for (let id; (id = this.#reader?.id) !== undefined && isLacking(); await pause(REST_MS)) {
      try {
        await this.send("CLIENT", "UNBLOCK", id);
      } catch {
        // The read in flight cannot be ended in any other way.
        this.#mayUnblock = !this.#client.isReady;
        this.#disconnect();
      }
    }
    this.#isUnblocking = false;
  }
}
