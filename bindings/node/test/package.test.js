import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as sidelog from "sidelog";
import { root, scratch } from "./support.js";

const read = (...path) => readFileSync(join(root, ...path), "utf8");

test("every function of the header is used", () => {
  const source = readdirSync(join(root, "bindings/node/src"))
    .map((file) => read("bindings/node/src", file))
    .join();
  const declared = read("include/sidelog.h").matchAll(/^\w.*\bsidelog_(?:v1_)?(\w+)\(/gm);
  const unused = [...declared]
    .map(([, name]) => name)
    .filter((name) => !new RegExp(`\\("${name}"|_${name}\\(`).test(source));
  // The only extension is for the Rust loader.
  assert.deepEqual(unused, ["get_extension"]);
});

test("the package and the library have one version", () => {
  assert.equal(sidelog.version, JSON.parse(read("bindings/node/package.json")).version);
});

test("the types name what the library has", () => {
  const source = read("bindings/node/src/provider.ts") + read("bindings/node/src/log.ts");
  const names = (declaration, name) => [...source.match(declaration)[1].matchAll(name)].map((found) => found[1]).sort();
  const { providers, formats, views } = sidelog.capabilities();
  assert.deepEqual(names(/type Provider =([^;]+)/, /"(.+?)"/g), providers.sort());
  assert.deepEqual(names(/type LogFormat =([^;]+)/, /"(.+?)"/g), formats.sort());
  assert.deepEqual(names(/interface ViewItems \{(.+?)^\}/ms, /^ {2}"?([\w-]+)"?:/gm), views.sort());
});

test("an error carries its reason", () => {
  assert.throws(() => new sidelog.Log({ format: "diary" }), { code: "UNSUPPORTED", reason: "unknown-format" });
});

test("the constants come from the library", () => {
  assert.equal(sidelog.sideLabel("New thread"), sidelog.SIDE_NEW_THREAD_TITLE);
  assert.equal(sidelog.sideLabel(""), sidelog.SIDE_LABEL_PREFIX);
  assert.equal(sidelog.sideLabel("x".repeat(99)).length, sidelog.LABEL_MAX_CHARS);
  assert.deepEqual([sidelog.SIDE_INJECTION_PLUGIN, sidelog.MAX_BUFFERED], ["dsh-better-sidebar", 5000]);
});

for (const [what, source, reason] of [
  ["is missing", undefined, /No such file/],
  ["is not sidelog", "int other;", /sidelog_get_api/],
  ["has another major version", "void *sidelog_get_api(unsigned major) { return 0; }", /lacks version 1\.\d+ of/],
  ["is older", "int head[] = {576, 0, 1}; void *sidelog_get_api(unsigned major) { return head; }", /lacks version 1\./],
  ["lacks a function", "int head[] = {0, 99, 1}; void *sidelog_get_api(unsigned major) { return head; }", /sidelog_v1_/],
]) {
  test(`a library that ${what} gets a message that says what to do`, (t) => {
    const path = join(scratch(t), "libsidelog.so");
    if (source) execFileSync("cc", ["-shared", "-fPIC", "-xc", "-", "-o", path], { input: source });
    const script = `import("sidelog").catch((error) => console.log(error.message))`;
    const run = spawnSync(process.execPath, ["-e", script], { env: { ...process.env, SIDELOG_LIBRARY: path } });
    for (const part of [reason, /cargo plugin/, /SIDELOG_LIBRARY/]) assert.match(run.stdout.toString(), part);
  });
}
