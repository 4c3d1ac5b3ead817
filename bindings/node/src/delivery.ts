// The one callback that every context is given. A bus delivers only during a call on that bus, so the callback needs
// no table of listeners, and a bus that is dropped with listeners attached can still be collected.
import { inspect } from "node:util";
import koffi from "koffi";
import { readJson } from "./call.js";
import type { Pointer } from "./library.js";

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

/** Reports an error that has no caller to be thrown to. */
export function warn(error: unknown): void {
  process.emitWarning(error instanceof Error ? error : inspect(error));
}

export const deliver = koffi.register(
  (_user: null, subscription: number, json: Pointer, length: number) => {
    try {
      receiver?.(subscription, readJson(json, length));
    } catch (error) {
      warn(error);
    }
  },
  // Anonymous, because koffi's type names are shared with every other user of it in the process.
  koffi.pointer(koffi.proto("void", ["void *", "uint64_t", "void *", "size_t"])),
);
