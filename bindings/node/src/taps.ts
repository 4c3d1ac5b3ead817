// `Taps`: many conversations on one SDK client, and on any number of workers. With a store, an idle conversation's
// handle is freed and read again at its next use, which bounds memory.
import { Conversation, type ConversationOptions } from "./conversation.js";
import type { Fetch } from "./endpoint.js";
import { SidelogError } from "./error.js";
import { conversationPlace } from "./place.js";
import type { Sent } from "./recording.js";
import { Redis, type RedisClient } from "./redis.js";
import { attachRedis } from "./redis-store.js";
import { absolute, later, pathOf } from "./runtime.js";
import { inScope, scopeOf, unrecorded } from "./scope.js";
import { Tap } from "./tap.js";
import { tappedFetch } from "./tapped-fetch.js";
import { Turn } from "./turn.js";

/** Idle conversations keep their handles for this long, and only so many of them. */
const [IDLE_MS, MAX_IDLE] = [10_000, 32];
/** For how many stored conversations the URL and key of the last request are remembered. */
const MAX_SENT = 1000;

export interface TapsOptions {
  /** A directory, or a connected client of the `redis` package. Left out, conversations stay in memory. */
  store?: string | URL | RedisClient;
  /** What sends the agents' requests and the questions. The default is the global one. */
  fetch?: typeof globalThis.fetch;
}

