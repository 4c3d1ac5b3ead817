// One call across the boundary: a value becomes bytes, and the result or the error becomes a value again.
import { constants } from "node:buffer";
import koffi from "koffi";
import { codeOf, type ErrorDetails, SidelogError } from "./error.js";
import { bufFree, type EntryPoint, type Pointer, pureFunction } from "./library.js";

/** Copies a result out of the library's memory. */
export type Reader<T> = (bytes: Pointer, length: number) => T;

export const readText: Reader<string> = (bytes, length) => {
  if (length <= constants.MAX_STRING_LENGTH) return koffi.decode.string(bytes, length);
  const message = `the result has ${length} bytes, more than a JavaScript string holds; ask for a part of it`;
  throw new SidelogError("TOO_LARGE", { message });
};
export const readJson: Reader<unknown> = (bytes, length) => JSON.parse(readText(bytes, length));
export const readBytes: Reader<Buffer> = (bytes, length) => Buffer.from(koffi.view(bytes, length).slice(0));

/** `value` as input. `JSON.stringify` escapes unpaired surrogates, so they survive the trip through UTF-8. */
export function json(value: unknown): Buffer {
  return Buffer.from(JSON.stringify(value) ?? "");
}

/** `count` zeroed 64-bit words that the library may write to. Reading them is far cheaper than decoding a struct. */
export function words(count: number): BigUint64Array {
  return new BigUint64Array(new ArrayBuffer(8 * count));
}

/** A `sidelog_buf`: its pointer, length and capacity. */
const newBuffer = (): BigUint64Array => words(3);

/** The most memory that the shared buffer keeps between calls. */
const KEPT_BYTES = 1 << 20;

/** Serves nested calls too: the library writes to a buffer only after the call's last delivery has returned. */
const shared = newBuffer();

function outcome<T>(status: number, out: BigUint64Array, read: Reader<T>): T {
  const ptr = out[0];
  const len = Number(out[1]);
  try {
    if (!ptr) throw new SidelogError("TOO_LARGE", { message: "there is no memory for the result" });
    if (status !== 0) throw new SidelogError(codeOf(status), readJson(ptr, len) as ErrorDetails);
    return read(ptr, len);
  } finally {
    if (Number(out[2]) > KEPT_BYTES) bufFree(out);
  }
}

export function invoke<T>(entry: EntryPoint, args: unknown[], read: Reader<T>): T {
  return outcome(entry(...args, shared), shared, read);
}

/** koffi throws once 256 calls are in flight, so no more than this many are handed to it. */
let freeSlots = 32;
const waiting = new Set<() => void>();

/** Like `invoke`, on one of Node's worker threads. */
export async function invokeOffThread<T>(entry: EntryPoint, args: unknown[], read: Reader<T>): Promise<T> {
  if (freeSlots-- <= 0) await new Promise<void>((resolve) => waiting.add(resolve));
  const out = newBuffer();
  try {
    const status = await new Promise<number>((resolve, reject) => {
      entry.async(...args, out, (error: Error | null, status) => (error ? reject(error) : resolve(status)));
    });
    return outcome(status, out, read);
  } finally {
    // Until here `args` must stay reachable: the other thread was reading the buffers in it.
    args.length = 0;
    bufFree(out);
    freeSlots++;
    const [next] = waiting;
    if (next && waiting.delete(next)) next();
  }
}

/** Calls a function of its input alone. */
export function pure<T>(name: string, input: object, read = readJson as Reader<T>): T {
  const bytes = json(input);
  return invoke(pureFunction(name), [bytes, bytes.length], read);
}
