// A worker that ends runs no finalizer, and one that is terminated runs no JavaScript at all. So Node itself is asked
// to call `sidelog_v1_context_free`, which it does once the worker's calls on other threads have returned.
import type { default as Koffi, LibraryHandle } from "koffi";

/** Frees the contexts that are left when this worker ends. */
export class WorkerExit {
  readonly add: (cx: bigint) => void;
  readonly remove: (cx: bigint) => void;

  constructor(koffi: typeof Koffi, library: LibraryHandle) {
    const node = koffi.load(null);
    const freeContext: unknown = library.symbol("sidelog_v1_context_free");
    const hook = (name: string) => {
      const call = node.func(`int ${name}(void *env, void *hook, void *argument)`);
      return (cx: bigint) => void call(koffi.node.env, freeContext, cx);
    };
    this.add = hook("napi_add_env_cleanup_hook");
    this.remove = hook("napi_remove_env_cleanup_hook");
  }
}
