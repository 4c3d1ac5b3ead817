// Finds the shared library and koffi. Neither is imported, because a bundler would try to bundle native code.
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type Koffi from "koffi";
import { NativeBackend } from "./native.js";

const FILES: Partial<Record<NodeJS.Platform, string>> = { darwin: "libsidelog.dylib", win32: "sidelog.dll" };

export function loadNative(): NativeBackend {
  const here = fileURLToPath(import.meta.url);
  const folder = join(dirname(here), `${process.platform}-${process.arch}`);
  const path = process.env.SIDELOG_LIBRARY || join(folder, FILES[process.platform] ?? "libsidelog.so");

  return new NativeBackend(createRequire(here)("koffi") as typeof Koffi, path);
}
