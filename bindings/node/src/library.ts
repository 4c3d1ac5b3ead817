// Finds and loads the shared library, and declares its C functions to koffi.
import { fileURLToPath } from "node:url";
import koffi, { type KoffiFunc } from "koffi";
import { SidelogError } from "./error.js";

const MAJOR = 1;

/** An address in the library's memory. */
export type Pointer = bigint;

/** A function that leaves its result in the `sidelog_buf` given as its last argument, and returns a status. */
export type EntryPoint = KoffiFunc<(...args: unknown[]) => number>;

const bundled = new URL(`${process.platform}-${process.arch}/libsidelog${koffi.extension}`, import.meta.url);
const path = process.env.SIDELOG_LIBRARY || fileURLToPath(bundled);

/** Turns a failure of `step` into an error that says how to get a library that works. */
function loading<T>(step: () => T): T {
  try {
    return step();
  } catch (error) {
    const message =
      `cannot use the sidelog library at ${path}: ${(error as Error).message}. Build it with \`cargo plugin\` in a ` +
      `checkout of this package's release, and set SIDELOG_LIBRARY to the file in target/plugin/release`;
    throw new SidelogError("UNSUPPORTED", { message, path });
  }
}

const library = loading(() => {
  const loaded = koffi.load(path);
  if (!loaded.func("void *sidelog_get_api(uint32_t)")(MAJOR)) throw new Error(`it lacks version ${MAJOR} of the ABI`);
  return loaded;
});

/** The functions of one shape by name, each looked up at its first use so that an older library serves what it has. */
function entryPoints(parameters: string): (name: string) => EntryPoint {
  const found: Record<string, EntryPoint> = {};
  return (name) => (found[name] ??= loading(() => library.func(`int32_t sidelog_v1_${name}(${parameters}, void *)`)));
}

export const pureFunction = entryPoints("void *input, size_t len");
export const opener = entryPoints("void *cx, void *input, size_t len, void *handle");
export const method = entryPoints("void *cx, uint64_t handle, void *input, size_t len");

export const contextNew = entryPoints("void *options, size_t len, void *deliver, void *user, void *cx")("context_new");
export const contextExport = entryPoints("void *cx")("context_export");
export const contextImport = entryPoints("void *cx, void *state, size_t len")("context_import");
export const contextFree: (cx: Pointer) => void = library.func("void sidelog_v1_context_free(void *)");
export const bufFree: (buf: BigUint64Array) => void = library.func("void sidelog_v1_buf_free(void *)");

/** The release of the library in use, such as "1.0.0". */
export const version = library.func("const char *sidelog_version()")() as string;