/** A tap for each conversation. `turn` says whose traffic is whose. */
export class Taps implements Disposable, AsyncDisposable {
  /** Give this to the SDK. What is sent outside a turn passes through unrecorded. */
  readonly fetch: typeof globalThis.fetch;
  readonly #inner: Fetch;
  readonly #dir?: string;
  readonly #redis?: Redis;
  /** Every conversation that anything holds, so that all its holders share one log. */
  readonly #known = new Map<string, WeakRef<Conversation>>();
  readonly #collected = new FinalizationRegistry((id: string) => {
    if (!this.#known.get(id)?.deref()) this.#known.delete(id);
  });
  /** Without a store: those that have had a turn. */
  readonly #kept = new Set<Conversation>();
  /** The others that have a handle, and when each was last used. */
  readonly #open = new Map<Conversation, number>();
  /** The last request of each stored conversation, by id, the oldest first. Its URL and key are never stored. */
  readonly #sent = new Map<string, Sent>();
  #cancelSweep?: () => void;
  #closed = false;

  constructor({ store, fetch = globalThis.fetch }: TapsOptions = {}) {
    this.#inner = fetch;
    if (store === "") throw new SidelogError("INVALID_ARGUMENT", { message: "`store` is empty; name a directory" });
    if (typeof store === "string" || store instanceof URL) this.#dir = absolute(pathOf(store));
    else if (store !== undefined) this.#redis = new Redis(store);
    this.fetch = (input, init) => {
      const turn = scopeOf<Turn>(this)?.turn;
      return turn ? tappedFetch(turn, fetch, input, init) : fetch(input, init);
    };
  }

  /**
   * Runs `work` as one turn of the conversation `id`, which ends when `work` does: as failed if it throws. Read the
   * replies to their end inside it. If a turn is open, on any worker, this rejects with the reason "conversation-busy"
   * and `work` is not run.
   */
  async turn<T>(id: string, work: (tap: Tap) => T): Promise<Awaited<T>> {
    return await this.get(id).turn(work);
  }

  /** Runs `work` without recording its traffic, as for a title or a guardrail. */
  aside<T>(work: () => T): T {
    return inScope(this, undefined, work);
  }

  /** The tap of the conversation `id`, which may be any string. An unknown one is empty, and nothing is made for it. */
  get(id: string): Tap {
    if (this.#closed) throw new SidelogError("BAD_HANDLE", { message: "these taps are closed" });
    if (typeof id !== "string") {
      throw new SidelogError("INVALID_ARGUMENT", { message: `a conversation's id must be a string, not ${typeof id}` });
    }
    const conversation = this.#known.get(id)?.deref() ?? this.#make(id);
    return new Tap({}, { conversation, taps: this, turn: (work) => this.#turn(id, conversation, work) });
  }

  /** Drops what this process has of the conversation, with its key. Nothing is deleted from a store. */
  forget(id: string): void {
    const conversation = this.#known.get(id)?.deref();
    this.#sent.delete(id);
    if (!conversation) return;
    conversation.forget();
    if (this.#kept.delete(conversation)) {
      this.#known.delete(id);
      this.#use(conversation);
    }
    if (conversation.recording.isIdle) this.#letGo(conversation);
  }

  /** Ends open turns as interrupted, and closes every log. `fetch` still passes traffic, and `store` stays open. */
  async close(): Promise<void> {
    this.#closed = true;
    const known = [...this.#known.values()].flatMap((held) => held.deref() ?? []);
    const saved = [...new Set([...known, ...this.#open.keys()])].map(async (conversation) => {
      const { recording } = conversation;
      const release = recording.hold();
      conversation.close();
      if (recording.remote) await recording.remote.release();
      release();
    });
    for (const all of [this.#known, this.#kept, this.#open, this.#sent]) all.clear();
    this.#cancelSweep?.();
    this.#redis?.close();
    await Promise.all(saved);
  }

  [Symbol.dispose](): void {
    void this.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #make(id: string): Conversation {
    const [dir, redis] = [this.#dir, this.#redis];
    const options: ConversationOptions = { onUse: () => this.#use(conversation) };
    if (dir !== undefined) options.path = conversationPlace(id, { dir }).path;
    if (redis) options.attach = (recording) => attachRedis(redis, id, recording);
    const conversation = new Conversation(this.#inner, options);
    conversation.recording.sent = this.#sent.get(id);
    this.#known.set(id, new WeakRef(conversation));
    this.#collected.register(conversation, id);
    this.#use(conversation);
    return conversation;
  }

  async #turn<T>(id: string, conversation: Conversation, work: () => T): Promise<Awaited<T>> {
    const hasStore = this.#dir !== undefined || this.#redis !== undefined;
    if (!hasStore && this.#known.get(id)?.deref() === conversation) {
      this.#kept.add(conversation);
      this.#open.delete(conversation);
    }
    try {
      return await Turn.run(this, conversation.recording, work);
    } finally {
      if (hasStore) this.#remember(id, conversation.recording.sent);
      this.#sweep();
    }
  }

  #remember(id: string, sent?: Sent): void {
    this.#sent.delete(id);
    if (sent) this.#sent.set(id, sent);
    const [oldest = id] = this.#sent.keys();
    if (this.#sent.size > MAX_SENT) this.#sent.delete(oldest);
  }

  /** Marks a conversation as just used, for `#sweep`. */
  #use(conversation: Conversation): void {
    if (this.#closed || this.#kept.has(conversation)) return;
    if (!this.#open.has(conversation)) this.#sweep();
    this.#open.set(conversation, performance.now());
    this.#sweepLater();
  }

  #sweepLater(): void {
    this.#cancelSweep ??= unrecorded(() =>
      later(IDLE_MS / 2, () => {
        this.#cancelSweep = undefined;
        this.#sweep();
        if (this.#open.size > 0) this.#sweepLater();
      }),
    );
  }

  /** Frees the handles of idle conversations that are beyond `MAX_IDLE` or unused for `IDLE_MS`. */
  #sweep(): void {
    const idle = [...this.#open].filter(([{ recording }]) => recording.isIdle).sort((a, b) => b[1] - a[1]);
    const longAgo = performance.now() - IDLE_MS;
    for (const [rank, [conversation, usedAt]] of idle.entries()) {
      if (rank >= MAX_IDLE || usedAt < longAgo) this.#letGo(conversation);
    }
  }

  #letGo(conversation: Conversation): void {
    try {
      conversation.letGo();
    } catch (error) {
      // This runs in a timer, or in a call on another conversation.
      conversation.recording.fail(error);
    }
    this.#open.delete(conversation);
  }
}
