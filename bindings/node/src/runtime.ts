// All that differs between Node and the web. In `sidelog/web`, runtime.web.ts takes this file's place.
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import type { Backend } from "./backend.js";
import { loadLibrary } from "./lookup.js";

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
