// All that differs between Node and the web. In `sidelog/web`, runtime.web.ts takes this file's place.
import { AsyncLocalStorage } from "node:async_hooks";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import zlib from "node:zlib";
import type { Backend } from "./backend.js";
import { loadLibrary } from "./lookup.js";

export { watchFile } from "./watch-file.js";

/** @internal */
export const library: Backend = loadLibrary();

/** Bytes that a call returns. */
export type Bytes = Buffer;

export function asBytes({ buffer, byteOffset, length }: Uint8Array): Bytes {
  return Buffer.from(buffer, byteOffset, length);
}

export function encode(text: string): Uint8Array {
  return Buffer.from(text);
}

export function environment(): Record<string, string | undefined> {
  return process.env;
}

export function pathOf(path: string | URL): string {
  return typeof path === "string" ? path : fileURLToPath(path);
}

/** A path that a later `process.chdir` does not move. */
export function absolute(path: string): string {
  return resolve(path);
}

/** Reports an error that has no caller to be thrown to. */
export function warn(error: unknown): void {
  process.emitWarning(error instanceof Error ? error : inspect(error));
}

/** Calls `work` after `ms`, without keeping the process alive for it. Returns what cancels that. */
export function later(ms: number, work: () => void): () => void {
  const timer = setTimeout(work, ms).unref();
  return () => clearTimeout(timer);
}

/** A value that follows a task through its awaits and callbacks. */
export interface TaskLocal<Value> {
  getStore(): Value | undefined;
  run<T>(value: Value, work: () => T): T;
}

export function taskLocal<Value>(): TaskLocal<Value> | undefined {
  return new AsyncLocalStorage<Value>();
}

const DECODERS = new Map<string, ((bytes: Uint8Array) => Uint8Array) | undefined>([
  ["gzip", zlib.gunzipSync],
  ["x-gzip", zlib.gunzipSync],
  ["deflate", zlib.inflateSync],
  ["br", zlib.brotliDecompressSync],
  // From Node 22.15.
  ["zstd", (zlib as { zstdDecompressSync?: typeof zlib.gunzipSync }).zstdDecompressSync],
]);

/** Undoes one `content-encoding`. */
export function decompress(bytes: Uint8Array, encoding: string): Uint8Array | Promise<Uint8Array> {
  const decode = DECODERS.get(encoding);
  if (!decode) throw new TypeError(`this Node cannot read a body with the encoding ${JSON.stringify(encoding)}`);
  return decode(bytes);
}
