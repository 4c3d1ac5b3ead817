// What a tap has of one conversation: its recording, its side threads, and where each of those may be asked.
import type { Endpoint, Fetch } from "./endpoint.js";
import { AskError } from "./error.js";
import { Recording, type Sent } from "./recording.js";
import { absolute, pathOf, warn } from "./runtime.js";
import type { Thread, ThreadAskOptions, ThreadOwner, ThreadRequest } from "./thread.js";
import { listThreads, openThread } from "./threads.js";

export class Conversation implements ThreadOwner {
  readonly recording: Recording;
  readonly fetch: Fetch;
  /** Where the threads of a tap with a file are. */
  readonly #dir?: string;
  /** The threads of a tap without one, the latest last. */
  readonly #inMemory = new Map<string, Thread>();
  /** For each thread that this process forked, the last request that it had recorded by then. */
  #forkedFrom = new WeakMap<Thread, Sent | undefined>();
  /** The thread of the last `ask`. */
  #last?: Thread;

  constructor(fetch: Fetch, path?: string | URL) {
    const file = path === undefined ? undefined : pathOf(path);
    this.recording = new Recording(file);
    this.fetch = fetch;
    this.#dir = file && absolute(`${file}.threads`);
  }

  start(): Thread {
    const thread = this.recording.thread({ dir: this.#dir, env: {} });
    thread.owner = this;
    this.#forkedFrom.set(thread, this.recording.sent);
    if (!this.#dir) this.#inMemory.set(thread.id, thread);
    return thread;
  }

  find(id: string): Thread {
    const thread = this.#dir ? openThread(id, { dir: this.#dir, parent: this.recording }) : this.#inMemory.get(id);
    if (!thread || thread.log.closed) {
      throw new AskError("not-found", `this tap has no thread ${JSON.stringify(id)}; one with a \`path\` keeps all`);
    }
    thread.owner = this;
    return thread;
  }

  threads(): Thread[] {
    if (!this.#dir) return [...this.#inMemory.values()].filter((thread) => !thread.log.closed).reverse();
    const { threads, warnings } = listThreads({ dir: this.#dir });
    for (const warning of warnings) warn(new Error(warning));
    return threads.map(({ id }) => this.find(id));
  }

  ask(question: string, options: ThreadAskOptions): AsyncGenerator<string, void> {
    let spare: Thread | undefined = this.start();
    try {
      const pieces = spare.ask(question, options);
      [this.#last, spare] = [spare, this.#last];
      return pieces;
    } finally {
      // The new thread if it was refused, and else the one that it replaces.
      if (spare) this.#inMemory.delete(spare.id);
      spare?.close();
    }
  }

  followUp(question: string, options: ThreadAskOptions): AsyncGenerator<string, void> {
    // After a second conversation, the last thread may be another person's.
    this.recording.check();
    if (!this.#last && this.#dir) {
      const [latest] = listThreads({ dir: this.#dir }).threads;
      if (latest) this.#last = Object.assign(this.find(latest.id), { hasAnswer: true });
    }
    if (!this.#last?.hasAnswer) throw new AskError("no-request", "there is no answer to follow up");
    return this.#last.ask(question, options);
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
    this.recording.close();
    this.#last?.close();
    this.#last = undefined;
    this.#inMemory.clear();
    this.#forkedFrom = new WeakMap();
  }
}
