// The back end on the shared library, through koffi.
import { constants } from "node:buffer";
import { isMainThread } from "node:worker_threads";
import type { default as Koffi, KoffiFunc, LibraryHandle } from "koffi";
import {
  type Backend,
  failure,
  type Input,
  noMemory,
  type Output,
  type Reader,
  readJson,
  tooLongForString,
} from "./backend.js";
import { SidelogError } from "./error.js";
import { WorkerExit } from "./worker-exit.js";

const [MAJOR, MINOR] = [1, 1];
/** The most memory that the shared buffer keeps between calls. */
const KEPT_BYTES = 1 << 20;
/** koffi throws once 256 calls are in flight, so no more than this many are handed to it. */
const CALLS_IN_FLIGHT = 32;

/** A function that leaves its result in the `sidelog_buf` given as its last argument, and returns a status. */
type EntryPoint = KoffiFunc<(...args: unknown[]) => number>;

const PURE = "void *input, size_t len";
const OPEN = "void *cx, void *input, size_t len, void *handle";
const METHOD = "void *cx, uint64_t handle, void *input, size_t len";

/** An error that says how to get a library that works. */
export function unusable(path: string, cause: unknown): SidelogError {
  const message =
    `cannot use the sidelog library at ${path}: ${(cause as Error).message}. Build it with \`cargo plugin\` in a ` +
    `checkout of this package's release, and set SIDELOG_LIBRARY to the file in target/plugin/release`;
  return new SidelogError("UNSUPPORTED", { message, path });
}

/** `count` zeroed 64-bit words that the library may write to. Reading them is far cheaper than decoding a struct. */
function words(count: number): BigUint64Array {
  return new BigUint64Array(new ArrayBuffer(8 * count));
}

/** A `sidelog_buf`: its pointer, length and capacity. */
const newBuffer = (): BigUint64Array => words(3);

function pointerAndLength(input: Input): [Uint8Array, number] {
  const bytes = typeof input === "string" ? Buffer.from(input) : input;
  return [bytes, bytes.length];
}

class NativeOutput implements Output {
  constructor(
    private readonly koffi: typeof Koffi,
    private readonly address: bigint,
    private readonly length: number,
  ) {}

  text(): string {
    if (this.length > constants.MAX_STRING_LENGTH) throw tooLongForString(this.length);
    return this.koffi.decode.string(this.address, this.length);
  }

  bytes(): Uint8Array {
    return new Uint8Array(this.koffi.view(this.address, this.length).slice(0));
  }
}

export class NativeBackend implements Backend<bigint> {
  readonly version: string;
  readonly #koffi: typeof Koffi;
  readonly #path: string;
  readonly #library: LibraryHandle;
  readonly #freeContext: (cx: bigint) => void;
  readonly #freeBuffer: (buffer: BigUint64Array) => void;
  readonly #entryPoints = new Map<string, EntryPoint>();
  /** Serves every call on this thread. */
  readonly #shared = newBuffer();
  readonly #waiting = new Set<() => void>();
  #freeSlots = CALLS_IN_FLIGHT;
  readonly #workerExit?: WorkerExit;

