// The back end on WebAssembly. It runs on any JavaScript engine, on the caller's thread.
import { type Backend, type Input, type Reader, readJson } from "./backend.js";
import { SidelogError } from "./error.js";
import { WasmInstance } from "./wasm-instance.js";

/** A context lives in the memory of one instance. */
interface WasmContext {
  instance: WasmInstance;
  address: number;
}

export class WasmBackend implements Backend<WasmContext> {
  readonly version: string;
  readonly #start: () => WasmInstance;
  #instance: WasmInstance;

  /** `toGetFiles` ends the message of a call that needs a file. */
  constructor(module: object | undefined, toGetFiles: string) {
    if (!module) {
      const message = "this sidelog package was packed without WebAssembly; pack it with SIDELOG_WASM set";
      throw new SidelogError("UNSUPPORTED", { message });
    }
    this.#start = () => new WasmInstance(module, toGetFiles);
    this.#instance = this.#start();
    this.version = this.#instance.version();
  }

  pure<T>(name: string, input: Input, read: Reader<T>): T {
    return this.#working().call(name, [], input, [], read);
  }

  open(name: string, { instance, address }: WasmContext, input: Input): number {
    instance.call(name, [address], input, [instance.opened], readJson);
    return instance.readOpened("handle");
  }

  method<T>(name: string, { instance, address }: WasmContext, id: number, input: Input, read: Reader<T>): T {
    return instance.call(name, [address, BigInt(id)], input, [], read);
  }

  openOffThread(name: string, cx: WasmContext, input: Input): Promise<number> {
    return new Promise((resolve) => resolve(this.open(name, cx, input)));
  }

  methodOffThread<T>(name: string, cx: WasmContext, id: number, input: Input, read: Reader<T>): Promise<T> {
    return new Promise((resolve) => resolve(this.method(name, cx, id, input, read)));
  }

  newContext(options: Input): WasmContext {
    const instance = this.#working();
    const [deliver, user] = [0, 0];
    instance.call("context_new", [], options, [deliver, user, instance.opened], readJson);
    return { instance, address: instance.readOpened("context") };
  }

  freeContext({ instance, address }: WasmContext): void {
    instance.freeContext(address);
  }

  exportContext<T>({ instance, address }: WasmContext, read: Reader<T>): T {
    return instance.call("context_export", [address], undefined, [], read);
  }

  importContext({ instance, address }: WasmContext, state: Uint8Array): void {
    instance.call("context_import", [address], state, [], readJson);
  }

  isLost({ instance }: WasmContext): boolean {
    return instance.stopped;
  }

  /** After a trap, new work goes to a new instance. */
  #working(): WasmInstance {
    if (this.#instance.stopped) this.#instance = this.#start();
    return this.#instance;
  }
}
