// Builds dist/ afresh: the code for Node and for the web, the libraries, and licences.
//
// SIDELOG_NATIVE names a folder with a native library for each platform. Without it, `cargo plugin` builds this one's.
// SIDELOG_WASM names the WebAssembly module. Without it, the package has none.
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { finishWeb } from "./web.js";

const { SIDELOG_NATIVE, SIDELOG_WASM } = process.env;
const root = new URL("../../../", import.meta.url);
const dist = new URL("../dist/", import.meta.url);

// Removed, not overwritten: writing into a library kills the processes that have it loaded.
rmSync(dist, { recursive: true, force: true });

const tsc = fileURLToPath(import.meta.resolve("typescript/bin/tsc"));
for (const project of ["tsconfig.json", "tsconfig.web.json"]) {
  execFileSync(process.execPath, [tsc, "--project", project], { cwd: new URL("..", dist), stdio: "inherit" });
}
finishWeb(dist, SIDELOG_WASM ? readFileSync(SIDELOG_WASM) : undefined);

if (SIDELOG_NATIVE) {
  cpSync(SIDELOG_NATIVE, dist, { recursive: true });
} else {
  const { LIBRARY_FILE, libraryFolder } = await import("../dist/platform.js");
  execFileSync("cargo", ["plugin"], { cwd: root, stdio: "inherit" });
  cpSync(new URL(`target/plugin/release/${LIBRARY_FILE}`, root), new URL(`${libraryFolder()}/${LIBRARY_FILE}`, dist));
}
for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) cpSync(new URL(licence, root), new URL(licence, dist));
