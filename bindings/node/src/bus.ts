// `EventBus`: numbered events with a backlog, for clients that reconnect. The library queues each subscription's events
// and calls no JavaScript, so the bus takes them after each `emit` and runs the listeners itself.

import { json } from "./call.js";
import { type Delivery, EventReader, take } from "./delivery.js";
import { closeId, Handle, type HandleOptions } from "./handle.js";
import { warn } from "./runtime.js";
import type { Backlog, BusEvent, Emitted, WebEvent } from "./web-event.js";

export interface EventBusOptions extends HandleOptions {
  /** How many events to hold. The default is `MAX_BUFFERED`. */
  capacity?: number;
  /** The number to go on from, for a replica or a restarted host. */
  lastSeq?: number;
  /**
   * Names this run of the bus in its SSE ids, so that an id from an earlier run is seen to be stale. A bus makes up its
   * own unless it has `lastSeq`.
   */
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

/** A client's backlog. Read all that follows with `for await`; leaving the loop unsubscribes. */
export interface IterableAttachment<E extends BusEvent = WebEvent> extends Backlog<E>, AsyncIterable<E> {
  unsubscribe: () => void;
}

interface Subscriber<E> {
  listener: (event: E) => void;
  onOverflow: (after: number) => void;
}

interface Subscribed {
  subscription: number;
}

function overflowed(after: number): never {
  throw new Error(`a listener fell too far behind and was unsubscribed after event ${after}`);
}

/**
 * Numbers a session's events, holds the latest for clients that reconnect, and hands each to its listeners.
 * A host with events of its own names their type as `E`.
 */
export class EventBus<E extends BusEvent = WebEvent> extends Handle implements AsyncIterable<E> {
  readonly #subscribers = new Map<number, Subscriber<E>>();
  readonly #readers = new Set<EventReader<E>>();
  readonly #onError: (error: unknown) => void;
  /** Whether it may have subscriptions from imported state. */
  readonly #isImported: boolean;
  #isClosed = false;
  #isDelivering = false;
  /** Whether the library may hold deliveries that `#deliver` has yet to take. */
  #isDue = false;

  constructor({ onError = warn, ...options }: EventBusOptions = {}) {
    super("bus_open", options);
    this.#onError = onError;
    this.#isImported = options.id !== undefined;
  }

  /** Stamps the event, stores it, calls the listeners, and returns it stamped. */
  emit(event: Emitted<E>): E {
    const stamped = this.call<E>("bus_emit", json(event));
    for (const reader of this.#readers) reader.wake();
    if (this.#subscribers.size > 0 || this.#isImported) this.#deliver();
    return stamped;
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

  /**
   * Subscribes to every later event. The loop ends after the last event of a bus that is closed, and throws if too many
   * events wait for it.
   */
  [Symbol.asyncIterator](): AsyncIterableIterator<E> {
    return new EventReader(this, this.call<Subscribed>("bus_subscribe").subscription, overflowed, this.#readers);
  }

  /** `resume` and `subscribe` in one step, so that no event is lost between them or comes twice. */
  attach(
    after: number | string | undefined,
    listener: (event: E) => void,
    onOverflow?: (after: number) => void,
  ): Attachment<E>;
  /** The same, for `for await`. With `onOverflow`, a loop that falls too far behind ends instead of throwing. */
  attach(after?: number | string, listener?: undefined, onOverflow?: (after: number) => void): IterableAttachment<E>;
  attach(
    after?: number | string,
    listener?: (event: E) => void,
    onOverflow: (after: number) => void = overflowed,
  ): Attachment<E> | IterableAttachment<E> {
    const { subscription, ...backlog } = this.call<Backlog<E> & Subscribed>("bus_attach", json({ after }));
    if (listener) return { ...backlog, ...this.#register(subscription, { listener, onOverflow }) };
    const reader = new EventReader(this, subscription, onOverflow, this.#readers);
    return { ...backlog, unsubscribe: () => reader.close(), [Symbol.asyncIterator]: () => reader };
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
    for (const reader of this.#readers) reader.finish();
    this.#isClosed = true;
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
        this.call("bus_start", undefined, undefined, subscription);
        this.#deliver();
      },
      unsubscribe: () => this.#unsubscribe(subscription),
    };
  }

  #unsubscribe(subscription: number): void {
    this.#subscribers.delete(subscription);
    closeId(this.context, subscription);
  }

  /**
   * Takes the queued events and calls the listeners. If a listener emits, the nested call only sets `#isDue`, so that
   * events stay in order.
   */
  #deliver(): void {
    this.#isDue = true;
    if (this.#isDelivering) return;
    this.#isDelivering = true;
    try {
      this.context.use((cx) => {
        while (this.#isDue && !this.#isClosed) {
          const { deliveries, more } = take<E>(cx, this.id);
          this.#isDue = more;
          for (const delivery of deliveries) this.#receive(delivery);
        }
      });
    } finally {
      this.#isDelivering = false;
    }
  }

  #receive(delivery: Delivery<E>): void {
    const subscriber = this.#subscribers.get(delivery.subscription);
    // A subscription that came with imported state has left its listener behind.
    if (!subscriber || "after" in delivery) this.#unsubscribe(delivery.subscription);
    try {
      if ("after" in delivery) subscriber?.onOverflow(delivery.after);
      else subscriber?.listener(delivery.event);
    } catch (error) {
      try {
        this.#onError(error);
      } catch (unhandled) {
        warn(unhandled);
      }
    }
  }
}
