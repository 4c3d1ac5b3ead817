// Where a conversation's side threads are kept: in memory, or in a folder.
import type { Recording } from "./recording.js";
import { warn } from "./runtime.js";
import type { Thread } from "./thread.js";
import { listThreads, openThread } from "./threads.js";

/** The store of one conversation's side threads. redis-store.ts has a third kind. */
export interface Shelf {
  /** A new thread from this moment. */
  start(): Thread;
  find(id: string): Thread | undefined;
  /** The latest first. */
  ids(): string[];
  /** Reads what other workers have added, if that cannot be done synchronously. */
  refresh?(): Promise<void>;
}

/** Keeps each thread until it is closed. */
export class MemoryShelf implements Shelf {
  readonly #parent: Recording;
  readonly #threads = new Map<string, Thread>();

  constructor(parent: Recording) {
    this.#parent = parent;
  }

  start(): Thread {
    this.#dropClosed();
    const thread = this.#parent.thread({ env: {} });
    this.#threads.set(thread.id, thread);
    return thread;
  }

  find(id: string): Thread | undefined {
    this.#dropClosed();
    return this.#threads.get(id);
  }

  ids(): string[] {
    this.#dropClosed();
    return [...this.#threads.keys()].reverse();
  }

  #dropClosed(): void {
    for (const [id, { log }] of this.#threads) if (log.closed || this.#parent.closed) this.#threads.delete(id);
  }
}

/** Keeps each thread as a file in `dir`. */
export class FolderShelf implements Shelf {
  readonly #parent: Recording;
  readonly #dir: string;

  constructor(parent: Recording, dir: string) {
    this.#parent = parent;
    this.#dir = dir;
  }

  start(): Thread {
    return this.#parent.thread({ dir: this.#dir, env: {} });
  }

  find(id: string): Thread {
    const thread = openThread(id, { dir: this.#dir, parent: this.#parent });
    thread.log.isShared = this.#parent.isShared;
    return thread;
  }

  ids(): string[] {
    const { threads, warnings } = listThreads({ dir: this.#dir });
    for (const warning of warnings) warn(new Error(warning));
    return threads.map(({ id }) => id);
  }
}
