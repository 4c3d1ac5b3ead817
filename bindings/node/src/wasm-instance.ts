// One instance of the WebAssembly module: its memory, and its end.
//
// WebAssembly cannot unwind, so a panic is a trap, which leaves locks held and changes half made. An instance that has
// trapped is therefore never entered again.
import { failure, type Input, noMemory, type Output, type Reader, tooLongForString } from "./backend.js";
import { SidelogError } from "./error.js";

/** The most memory that the buffers for input and output each keep between calls. */
const KEPT_BYTES = 1 << 20;
/** Text that could take more room than this as UTF-8 is measured before it is copied in. */
const UNMEASURED_BYTES = 1 << 26;
/** The size of a `sidelog_buf`, whose three 32-bit words are its pointer, length and capacity. */
const BUF_BYTES = 12;

type Argument = number | bigint;

/** The C functions, and those of `src/ffi/wasm.rs`. An address comes back as a signed number. */
interface Exports {
  memory: { buffer: ArrayBuffer };
  sidelog_version: () => number;
  sidelog_wasm_start: () => number;
  sidelog_wasm_reserve: (buf: number, length: number) => number;
  sidelog_v1_buf_free: (buf: number) => void;
  sidelog_v1_context_free: (cx: number) => void;
}

type EntryPoint = (...args: Argument[]) => number;

// Node's types lack this, and the DOM's are not for a package that runs in Node too.
declare const WebAssembly: {
  Instance: new (module: object, imports: object) => { exports: Exports & Record<string, EntryPoint | undefined> };
};

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

class WasmOutput implements Output {
  constructor(private readonly view: Uint8Array) {}

  text(): string {
    let text = "";
    try {
      text = decoder.decode(this.view);
    } catch {
      // Past the longest string, some engines throw and others return nothing.
    }
    if (!text && this.view.length > 0) throw tooLongForString(this.view.length);
    return text;
  }

  bytes(): Uint8Array {
    return this.view.slice();
  }
}

export class WasmInstance {
  /** Where a call is to write the handle or the context that it opens. */
  readonly opened: number;
  readonly #input: number;
  readonly #output: number;
  readonly #toGetFiles: string;
  readonly #entryPoints = new Map<string, EntryPoint>();
  /** Dropped at a trap, and the memory with it. */
  #exports?: InstanceType<typeof WebAssembly.Instance>["exports"];
  #words = new Uint32Array();
  #whyStopped?: string;

  constructor(module: object, toGetFiles: string) {
    const sidelog = {
      now: () => Date.now(),
      random: () => crypto.getRandomValues(new Uint32Array(1))[0],
      panicked: (text: number, length: number) => {
        this.#whyStopped = `a bug in sidelog: ${decoder.decode(this.#bytes(text >>> 0, length))}`;
      },
    };
    this.#exports = new WebAssembly.Instance(module, { sidelog }).exports;
    this.#toGetFiles = toGetFiles;
    this.opened = this.#exports.sidelog_wasm_start();
    this.#input = this.opened + 8;
    this.#output = this.#input + BUF_BYTES;
  }

  get stopped(): boolean {
    return !this.#exports;
  }

  version(): string {
    const rest = this.#bytes(this.#running().sidelog_version());
    return decoder.decode(rest.subarray(0, rest.indexOf(0)));
  }

  /** Calls `sidelog_v1_name(...before, input, length, ...after, out)`. */
  call<T>(name: string, before: Argument[], input: Input | undefined, after: Argument[], read: Reader<T>): T {
    const entry = this.#find(name);
    try {
      const written = input === undefined ? [] : this.#write(input);
      const status = this.#enter(entry, ...before, ...written, ...after, this.#output);
      const address = this.#word(this.#output);
      if (!address) throw noMemory("result");
      const output = new WasmOutput(this.#bytes(address, this.#word(this.#output + 4)));
      if (status === 0) return read(output);
      const error = failure(status, output);
      if (error.reason !== "no-files") throw error;
      throw new SidelogError(error.code, { ...error, message: `${error.message}. ${this.#toGetFiles}` });
    } finally {
      this.#trim(this.#input);
      this.#trim(this.#output);
    }
  }

  readOpened(what: "handle" | "context"): number {
    const high = what === "handle" ? this.#word(this.opened + 4) : 0;
    return this.#word(this.opened) + high * 2 ** 32;
  }

  freeContext(address: number): void {
    if (this.#exports) this.#enter(this.#exports.sidelog_v1_context_free, address);
  }

  #running() {
    if (!this.#exports) throw this.#lost();
    return this.#exports;
  }

  #lost(): SidelogError {
    const message =
      `sidelog's WebAssembly stopped (${this.#whyStopped}). The contexts and handles made before then are lost; ` +
      `new ones work`;
    return new SidelogError("INTERNAL", { message });
  }

  #find(name: string): EntryPoint {
    const exports = this.#running();
    let entry = this.#entryPoints.get(name);
    if (entry) return entry;
    entry = exports[`sidelog_v1_${name}`];
    if (!entry) throw new SidelogError("UNSUPPORTED", { message: `the WebAssembly module lacks sidelog_v1_${name}` });
    this.#entryPoints.set(name, entry);
    return entry;
  }

  /** Whatever is thrown here has cut the library's code short, an overflow of the engine's stack included. */
  #enter<Args extends Argument[], T>(entry: (...args: Args) => T, ...args: Args): T {
    try {
      return entry(...args);
    } catch (trap) {
      this.#exports = undefined;
      this.#whyStopped ??= `${String(trap)}, most likely for lack of memory or stack`;
      this.#words = new Uint32Array();
      this.#entryPoints.clear();
      throw this.#lost();
    }
  }

  /** Copies `input` in, and gives its address and length. */
  #write(input: Input): [number, number] {
    if (typeof input === "string" && 3 * input.length > UNMEASURED_BYTES) input = encoder.encode(input);
    const room = typeof input === "string" ? 3 * input.length : input.length;
    if (room >= this.#word(this.#input + 8)) {
      const reserved = room < 2 ** 31 && this.#enter(this.#running().sidelog_wasm_reserve, this.#input, room);
      if (!reserved) throw noMemory("input");
    }
    const address = this.#word(this.#input);
    const bytes = this.#bytes(address, room);
    if (typeof input === "string") return [address, encoder.encodeInto(input, bytes).written];
    bytes.set(input);
    return [address, room];
  }

  /** Frees the buffer at `buf` if it has grown past `KEPT_BYTES`. */
  #trim(buf: number): void {
    if (this.#exports && this.#word(buf + 8) > KEPT_BYTES) this.#enter(this.#exports.sidelog_v1_buf_free, buf);
  }

  #word(address: number): number {
    // When the memory grows, every view of it becomes empty.
    if (this.#words.length === 0) this.#words = new Uint32Array(this.#running().memory.buffer);
    return this.#words[address >>> 2] as number;
  }

  #bytes(address: number, length?: number): Uint8Array {
    return new Uint8Array(this.#running().memory.buffer, address, length);
  }
}
