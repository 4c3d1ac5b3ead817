import { json } from "./call.js";
import { delivering, type Receiver } from "./delivery.js";
import { closeId, Handle, type HandleOptions } from "./handle.js";
import { warn } from "./runtime.js";
import type { Backlog, BusEvent, Emitted, WebEvent } from "./web-event.js";

export interface EventBusOptions extends HandleOptions {
  /** How many events to hold. The default is `MAX_BUFFERED`. */
  capacity?: number;
  /** The number to go on from, for a replica or a restarted host. */
  lastSeq?: number;
  /** Names this run of the bus in its SSE ids, so that an id from an earlier run is seen to be stale. */
  epoch?: string | number;
  /** How many events may wait for one subscription before it overflows. The default is 100,000. */
  maxQueued?: number;
  /** The same limit in bytes. The default is 64 MiB. */
  maxQueuedBytes?: number;
  /** Takes what a listener throws. By default that becomes a process warning. */
  onError?: (error: unknown) => void;
}

/** A client's backlog, and its subscription to all that follows. */
export interface Attachment<E extends BusEvent = WebEvent> extends Backlog<E> {
  /** Call it once the backlog is sent. Until then, events wait. */
  start: () => void;
  unsubscribe: () => void;
}

interface Subscriber<E> {
  listener: (event: E) => void;
  onOverflow: (after: number) => void;
}

interface Subscribed {
  subscription: number;
}

type Delivery = BusEvent | { t?: undefined; overflow: true; after: number };

function overflowed(after: number): never {
  throw new Error(`a listener fell too far behind and was unsubscribed after event ${after}`);
}

/**
 * Numbers a session's events, holds the latest for clients that reconnect, and hands each to its listeners.
 * A host with events of its own names their type as `E`.
 */
export class EventBus<E extends BusEvent = WebEvent> extends Handle {
  readonly #subscribers = new Map<number, Subscriber<E>>();
  readonly #onError: (error: unknown) => void;

  constructor({ onError = warn, ...options }: EventBusOptions = {}) {
    super("bus_open", options);
    this.#onError = onError;
  }

  /** Stamps the event, stores it, calls the listeners, and returns it stamped. */
  emit(event: Emitted<E>): E {
    return delivering(this.#receive, () => this.call("bus_emit", json(event)));
  }

  /** The events held with a number above `after`, as they were emitted. A string is read as a `Last-Event-ID`. */
  since(after?: number | string): E[] {
    return this.call("bus_since", json({ after }));
  }

  /** Those events coalesced, and whether any that the client wants are gone. */
  resume(after?: number | string): Backlog<E> {
    return this.call("bus_resume", json({ after }));
  }

  /**
   * Calls `listener` with every later event, until the function returned is called. If too many events wait for it,
   * the subscription ends, and `onOverflow` gets the number to attach again from.
   */
  subscribe(listener: (event: E) => void, onOverflow: (after: number) => void = overflowed): () => void {
    const { subscription } = this.call<Subscribed>("bus_subscribe");
    const { start, unsubscribe } = this.#register(subscription, { listener, onOverflow });
    start();
    return unsubscribe;
  }

  /** `resume` and `subscribe` in one step, so that no event is lost between them or comes twice. */
  attach(
    after: number | string | undefined,
    listener: (event: E) => void,
    onOverflow: (after: number) => void = overflowed,
  ): Attachment<E> {
    const { subscription, ...backlog } = this.call<Backlog<E> & Subscribed>("bus_attach", json({ after }));
    return { ...backlog, ...this.#register(subscription, { listener, onOverflow }) };
  }

  /** How many events are held. */
  get length(): number {
    return this.#info().length;
  }

  /** How many subscriptions there are. */
  get watchers(): number {
    return this.#info().watchers;
  }

  /** The number of the latest event. The first is 1. */
  get lastSeq(): number {
    return this.#info().lastSeq;
  }

  override close(): void {
    this.#subscribers.clear();
    super.close();
  }

  #info(): { length: number; lastSeq: number; watchers: number } {
    return this.call("bus_info");
  }

  #register(subscription: number, subscriber: Subscriber<E>): Omit<Attachment, keyof Backlog> {
    this.#subscribers.set(subscription, subscriber);
    return {
      start: () => {
        if (!this.#subscribers.has(subscription)) return;
        delivering(this.#receive, () => this.call("bus_start", undefined, undefined, subscription));
      },
      unsubscribe: () => this.#unsubscribe(subscription),
    };
  }

  #unsubscribe(subscription: number): void {
    this.#subscribers.delete(subscription);
    closeId(this.context, subscription);
  }

  readonly #receive: Receiver = (subscription, value) => {
    const delivery = value as Delivery;
    const subscriber = this.#subscribers.get(subscription);
    // A subscription that came with imported state has left its listener behind.
    if (!subscriber || delivery.t === undefined) this.#unsubscribe(subscription);
    try {
      if (delivery.t === undefined) subscriber?.onOverflow(delivery.after);
      else subscriber?.listener(delivery as E);
    } catch (error) {
      try {
        this.#onError(error);
      } catch (unhandled) {
        warn(unhandled);
      }
    }
  };
}
