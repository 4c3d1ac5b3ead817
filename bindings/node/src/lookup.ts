// Picks the back end in Node: the shared library if it and koffi are there, and else WebAssembly.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type Koffi from "koffi";
import type { Backend } from "./backend.js";
import { SidelogError } from "./error.js";
import compileWasm from "./lazy-module.cjs";
import { NativeBackend, unusable } from "./native.js";
import { LIBRARY_FILE, libraryFolder } from "./platform.js";
import { WasmBackend } from "./wasm.js";

/** This file, or the bundle that it has become part of. A CommonJS bundle has no `import.meta`. */
const here = import.meta.url ? fileURLToPath(import.meta.url) : resolve(process.argv[1] ?? "index.js");

/** koffi is not imported, because a bundler would then try to bundle its native code. */
function loadKoffi(): typeof Koffi | undefined {
  try {
    return createRequire(here)("koffi") as typeof Koffi;
  } catch (error) {
    // Its native code is a package of its own, which may be the part that is missing.
    if (/^Cannot find (module 'koffi'|the native Koffi module)/.test((error as Error).message)) return undefined;
    throw error;
  }
}

/** The WebAssembly back end. `absent` is why the native one cannot be used, for error messages. */
function fallBack(absent: string): Backend {
  const remedy =
    "install sidelog with its optional dependency koffi, and keep it out of any bundle (`--external:sidelog` for " +
    "esbuild, `serverExternalPackages` for Next.js), or set SIDELOG_LIBRARY to a build of the native library";
  const module = compileWasm();
  if (module) return new WasmBackend(module, `It is in use because ${absent}. For files, ${remedy}`);
  throw new SidelogError("UNSUPPORTED", { message: `${absent}, and this package has no WebAssembly: ${remedy}` });
}

export function loadLibrary(): Backend {
  const named = process.env.SIDELOG_LIBRARY;
  const path = named || join(dirname(here), libraryFolder(), LIBRARY_FILE);
  if (!named && !existsSync(path)) return fallBack(`there is no native library at ${path}`);
  const koffi = loadKoffi();
  if (koffi) return new NativeBackend(koffi, path);
  if (named) throw unusable(path, new Error("the package koffi, which loads it, is not installed"));
  return fallBack("the package koffi, which loads the native library, is not installed");
}
