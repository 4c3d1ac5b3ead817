// Builds dist/ afresh: the code for Node and for the web, the libraries, the commands, and licences.
//
// SIDELOG_NATIVE names a folder with the library and the command of each platform. Without it, Cargo builds this one's
// library. The command takes minutes more, and a program that imports the package has no use for it, so it is added
// only with --with-command, as `npm pack` does. SIDELOG_COMMAND names a build of it to take.
// SIDELOG_WASM names the WebAssembly module. Without it, the package has none.
import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, readFileSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { finishWeb } from "./web.js";

const { SIDELOG_COMMAND, SIDELOG_NATIVE, SIDELOG_WASM } = process.env;
const root = new URL("../../../", import.meta.url);
const dist = new URL("../dist/", import.meta.url);

/** Runs an alias of .cargo/config.toml, and returns the file that it has built. */
function build(alias, file) {
  execFileSync("cargo", [alias], { cwd: root, stdio: "inherit" });
  return new URL(`target/${alias}/release/${file}`, root);
}

// Removed, not overwritten: writing into a library kills the processes that have it loaded.
rmSync(dist, { recursive: true, force: true });

const tsc = fileURLToPath(import.meta.resolve("typescript/bin/tsc"));
for (const project of ["tsconfig.json", "tsconfig.web.json"]) {
  execFileSync(process.execPath, [tsc, "--project", project], { cwd: new URL("..", dist), stdio: "inherit" });
}
finishWeb(dist, SIDELOG_WASM ? readFileSync(SIDELOG_WASM) : undefined);
// npm does this when it installs the package, but a project that links to this folder outlives each build.
chmodSync(new URL("command.js", dist), 0o755);

if (SIDELOG_NATIVE) {
  cpSync(SIDELOG_NATIVE, dist, { recursive: true });
} else {
  const { COMMAND_FILE, LIBRARY_FILE, libraryFolder } = await import("../dist/platform.js");
  cpSync(build("plugin", LIBRARY_FILE), new URL(`${libraryFolder()}/${LIBRARY_FILE}`, dist));
  if (process.argv.includes("--with-command")) {
    const packed = new URL(`commands/${libraryFolder()}/${COMMAND_FILE}`, dist);
    cpSync(SIDELOG_COMMAND || build("command", COMMAND_FILE), packed, { dereference: true });
  }
}
for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) cpSync(new URL(licence, root), new URL(licence, dist));
