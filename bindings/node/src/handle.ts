// The base class of logs, buses and the like: an id in a `Context`. It keeps off-thread calls in order, defers `close`
// while the handle is held, and closes a handle that is garbage-collected.

import { type Input, type Reader, readJson } from "./backend.js";
import { json } from "./call.js";
import { Context, sharedContext } from "./context.js";
import { SidelogError } from "./error.js";
import { library, warn } from "./runtime.js";

/** Where a handle lives. */
export interface HandleOptions {
  context?: Context;
  /** Takes over this handle of an imported `context` instead of opening one. Do so once for each id. */
  id?: number;
}

const NO_INPUT = json({});

/** Closes a handle or a subscription. */
export function closeId(context: Context, id: number): void {
  if (!context.closed && !context.lost) context.use((cx) => library.method("close", cx, id, NO_INPUT, readJson));
}

/** `sidelog` and `sidelog/web` each have a library, and one would take the other's context for an address. */
function checkContext(context: unknown): void {
  if (context instanceof Context) return;
  const message = "`context` must be a Context from the same import of sidelog; `exportState` carries state across";
  throw new SidelogError("INVALID_ARGUMENT", { message });
}

/** Opens a handle with an `input` that may have an `id` of its own, and returns the options that take it over. */
export function openNow(name: string, input: object, context = sharedContext()): Required<HandleOptions> {
  checkContext(context);
  return { context, id: context.use((cx) => library.open(name, cx, json(input))) };
}

/** Opens a handle without blocking the event loop, and returns the options that take it over. */
export async function openOffThread(
  name: string,
  { context = sharedContext(), ...options }: HandleOptions,
): Promise<Required<HandleOptions>> {
  checkContext(context);
  const input = json(options);
  return { context, id: await context.useUntilSettled((cx) => library.openOffThread(name, cx, input)) };
}

const dropped = new FinalizationRegistry(({ context, id }: Required<HandleOptions>) => {
  try {
    closeId(context, id);
  } catch (error) {
    // An id that was taken over may never have been issued, and a finalizer that throws ends the process.
    warn(error);
  }
});

/**
 * State that the library keeps. The garbage collector frees it eventually, but cannot see how large it is: call
 * `close`, or declare the handle with `using`.
 */
export abstract class Handle implements Disposable {
  readonly context: Context;
  #id: number;
  /** Set by `replace`, which frees the state. The next read of `id` calls it to open the state again. */
  #reopen?: () => number;
  /** Settles when the last off-thread call has. Worker threads keep no order, so each call waits for this. */
  #queue?: Promise<unknown>;
  /** How many questions in flight need the state. */
  #holds = 0;
  #closed = false;

  /** @internal */
  constructor(name: string, { context = sharedContext(), id, ...options }: HandleOptions) {
    checkContext(context);
    this.context = context;
    this.#id = id ?? context.use((cx) => library.open(name, cx, json(options)));
    dropped.register(this, { context, id: this.#id }, this);
  }

  /** The handle's number in its context. It stays the same through an export and import. */
  get id(): number {
    if (this.#reopen && !this.#closed) {
      [this.#id, this.#reopen] = [this.#reopen(), undefined];
      dropped.register(this, { context: this.context, id: this.#id }, this);
    }
    return this.#id;
  }

  /** Frees the state, after any file work that is pending. Later calls throw `BAD_HANDLE`; closing twice is harmless. */
  close(): void {
    const close = () => closeId(this.context, this.#id);
    this.#closed = true;
    if (this.#holds > 0 || !dropped.unregister(this)) return;
    if (this.#queue) void this.#enqueue(close);
    else close();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  /** @internal */
  get closed(): boolean {
    return this.#closed;
  }

  /** @internal */
  get isHeld(): boolean {
    return this.#holds > 0;
  }

  /** @internal */
  get isLetGo(): boolean {
    return this.#reopen !== undefined;
  }

  /** @internal Frees the state now. The next call works on the handle that `reopen` then gives. */
  replace(reopen: () => number): void {
    if (dropped.unregister(this)) closeId(this.context, this.#id);
    this.#reopen = reopen;
  }

  /** @internal Puts off `close` until the function that this returns has been called. */
  hold(): () => void {
    this.#holds++;
    return () => {
      if (--this.#holds === 0 && this.#closed) Handle.prototype.close.call(this);
    };
  }

  /** @internal */
  call<T>(name: string, input: Input = NO_INPUT, read = readJson as Reader<T>, id = this.id): T {
    return this.context.use((cx) => library.method(name, cx, id, input, read));
  }

  /** @internal Runs a method off the event loop, after those called before it. */
  protected async callOffThread<T>(name: string, input: object = {}): Promise<T> {
    const text = json(input);
    return this.context.useUntilSettled((cx) =>
      this.#enqueue(() => library.methodOffThread(name, cx, this.id, text, readJson as Reader<T>)),
    );
  }

  #enqueue<T>(work: () => T | Promise<T>): Promise<T> {
    const result = (this.#queue ?? Promise.resolve()).then(work);
    const leave = () => {
      if (this.#queue === queue) this.#queue = undefined;
    };
    const queue = (this.#queue = result.then(leave, leave));
    return result;
  }
}
