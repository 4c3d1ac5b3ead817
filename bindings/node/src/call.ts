// Values on their way across the boundary, and back.
import { type Reader, readJson } from "./backend.js";
import { asBytes, type Bytes, encode, library } from "./runtime.js";

export const readBytes: Reader<Bytes> = (output) => asBytes(output.bytes());

/** `value` as input. `JSON.stringify` escapes unpaired surrogates, so they survive the trip through UTF-8. */
export function json(value: unknown): string {
  return JSON.stringify(value) ?? "";
}

export function concat(...parts: Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}

/** A line of JSON, and then `bytes`. */
export function withLine(line: object, bytes: Uint8Array): Uint8Array {
  return concat(encode(`${json(line)}\n`), bytes);
}

/** Calls a function of its input alone. */
export function pure<T>(name: string, input: object, read = readJson as Reader<T>): T {
  return library.pure(name, json(input), read);
}
