// The snippets of the manual's page, each run as a user's program.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { model } from "./model.js";
import { root, scratch } from "./support.js";

const page = readFileSync(join(root, "docs/node.md"), "utf8");
const snippets = [...page.matchAll(/```js\n(.*?)```/gs)].map((match) => match[1]);

for (const [mark, printed] of [
  ["log.fork()", /Side conversation boundary[^]*What is left\?/],
  ["listThreads", /^Answer 1.Answer 2.$/],
  ["getHistory", /Why does the build fail\?/],
  ["importState", /^1\n$/],
]) {
  test(`the snippet with ${mark} prints its result`, async (t) => {
    const cwd = scratch(t);
    mkdirSync(join(cwd, "node_modules"));
    symlinkSync(join(root, "bindings/node"), join(cwd, "node_modules/sidelog"));
    symlinkSync(join(root, "examples"), join(cwd, "examples"));
    const program = ["--input-type=module", "--eval", snippets.find((snippet) => snippet.includes(mark))];
    const env = { ...process.env, MODEL_URL: (await model(t)).url, MODEL_KEY: "made-up" };
    assert.match((await promisify(execFile)(process.execPath, program, { cwd, env })).stdout, printed);
  });
}
