// What all the streams of one log wait on. This process's own calls wake them directly. While some also follow other
// processes, one loop reads what those have written, each time that the log's source says that there is something.
import { later, warn } from "./runtime.js";
import { unrecorded } from "./scope.js";

/** The least time between two looks, so that a burst of notifications is one read. */
const SOONEST_MS = 20;
/** How often to look during a turn, since nothing signals that the process recording it has died. */
const BUSY_MS = 500;
/** How often to look otherwise, in case notifications never come, as on a network file system. */
const QUIET_MS = 15_000;
/** A client waits again as soon as it has taken its frames, so the source is kept for that long. */
const LINGER_MS = 1000;

/** Where the lines that other processes add to a log come from. */
export interface Source {
  /** Reads them into the log. */
  catchUp(): unknown;
  /** Calls `changed` when there may be more, until the function that it returns is called. */
  watch(changed: () => void): () => void;
  isBusy(): boolean;
  /** How often to look unprompted, if notifications are known to miss things. */
  quietMs?: number;
  /** Whether a failure of `catchUp` is likely to pass, so that open streams should wait for that. */
  recovers?: boolean;
}

/** Looks at a source whenever it may have more, until it is stopped. */
class Follower {
  readonly #source: Source;
  readonly #watcher: Watcher;
  readonly #onFailure: (error: unknown) => void;
  readonly #unwatch: () => void;
  #cancelTimer?: () => void;
  /** "resting" follows a look: a notification is noted, and acted on when the rest is over. */
  #state: "looking" | "resting" | "waiting" | "stopped" = "waiting";
  #isNotified = true;
  #isBusy = false;
  #isFailing = false;
  /** The time until an unprompted look. It is short after one that found something, and doubles after others. */
  #delay = QUIET_MS;

  constructor(source: Source, watcher: Watcher, onFailure: (error: unknown) => void) {
    this.#source = source;
    this.#watcher = watcher;
    this.#onFailure = onFailure;
    this.#unwatch = source.watch(() => {
      this.#isNotified = true;
      if (this.#state === "waiting") void this.#look();
    });
    this.#after(0, () => void this.#look());
  }

  stop(): void {
    this.#state = "stopped";
    this.#cancelTimer?.();
    this.#unwatch();
  }

  #after(ms: number, work: () => void): void {
    this.#cancelTimer?.();
    if (this.#state !== "stopped") this.#cancelTimer = later(ms, work);
  }

  async #look(): Promise<void> {
    const [wasNotified, before] = [this.#isNotified, this.#watcher.changes];
    [this.#state, this.#isNotified] = ["looking", false];
    this.#cancelTimer?.();
    let longest = BUSY_MS;
    try {
      await this.#source.catchUp();
      if (this.#state !== "looking") return;
      const wasBusy = this.#isBusy;
      this.#isBusy = this.#source.isBusy();
      // A turn that sent no request ends without an event.
      if (wasNotified || wasBusy !== this.#isBusy) this.#watcher.wake();
      if (!this.#isBusy) longest = this.#source.quietMs ?? QUIET_MS;
      this.#isFailing = false;
    } catch (error) {
      if (this.#state !== "looking") return;
      if (!this.#source.recovers) return this.#onFailure(error);
      if (!this.#isFailing) warn(error);
      this.#isFailing = true;
    }
    const wasMissed = !wasNotified && this.#watcher.changes !== before;
    this.#delay = wasMissed ? SOONEST_MS : Math.min(2 * this.#delay, QUIET_MS);
    this.#state = "resting";
    this.#after(SOONEST_MS, () => {
      this.#state = "waiting";
      if (this.#isNotified) void this.#look();
      else this.#after(Math.min(this.#delay, longest), () => void this.#look());
    });
  }
}

interface Waiter {
  follows: boolean;
  resolve(): void;
  reject(error: unknown): void;
}

/** Wakes a log's SSE streams when it changes, and runs one `Follower` while any of them follows other processes. */
export class Watcher {
  /** Goes up whenever the log may have changed. */
  changes = 0;
  /** Whether the log has ever had a stream. */
  hasStreams = false;
  readonly #source: () => Source;
  readonly #waiters = new Set<Waiter>();
  #follower?: Follower;
  #cancelLinger?: () => void;
  #events?: number;

  constructor(source: () => Source) {
    this.#source = source;
  }

  /** Whether a stream is waiting now. */
  get isAwaited(): boolean {
    return this.#waiters.size > 0;
  }

  wake(): void {
    this.changes++;
    for (const waiter of this.#waiters) waiter.resolve();
  }

  /** Wakes the streams if a read of the log's file has changed it. */
  saw({ events, kept }: { events: number; kept: number }): void {
    if (kept < events || events !== this.#events) this.wake();
    this.#events = events;
  }

  async catchUp(): Promise<void> {
    await this.#source().catchUp();
  }

  /** Resolves at the next change, after `ms` or at an abort. With `follows`, other processes' changes count too. */
  wait(ms: number, follows: boolean, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      if (follows) this.#follower ??= unrecorded(() => this.#follow());
      const leave = () => {
        clearTimeout(timer);
        signal.removeEventListener("abort", waiter.resolve);
        this.#waiters.delete(waiter);
        if (follows) this.#linger();
      };
      const waiter = {
        follows,
        resolve: () => (leave(), resolve()),
        reject: (error: Error) => (leave(), reject(error)),
      };
      const timer = setTimeout(waiter.resolve, ms);
      signal.addEventListener("abort", waiter.resolve);
      this.#waiters.add(waiter);
    });
  }

  /** Stops following, until a stream next waits. */
  stop(): void {
    this.wake();
    this.#unfollow();
  }

  #follow(): Follower {
    return new Follower(this.#source(), this, (error) => {
      for (const waiter of this.#waiters) if (waiter.follows) waiter.reject(error);
      this.#unfollow();
    });
  }

  #linger(): void {
    this.#cancelLinger ??= later(LINGER_MS, () => {
      this.#cancelLinger = undefined;
      if (![...this.#waiters].some(({ follows }) => follows)) this.#unfollow();
    });
  }

  #unfollow(): void {
    this.#cancelLinger?.();
    this.#follower?.stop();
    this.#follower = this.#cancelLinger = undefined;
  }
}
