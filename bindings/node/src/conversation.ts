// What a tap has of one conversation: its recording, its side threads, and where each of those may be asked.
import type { Endpoint, Fetch } from "./endpoint.js";
import { AskError } from "./error.js";
import { Recording, type RecordingOptions, type Sent } from "./recording.js";
import { FolderShelf, MemoryShelf, type Shelf } from "./shelf.js";
import type { Thread, ThreadAskOptions, ThreadOwner, ThreadRequest } from "./thread.js";

export interface ConversationOptions extends RecordingOptions {
  /** Connects a recording without a file to a store, such as Redis, and returns the shelf for its threads. */
  attach?: (recording: Recording) => Shelf;
}

const noAnswer = () => new AskError("no-request", "there is no answer to follow up");

export class Conversation implements ThreadOwner {
  readonly recording: Recording;
  readonly fetch: Fetch;
  readonly #shelf: Shelf;
  /** For each thread that this process forked, the last request that it had recorded by then. */
  #forkedFrom = new WeakMap<Thread, Sent | undefined>();
  /** The thread of the last `ask`. With other workers, only the store knows which that is. */
  #last?: Thread;

  constructor(fetch: Fetch, { attach, ...options }: ConversationOptions) {
    const recording = (this.recording = new Recording(options));
    const { path } = recording;
    this.fetch = fetch;
    if (path !== undefined) this.#shelf = new FolderShelf(recording, `${path}.threads`);
    else this.#shelf = attach?.(recording) ?? new MemoryShelf(recording);
  }

  async refresh(): Promise<void> {
    await Promise.all([this.recording.watcher.catchUp(), this.#shelf.refresh?.()]);
  }

  start(): Thread {
    const thread = this.#shelf.start();
    thread.owner = this;
    this.#forkedFrom.set(thread, this.recording.sent);
    return thread;
  }

  find(id: string): Thread {
    const thread = this.#shelf.find(id);
    if (!thread) {
      const hint = this.recording.remote ? "`await tap.refresh()` reads them" : "one with a `path` keeps all";
      throw new AskError("not-found", `this tap has no thread ${JSON.stringify(id)}; ${hint}`);
    }
    thread.owner = this;
    return thread;
  }

  threads(): Thread[] {
    return this.#shelf.ids().map((id) => this.find(id));
  }

  ask(question: string, options: ThreadAskOptions, followUp?: boolean): AsyncGenerator<string, void> {
    if (this.recording.remote) return this.#askRemote(question, options, followUp);
    if (this.recording.isShared) {
      const thread = followUp ? this.#latest() : this.start();
      try {
        return thread.ask(question, options);
      } finally {
        thread.close();
      }
    }
    return followUp ? this.#followUp(question, options) : this.#askAfresh(question, options);
  }

  /** `ask` on Redis, where the conversation has to be read before a thread can fork from it. */
  async *#askRemote(question: string, options: ThreadAskOptions, followUp?: boolean): AsyncGenerator<string, void> {
    try {
      await (followUp ? this.refresh() : this.recording.watcher.catchUp());
    } catch (cause) {
      throw new AskError("recording-failed", `the conversation could not be read (${String(cause)})`, { cause });
    }
    const thread = followUp ? this.#latest() : this.start();
    try {
      yield* thread.ask(question, options);
    } finally {
      thread.close();
    }
  }

  /** Asks in a new thread, which replaces `#last` unless the question is refused. */
  #askAfresh(question: string, options: ThreadAskOptions): AsyncGenerator<string, void> {
    let spare: Thread | undefined = this.start();
    try {
      const pieces = spare.ask(question, options);
      [this.#last, spare] = [spare, this.#last];
      return pieces;
    } finally {
      // The new thread if it was refused, and else the one that it replaces.
      spare?.close();
    }
  }

  #followUp(question: string, options: ThreadAskOptions): AsyncGenerator<string, void> {
    // After a second conversation, the last thread may be another person's.
    this.recording.check();
    if (this.recording.path !== undefined) this.#last ??= Object.assign(this.#latest(), { hasAnswer: true });
    if (!this.#last?.hasAnswer) throw noAnswer();
    return this.#last.ask(question, options);
  }

  #latest(): Thread {
    this.recording.check();
    const [id] = this.#shelf.ids();
    if (id === undefined) throw noAnswer();
    return this.find(id);
  }

  /** Frees the log's handle until its next use, unless threads in memory need that very handle as their parent. */
  letGo(): void {
    if (!(this.#shelf instanceof MemoryShelf && this.#shelf.ids().length > 0)) this.recording.letGo();
  }

  /** Forgets the keys. */
  forget(): void {
    this.recording.sent = undefined;
    this.#last?.close();
    this.#last = undefined;
    this.#forkedFrom = new WeakMap();
  }

  get hasEndpoint(): boolean {
    return this.recording.sent !== undefined;
  }

  beforeFork(): void {
    this.recording.check();
  }

  endpointFor(thread: Thread, { parentExchange, provider }: ThreadRequest, catchUp?: boolean): Endpoint | undefined {
    if (catchUp) this.#forkedFrom.set(thread, this.recording.sent);
    // No file holds a URL or key, so a reopened thread goes where the parent goes now.
    const isReopened = !this.#forkedFrom.has(thread);
    const sent = isReopened ? this.recording.sent : this.#forkedFrom.get(thread);
    // If another process recorded the request that the thread forked from, it may have gone to another server.
    return sent?.provider === provider && (isReopened || sent.exchange === parentExchange) ? sent.endpoint : undefined;
  }

  /** Threads that the host holds stay open, without the parent's key. A question in flight goes on. */
  close(): void {
    this.recording.end();
    this.forget();
  }
}
