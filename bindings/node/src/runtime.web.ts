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
