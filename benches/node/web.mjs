// `sidelog/web` against its targets: size, start, and speed beside the native package. It prints rows for the
// benchmark's table, and needs `npm ci && SIDELOG_WASM=$(../../.ci/wasm) npm run build` in bindings/node.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { brotliCompressSync, gzipSync } from "node:zlib";
import * as native from "../../bindings/node/dist/index.js";
import * as web from "../../bindings/node/dist/web/index.js";
import { medianMs } from "./time.mjs";

/** @typedef {typeof native} Sidelog */

const folder = new URL("../../bindings/node/dist/web/", import.meta.url);
const sample = new URL("../../examples/sample.jsonl", import.meta.url);

/** @param {boolean} met */
const verdict = (met) => (met ? "met" : "**missed**");

/** All that a page loads, the module included, before any minifier. */
function size() {
  const files = readdirSync(folder).filter((name) => name.endsWith(".js"));
  const code = Buffer.concat(files.map((name) => readFileSync(new URL(name, folder))));
  for (const [name, packed] of Object.entries({ Brotli: brotliCompressSync(code), gzip: gzipSync(code, { level: 9 }) })) {
    const kb = packed.length / 1000;
    console.log(`| \`sidelog/web\`, with ${name} | ${kb.toFixed(0)} KB | | | 500 KB: ${verdict(kb < 500)} |`);
  }
}

/** From the import to the first folded event, in a new process each time. */
function start() {
  /** @param {string} entry */
  function medianOfStarts(entry) {
    const script = `
      const start = performance.now();
      const { createDisplayProjection } = await import("${new URL(entry, folder)}");
      createDisplayProjection().apply({ kind: "message", role: "assistant", text: "Hi", offset: 0 });
      console.log(performance.now() - start);`;
    const once = () => Number(execFileSync(process.execPath, ["--input-type=module", "--eval", script]));
    return Array.from({ length: 9 }, once).sort((a, b) => a - b)[4];
  }
  const [ours, theirs] = [medianOfStarts("index.js"), medianOfStarts("../index.js")];
  const figures = `${ours.toFixed(1)} ms | ${theirs.toFixed(1)} ms, native | ${(ours / theirs).toFixed(2)}x`;
  console.log(`| \`sidelog/web\`: import it and fold an event | ${figures} | 50 ms: ${verdict(ours < 50)} |`);
}

/**
 * @param {string} measure
 * @param {(sidelog: Sidelog) => unknown} work
 */
async function compare(measure, work) {
  assert.deepEqual(work(web), work(native));
  const [ours, theirs] = [await medianMs(() => work(web)), await medianMs(() => work(native))];
  const figures = `${ours.toFixed(1)} ms | ${theirs.toFixed(1)} ms, native | ${(ours / theirs).toFixed(2)}x`;
  console.log(`| \`sidelog/web\`: ${measure} | ${figures} | 3x: ${verdict(ours <= 3 * theirs)} |`);
}

/**
 * @template {{ close(): void }} H
 * @param {H} handle
 * @param {(handle: H) => unknown} work
 */
function closing(handle, work) {
  const result = work(handle);
  handle.close();
  return result;
}

/**
 * A log of turns that each have a question and a streamed answer.
 * @param {number} turns
 */
function logOf(turns) {
  const events = [];
  for (let turn = 1; turn <= turns; turn++) {
    const text = (words) => [{ type: "text", text: "Some words, and then «more».\n".repeat(words) }];
    const step = { turn, step: 1 };
    const chunk = { type: "text-delta", index: 0, text: "Some words, and then «more».\n" };
    const question = { id: `u${turn}`, role: "user", source: { kind: "user" }, content: text(50) };
    const message = { id: `a${turn}`, role: "assistant", source: { kind: "model" }, content: text(40) };
    events.push(
      { type: "turn/start", data: { turn } },
      { type: "step/start", data: step },
      { type: "user/message", data: question, surfaceOp: "append" },
      ...Array(40).fill({ type: "assistant/chunk", data: { ...step, chunk } }),
      { type: "assistant/message", data: { ...step, message }, surfaceOp: "append" },
      { type: "step/end", data: step },
      { type: "turn/end", data: { turn, reason: { kind: "completed" } } },
    );
  }
  const [header] = readFileSync(sample, "utf8").split("\n");
  const lines = events.map(({ type, ...rest }, seq) => JSON.stringify({ type, seq, time: seq, ...rest }));
  return Buffer.from(`${[header, ...lines].join("\n")}\n`);
}

async function speed() {
  const deltas = Array.from({ length: 20_000 }, (_, offset) => {
    return { kind: "message", role: "assistant", messageId: `m${offset >> 7}`, text: " word", offset };
  });
  await compare("fold 20,000 deltas one by one", (sidelog) =>
    closing(sidelog.createDisplayProjection({ lean: true }), (display) => deltas.map((delta) => display.apply(delta))),
  );
  await compare("`deriveDisplay` of them", (sidelog) => sidelog.deriveDisplay(deltas));
  await compare("emit 20,000 events to a listener", (sidelog) =>
    closing(new sidelog.EventBus(), (bus) => {
      let heard = 0;
      bus.subscribe(() => heard++);
      for (const { text } of deltas) bus.emit({ t: "chunk", text });
      return heard;
    }),
  );

  const bytes = logOf(1000);
  /** @param {(log: native.Log) => unknown} ask */
  const onLog = (ask) => (/** @type {Sidelog} */ sidelog) =>
    closing(new sidelog.Log(), (log) => [log.append(bytes), ask(log)]);
  const asked = { provider: "anthropic", question: "What is left?", base: { model: "m" } };
  await compare(`read a ${(bytes.length / 1e6).toFixed(0)} MB log and fork it`, onLog((log) => log.fork()));
  await compare("read it and view it", onLog((log) => log.view({ as: "transcript" })));
  await compare("read it and make a side request", onLog((log) => log.sideRequest(asked)));
}

size();
start();
await speed();
