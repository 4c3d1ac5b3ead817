// `Context`: the library's table of handles. It counts the calls that use it, because freeing it while one runs off the
// event loop would crash.

import { json, readBytes } from "./call.js";
import { SidelogError } from "./error.js";
import { type Bytes, library } from "./runtime.js";

export interface ContextOptions {
  /** The limit on one input and on one decompressed file. The default is 1 GiB. */
  maxBytes?: number;
}

const dropped = new FinalizationRegistry((cx) => library.freeContext(cx));

/**
 * Holds handles and their state. Handles share one context unless given their own, which is for setting a limit,
 * closing many at once, or carrying their state to another process or release.
 */
export class Context implements Disposable {
  readonly #cx: unknown;
  /** The calls in flight or queued, plus one until `close`. The last to leave frees the context. */
  #users = 1;
  #closed = false;
  /** @internal What has to be done while the handles are still there. */
  readonly beforeClose = new Set<() => void>();

  constructor(options: ContextOptions = {}) {
    this.#cx = library.newContext(json({ ...options, take: true }));
    dropped.register(this, this.#cx, this);
  }

  /** Restores exported state, if this context has had no handles. Reach each by its id: `new Log({ context, id })`. */
  importState(state: Uint8Array): void {
    // koffi would take a number for an address, and a string's length is not its size.
    if (!(state instanceof Uint8Array)) {
      throw new SidelogError("INVALID_ARGUMENT", { message: "`state` must be the bytes that `exportState` returned" });
    }
    this.use((cx) => library.importContext(cx, state));
  }

  /** The state of every handle, as opaque bytes. It throws `BUSY` inside a listener and while file work is pending. */
  exportState(): Bytes {
    if (this.#users > 1) throw new SidelogError("BUSY", { message: "a call is in flight; try again when it is done" });
    return this.use((cx) => library.exportContext(cx, readBytes));
  }

  /** Frees every handle in the context, once the calls already made have finished. Closing twice is harmless. */
  close(): void {
    if (this.#closed) return;
    for (const finish of this.beforeClose) finish();
    this.#closed = true;
    this.#leave();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  /** @internal */
  get closed(): boolean {
    return this.#closed;
  }

  /** @internal */
  get lost(): boolean {
    return library.isLost?.(this.#cx) ?? false;
  }

  /** @internal Keeps the context alive during `work`. */
  use<T>(work: (cx: unknown) => T): T {
    this.#enter();
    try {
      return work(this.#cx);
    } finally {
      this.#leave();
    }
  }

  /** @internal Keeps the context alive until `work` settles. */
  async useUntilSettled<T>(work: (cx: unknown) => Promise<T>): Promise<T> {
    this.#enter();
    try {
      return await work(this.#cx);
    } finally {
      this.#leave();
    }
  }

  #enter(): void {
    if (this.#closed) throw new SidelogError("BAD_HANDLE", { message: "the context is closed" });
    this.#users++;
  }

  #leave(): void {
    if (--this.#users > 0) return;
    dropped.unregister(this);
    library.freeContext(this.#cx);
  }
}

let shared: Context | undefined;

/** The context of the handles that are given none. */
export function sharedContext(): Context {
  if (!shared || shared.lost) shared = new Context();
  return shared;
}
