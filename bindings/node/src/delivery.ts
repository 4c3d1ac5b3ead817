// Taking a subscription's events from the library, which calls no JavaScript.
import { readJson } from "./backend.js";
import type { Context } from "./context.js";
import { closeId, type Handle } from "./handle.js";
import { library } from "./runtime.js";

/** An event, or with `after` the notice that the subscription overflowed after that seq. */
export type Delivery<E> = { subscription: number } & ({ event: E } | { after: number });

interface Batch<E> {
  deliveries: Delivery<E>[];
  more: boolean;
}

/** The deliveries that are due to the subscription `id`, or to the started subscriptions of the bus `id`. */
export function take<E>(cx: unknown, id: number, options = ""): Batch<E> {
  return library.method("bus_take", cx, id, options, readJson) as Batch<E>;
}

/** Reads a subscription one event at a time, so that the rest count against its limits and are exported. */
export class EventReader<E> implements AsyncIterableIterator<E> {
  readonly #taken: Delivery<E>[] = [];
  #wake?: () => void;
  /** Calls of `next` may overlap, so each waits for the one before. */
  #lastRead: Promise<unknown> = Promise.resolve();
  #ended = false;

  constructor(
    /** Held so that it is not collected, with its queue, while it is being read. */
    private readonly bus: Handle,
    private readonly id: number,
    private readonly onOverflow: (after: number) => void,
    private readonly busReaders: Set<EventReader<E>>,
  ) {
    busReaders.add(this);
    this.#context.beforeClose.add(this.finish);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<E, undefined>> {
    const read = () => this.#read();
    return (this.#lastRead = this.#lastRead.then(read, read));
  }

  return(): Promise<IteratorResult<E, undefined>> {
    this.close();
    return Promise.resolve({ done: true, value: undefined });
  }

  wake(): void {
    this.#wake?.();
  }

  /** Keeps what is queued, because the bus is about to be closed. */
  readonly finish = (): void => {
    let more = true;
    while (more) more = this.#take("");
    this.#end();
  };

  close(): void {
    closeId(this.#context, this.id);
    this.#taken.length = 0;
    this.#end();
  }

  get #context(): Context {
    return this.bus.context;
  }

  async #read(): Promise<IteratorResult<E, undefined>> {
    while (!this.#isReady()) await new Promise<void>((resolve) => (this.#wake = resolve));
    const delivery = this.#taken.shift();
    if (delivery && "event" in delivery) return { done: false, value: delivery.event };
    this.close();
    if (delivery) this.onOverflow(delivery.after);
    return { done: true, value: undefined };
  }

  #isReady(): boolean {
    if (this.#taken.length === 0 && !this.#ended) this.#take('{"limit":1}');
    return this.#taken.length > 0 || this.#ended;
  }

  #take(options: string): boolean {
    const { deliveries, more } = this.#context.use((cx) => take<E>(cx, this.id, options));
    this.#taken.push(...deliveries);
    return more;
  }

  #end(): void {
    this.#ended = true;
    this.busReaders.delete(this);
    this.#context.beforeClose.delete(this.finish);
    this.wake();
  }
}
