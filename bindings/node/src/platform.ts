// Where in the package the shared library and the command for this process are.
import { readFileSync } from "node:fs";

const FILES: Partial<Record<NodeJS.Platform, string>> = { darwin: "libsidelog.dylib", win32: "sidelog.dll" };

/** Asks this process, because a system may have both C libraries installed. */
function runsOnMusl(): boolean {
  if (process.platform !== "linux") return false;
  try {
    return readFileSync("/proc/self/maps", "latin1").includes("/ld-musl-");
  } catch {
    // Without /proc. A report takes far longer.
    const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
    return !header.glibcVersionRuntime;
  }
}

export function libraryFolder(): string {
  return `${process.platform}-${process.arch}${runsOnMusl() ? "-musl" : ""}`;
}

export const LIBRARY_FILE = FILES[process.platform] ?? "libsidelog.so";

export const COMMAND_FILE = process.platform === "win32" ? "sidelog.exe" : "sidelog";