  constructor(koffi: typeof Koffi, path: string) {
    this.#koffi = koffi;
    this.#path = path;
    try {
      const library = (this.#library = koffi.load(path));
      const table: unknown = library.func("void *sidelog_get_api(uint32_t)")(MAJOR);
      // A table starts with its size, and then its minor version.
      if (!table || (koffi.decode(table, 4, "uint32_t") as number) < MINOR) {
        throw new Error(`it lacks version ${MAJOR}.${MINOR} of the ABI`);
      }
      this.#freeContext = library.func("void sidelog_v1_context_free(void *)");
      this.#freeBuffer = library.func("void sidelog_v1_buf_free(void *)");
      this.version = library.func("const char *sidelog_version()")() as string;
    } catch (error) {
      throw unusable(path, error);
    }
    if (!isMainThread) this.#workerExit = new WorkerExit(koffi, this.#library);
  }

  pure<T>(name: string, input: Input, read: Reader<T>): T {
    return this.#call(this.#find(name, PURE), pointerAndLength(input), read);
  }

  open(name: string, cx: bigint, input: Input): number {
    const id = words(1);
    this.#call(this.#find(name, OPEN), [cx, ...pointerAndLength(input), id], readJson);
    return Number(id[0]);
  }

  method<T>(name: string, cx: bigint, id: number, input: Input, read: Reader<T>): T {
    return this.#call(this.#find(name, METHOD), [cx, id, ...pointerAndLength(input)], read);
  }

  async openOffThread(name: string, cx: bigint, input: Input): Promise<number> {
    const id = words(1);
    await this.#callOffThread(this.#find(name, OPEN), [cx, ...pointerAndLength(input), id], readJson);
    return Number(id[0]);
  }

  async methodOffThread<T>(name: string, cx: bigint, id: number, input: Input, read: Reader<T>): Promise<T> {
    return this.#callOffThread(this.#find(name, METHOD), [cx, id, ...pointerAndLength(input)], read);
  }

  newContext(options: Input): bigint {
    const cx = words(1);
    const entry = this.#find("context_new", "void *options, size_t len, void *deliver, void *user, void *cx");
    this.#call(entry, [...pointerAndLength(options), null, null, cx], readJson);
    const made = cx[0] as bigint;
    this.#workerExit?.add(made);
    return made;
  }

  freeContext(cx: bigint): void {
    this.#workerExit?.remove(cx);
    this.#freeContext(cx);
  }

  exportContext<T>(cx: bigint, read: Reader<T>): T {
    return this.#call(this.#find("context_export", "void *cx"), [cx], read);
  }

  importContext(cx: bigint, state: Uint8Array): void {
    this.#call(this.#find("context_import", "void *cx, void *state, size_t len"), [cx, state, state.length], readJson);
  }

  /** Each function is looked up at its first use, which keeps the import short. */
  #find(name: string, parameters: string): EntryPoint {
    let entry = this.#entryPoints.get(name);
    if (entry) return entry;
    try {
      entry = this.#library.func(`int32_t sidelog_v1_${name}(${parameters}, void *)`) as EntryPoint;
    } catch (error) {
      throw unusable(this.#path, error);
    }
    this.#entryPoints.set(name, entry);
    return entry;
  }

  #call<T>(entry: EntryPoint, args: unknown[], read: Reader<T>): T {
    return this.#outcome(entry(...args, this.#shared), this.#shared, read);
  }

  /** Like `#call`, on one of Node's worker threads. */
  async #callOffThread<T>(entry: EntryPoint, args: unknown[], read: Reader<T>): Promise<T> {
    if (this.#freeSlots-- <= 0) await new Promise<void>((resolve) => this.#waiting.add(resolve));
    const out = newBuffer();
    try {
      const status = await new Promise<number>((resolve, reject) => {
        entry.async(...args, out, (error: Error | null, status) => (error ? reject(error) : resolve(status)));
      });
      return this.#outcome(status, out, read);
    } finally {
      // Until here `args` must stay reachable: the other thread was reading the buffers in it.
      args.length = 0;
      this.#freeBuffer(out);
      this.#freeSlots++;
      const [next] = this.#waiting;
      if (next && this.#waiting.delete(next)) next();
    }
  }

  /** Reads the result in `out`, or throws the error in it. */
  #outcome<T>(status: number, out: BigUint64Array, read: Reader<T>): T {
    const address = out[0];
    try {
      if (!address) throw noMemory("result");
      const output = new NativeOutput(this.#koffi, address, Number(out[1]));
      if (status !== 0) throw failure(status, output);
      return read(output);
    } finally {
      if (Number(out[2]) > KEPT_BYTES) this.#freeBuffer(out);
    }
  }
}
