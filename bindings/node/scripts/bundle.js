// Starts dist/ afresh with what the tarball carries besides code: the library that `cargo plugin` builds, and licences.
import { execFileSync } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import koffi from "koffi";

const root = new URL("../../../", import.meta.url);
const dist = new URL("../dist/", import.meta.url);
const library = `libsidelog${koffi.extension}`;

execFileSync("cargo", ["plugin"], { cwd: root, stdio: "inherit" });
// Removed, not overwritten: writing into a library kills the processes that have it loaded.
rmSync(dist, { recursive: true, force: true });
cpSync(
  new URL(`target/plugin/release/${library}`, root),
  new URL(`${process.platform}-${process.arch}/${library}`, dist),
);
for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) cpSync(new URL(licence, root), new URL(licence, dist));
