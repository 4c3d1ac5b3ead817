// What the package asks of the library, which is either native code or WebAssembly.
import { codeOf, type ErrorDetails, SidelogError } from "./error.js";

/** Text crosses as UTF-8. */
export type Input = string | Uint8Array;

/** What a call has left in the library's memory. Each method makes a copy. */
export interface Output {
  text(): string;
  bytes(): Uint8Array;
}

/** Makes a value of an output, which is gone when this returns. */
export type Reader<T> = (output: Output) => T;

/** The C functions by their shape. `Pointer` stands for a context, and means something only to its back end. */
export interface Backend<Pointer = unknown> {
  readonly version: string;

  pure<T>(name: string, input: Input, read: Reader<T>): T;
  /** Returns the id of the new handle. */
  open(name: string, cx: Pointer, input: Input): number;
  method<T>(name: string, cx: Pointer, id: number, input: Input, read: Reader<T>): T;

  /** For calls that wait for files. */
  openOffThread(name: string, cx: Pointer, input: Input): Promise<number>;
  methodOffThread<T>(name: string, cx: Pointer, id: number, input: Input, read: Reader<T>): Promise<T>;

  newContext(options: Input): Pointer;
  freeContext(cx: Pointer): void;
  exportContext<T>(cx: Pointer, read: Reader<T>): T;
  importContext(cx: Pointer, state: Uint8Array): void;
  /** Whether a trap has taken the context with it. Native code has none. */
  isLost?(cx: Pointer): boolean;
}

export const readJson: Reader<unknown> = (output) => JSON.parse(output.text());

/** The error of a call that returned `status`. */
export function failure(status: number, output: Output): SidelogError {
  return new SidelogError(codeOf(status), readJson(output) as ErrorDetails);
}

export function noMemory(what: "input" | "result"): SidelogError {
  return new SidelogError("TOO_LARGE", { message: `there is no memory for the ${what}` });
}

export function tooLongForString(length: number): SidelogError {
  const message = `the result has ${length} bytes, more than a JavaScript string holds; ask for a part of it`;
  return new SidelogError("TOO_LARGE", { message });
}
