// runtime.ts for `sidelog/web`, with only what browsers and edge runtimes have.
import type { Backend } from "./backend.js";
import module from "./module.web.js";
import { WasmBackend } from "./wasm.js";

/** @internal */
export const library: Backend = new WasmBackend(
  module,
  "Import `sidelog` in Node for files, or read the file yourself and give its text to a Log's `append`",
);

/** Bytes that a call returns. */
export type Bytes = Uint8Array<ArrayBuffer>;

export function asBytes(bytes: Uint8Array): Bytes {
  return bytes as Bytes;
}

const encoder = new TextEncoder();

export function encode(text: string): Uint8Array {
  return encoder.encode(text);
}

export function environment(): Record<string, string | undefined> {
  return {};
}

/** The library refuses it, as it does every path. */
export function pathOf(path: string | URL): string {
  return typeof path === "string" ? path : path.href;
}

export function absolute(path: string): string {
  return path;
}

/** Reports an error that has no caller to be thrown to. */
export function warn(error: unknown): void {
  console.error(error);
}

export function later(ms: number, work: () => void): () => void {
  const timer = setTimeout(work, ms);
  return () => clearTimeout(timer);
}

export interface TaskLocal<Value> {
  getStore(): Value | undefined;
  run<T>(value: Value, work: () => T): T;
}

/** A browser has none. Next.js's edge runtime has it as a global. */
export function taskLocal<Value>(): TaskLocal<Value> | undefined {
  const { AsyncLocalStorage } = globalThis as { AsyncLocalStorage?: new () => TaskLocal<Value> };
  return AsyncLocalStorage && new AsyncLocalStorage();
}

export async function decompress(bytes: Uint8Array, encoding: string): Promise<Uint8Array> {
  const decoder = new DecompressionStream(encoding as CompressionFormat);
  return new Uint8Array(await new Response(new Blob([asBytes(bytes)]).stream().pipeThrough(decoder)).arrayBuffer());
}

export const watchFile: (path: string, changed: () => void) => () => void = () => () => {};
