// `Tap`: side questions for any agent whose SDK takes a `fetch`. It records the agent's requests and replies in a
// `wire` log, and posts a question to the same URL with the same key.
import { Conversation } from "./conversation.js";
import type { Fetch } from "./endpoint.js";
import { SidelogError } from "./error.js";
import type { Log, LogSideRequest } from "./log.js";
import type { QuestionOptions } from "./provider.js";
import { pathOf } from "./runtime.js";
import { inScope, scopeOf } from "./scope.js";
import { tappedFetch } from "./tapped-fetch.js";
import type { Thread, ThreadAskOptions } from "./thread.js";
import { Turn } from "./turn.js";

export interface TapOptions {
  /** What sends the parent's requests and the questions. The default is the global one. */
  fetch?: typeof globalThis.fetch;
  /**
   * The conversation is saved here as it grows, after what the file already holds, and its side threads in the folder
   * `<path>.threads`. URLs and credentials never are.
   */
  path?: string | URL;
}

export interface AskOptions extends ThreadAskOptions {
  /** Continues the thread of the last `ask`, instead of starting afresh from the parent. */
  followUp?: boolean;
}

/** @internal What the tap of a named conversation has from its `Taps`. */
export interface Named {
  conversation: Conversation;
  taps: { readonly fetch: Fetch };
  turn<T>(work: () => T): Promise<Awaited<T>>;
}

/** Follows one conversation through an SDK's `fetch`, and asks side questions about it. */
export class Tap implements Disposable {
  /** Give this to the SDK. */
  readonly fetch: typeof globalThis.fetch;
  readonly #inner: Fetch;
  readonly #named?: Named;
  #conversation: Conversation;

  constructor({ fetch = globalThis.fetch, path }: TapOptions = {}, /** @internal */ named?: Named) {
    this.#inner = fetch;
    this.#named = named;
    this.#conversation = named?.conversation ?? this.#open(path);
    this.fetch = named?.taps.fetch ?? ((input, init) => this.#fetch(input, init));
  }

  #open(path?: string | URL): Conversation {
    return new Conversation(this.#inner, { path: path === undefined ? undefined : pathOf(path) });
  }

  #fetch(...request: Parameters<Fetch>): Promise<Response> {
    const [fetch, scope, { recording }] = [this.#inner, scopeOf<Turn>(this), this.#conversation];
    // While a turn lasts, what other tasks send is no part of it.
    const recorder = scope ? scope.turn : !recording.isInTurn && recording;
    return recorder ? tappedFetch(recorder, fetch, ...request) : fetch(...request);
  }

  /**
   * Runs `work` as one turn, which ends when `work` does: as failed if it throws. Read the replies to their end inside
   * it. If a turn is open, in any process, this rejects with the reason "conversation-busy" and `work` is not run.
   */
  turn<T>(work: (tap: Tap) => T): Promise<Awaited<T>> {
    const run = () => work(this);
    return this.#named ? this.#named.turn(run) : Turn.run(this, this.#conversation.recording, run);
  }

  /** Runs `work` without recording its traffic, as for a title or a guardrail. */
  aside<T>(work: () => T): T {
    return inScope(this.#named?.taps ?? this, undefined, work);
  }

  /** Reads what other workers have recorded. On Redis, await it before `log.view`, `thread` and `threads`. */
  refresh(): Promise<void> {
    return this.#conversation.refresh();
  }

  /** The conversation. Each call on it sees all that the parent has read by then. */
  get log(): Log {
    return this.#conversation.recording;
  }

  /** Asks the parent's model in a new thread, as `Thread.ask` does. */
  ask(question: string, { followUp, ...options }: AskOptions = {}): AsyncGenerator<string, void> {
    return this.#conversation.ask(question, options, followUp);
  }

  /** A new side thread from this moment, or the kept one that has `id`. */
  thread(id?: string): Thread {
    return id === undefined ? this.#conversation.start() : this.#conversation.find(id);
  }

  /** The threads that are kept, the latest first. */
  threads(): Thread[] {
    return this.#conversation.threads();
  }

  /** The request that `ask` would send, for a host that sends it itself. */
  sideRequest<Request extends object = Record<string, unknown>>(
    question: string,
    options: Omit<QuestionOptions, "question"> = {},
  ): LogSideRequest<Request> {
    this.#conversation.recording.check();
    return this.log.sideRequest({ ...options, question, env: {} });
  }

  /** Records a finished call, which the tap would otherwise take to be running until the next request. */
  toolResult(callId: string, content: string, options?: { isError?: boolean }): void {
    const { remote, isInTurn } = this.#conversation.recording;
    if (remote && !isInTurn) {
      throw new SidelogError("INVALID_ARGUMENT", { message: "on Redis, only the worker whose turn it is can record" });
    }
    this.log.wireResult(callId, content, options);
  }

  /** Closes `log` and follows a new conversation, through the same `fetch`. A tap with a file needs a new one. */
  reset(path?: string | URL): void {
    if (this.#named) {
      const message = "a conversation of `Taps` cannot be reset; give the next one another id";
      throw new SidelogError("INVALID_ARGUMENT", { message });
    }
    if (path === undefined && this.#conversation.recording.path !== undefined) {
      const message = "this tap saves its conversation, so `reset` needs a `path` for the next one";
      throw new SidelogError("INVALID_ARGUMENT", { message });
    }
    const next = this.#open(path);
    this.close();
    this.#conversation = next;
  }

  /** Closes `log` and forgets the keys. `fetch` goes on passing the parent's traffic. One of `Taps` stays open. */
  close(): void {
    if (!this.#named) this.#conversation.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
