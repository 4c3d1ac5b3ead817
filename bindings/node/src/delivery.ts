// The one callback that every context is given. A bus delivers only during a call on that bus, so the callback needs
// no table of listeners, and a bus that is dropped with listeners attached can still be collected.
import { type Output, readJson } from "./backend.js";

/** Takes what the library delivers to a subscription. */
export type Receiver = (subscription: number, delivery: unknown) => void;

let receiver: Receiver | undefined;

/** Runs `call`, and hands what is delivered meanwhile to `receive`. */
export function delivering<T>(receive: Receiver, call: () => T): T {
  const outer = receiver;
  receiver = receive;
  try {
    return call();
  } finally {
    receiver = outer;
  }
}

export function deliver(subscription: number, output: Output): void {
  receiver?.(subscription, readJson(output));
}
