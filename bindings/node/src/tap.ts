// Side questions for any agent whose SDK takes a `fetch`.
import { Conversation } from "./conversation.js";
import type { Fetch } from "./endpoint.js";
import { SidelogError } from "./error.js";
import type { Log, LogSideRequest } from "./log.js";
import type { QuestionOptions } from "./provider.js";
import { tappedFetch } from "./tapped-fetch.js";
import type { Thread, ThreadAskOptions } from "./thread.js";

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

/** Follows one conversation through an SDK's `fetch`, and asks side questions about it. */
export class Tap implements Disposable {
  /** Give this to the SDK. */
  readonly fetch: typeof globalThis.fetch;
  readonly #inner: Fetch;
  #conversation: Conversation;

  constructor({ fetch = globalThis.fetch, path }: TapOptions = {}) {
    this.#inner = fetch;
    this.#conversation = new Conversation(fetch, path);
    this.fetch = (input, init) => tappedFetch(this.#conversation.recording, fetch, input, init);
  }

  /** The conversation. Each call on it sees all that the parent has read by then. */
  get log(): Log {
    return this.#conversation.recording;
  }

  /** Asks the parent's model in a new thread, as `Thread.ask` does. */
  ask(question: string, { followUp, ...options }: AskOptions = {}): AsyncGenerator<string, void> {
    return followUp ? this.#conversation.followUp(question, options) : this.#conversation.ask(question, options);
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

  /** Tells of a finished call, which the tap would otherwise take to be running until the next request. */
  toolResult(callId: string, content: string, options?: { isError?: boolean }): void {
    this.log.wireResult(callId, content, options);
  }

  /** Closes `log` and follows a new conversation, through the same `fetch`. A tap with a file needs a new one. */
  reset(path?: string | URL): void {
    if (path === undefined && this.#conversation.recording.hasFile) {
      const message = "this tap saves its conversation, so `reset` needs a `path` for the next one";
      throw new SidelogError("INVALID_ARGUMENT", { message });
    }
    const next = new Conversation(this.#inner, path);
    this.close();
    this.#conversation = next;
  }

  /** Closes `log` and forgets the keys. `fetch` goes on passing the parent's traffic. */
  close(): void {
    this.#conversation.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
