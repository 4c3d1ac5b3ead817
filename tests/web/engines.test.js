// `sidelog/web` against the golden cases and the native library, in Node and in Chromium.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import * as native from "sidelog";
import * as web from "sidelog/web";
import { operationsOf } from "../../bindings/node/test/golden.js";
import * as scenes from "./scenes.js";
import { corpus, listen, newPage, root, sample, vectors } from "./support.js";

const NEED_FILES = ["history", "historyRead"];
const golden = ["side", "display", "replay", "history"].flatMap(vectors).filter(({ op }) => !NEED_FILES.includes(op));
const sampleText = readFileSync(sample, "utf8");

/** Each engine gives a function that runs an operation or a scene there. */
const engines = {
  Node() {
    const operations = operationsOf(web);
    return (name, ...args) => (name in operations ? operations[name](...args) : scenes[name](web, ...args));
  },

  /** The package's files as they are, with no bundler. */
  async Chromium(t) {
    const url = await listen(t, async ({ url }, response) => {
      if (!url.endsWith(".js")) return void response.end("<!doctype html>");
      response.setHeader("content-type", "text/javascript").end(await readFile(join(root, url)));
    });
    const page = await newPage(t);
    await page.goto(url);
    const call = await page.evaluateHandle(async () => {
      const web = await import("/bindings/node/dist/web/index.js");
      const operations = (await import("/bindings/node/test/golden.js")).operationsOf(web);
      const scenes = await import("/tests/web/scenes.js");
      return (name, ...args) => (name in operations ? operations[name](...args) : scenes[name](web, ...args));
    });
    // As JSON, which keeps half a surrogate pair.
    const inPage = (call, text) => JSON.stringify(call(...JSON.parse(text)));
    return async (...args) => JSON.parse(await call.evaluate(inPage, JSON.stringify(args)));
  },
};

const plain = (value) => JSON.parse(JSON.stringify(value));

test("`sidelog` is native here, and both have the same names", async () => {
  (await native.Log.open(sample)).close();
  assert.deepEqual(Object.keys(web), Object.keys(native));
  assert.deepEqual([web.version, web.capabilities()], [native.version, native.capabilities()]);
});

for (const [engine, start] of Object.entries(engines)) {
  test(`WebAssembly in ${engine}`, async (t) => {
    const there = await start(t);

    await t.test(`passes the ${golden.length} golden cases that need no file`, async () => {
      for (const { name, op, input, expected } of golden) {
        assert.deepEqual({ name, result: await there(op, input) }, { name, result: expected });
      }
    });

    await t.test("takes native state, and gives it back", async () => {
      const first = scenes.fill(native, sampleText);
      const [ours, theirs] = [scenes.carryOn(native, first), await there("carryOn", first)];
      assert.deepEqual(theirs.answers, ours.answers);
      assert.deepEqual(scenes.carryOn(native, theirs).answers, scenes.carryOn(native, ours).answers);
    });

    await t.test("makes state that the native library takes", async () => {
      const [ours, theirs] = [scenes.fill(native, sampleText), await there("fill", sampleText)];
      assert.deepEqual(scenes.carryOn(native, theirs).answers, scenes.carryOn(native, ours).answers);
    });

    const agree = async (format, path) => {
      const text = readFileSync(path, "utf8");
      const [ours, theirs] = [scenes.askAll(native, format, text), await there("askAll", format, text)];
      assert.deepEqual({ path, answers: plain(theirs) }, { path, answers: plain(ours) });
    };
    await t.test("answers as the native library does on the sample", () => agree("dsh", sample));
    for (const format of ["dsh", "claude-code", "codex"]) {
      const { dir, skip } = corpus(format);
      await t.test(`answers as the native library does on ${format} logs`, { skip }, async () => {
        for (const file of readdirSync(dir)) if (file.endsWith(".jsonl")) await agree(format, join(dir, file));
      });
    }
  });
}
