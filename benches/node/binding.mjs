// The Node package against plain JavaScript, conversion included: binding.mjs SETTLED_LOG CHUNKY_LOG.
// It prints rows for the benchmark's table, and needs `npm ci && npm run build` in bindings/node.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import {
  boundaryDelivered,
  buildSidechatInheritance,
  EventBus,
  forkEvents,
  Log,
} from "../../bindings/node/dist/index.js";
import { medianMs } from "./time.mjs";

/**
 * Prints a row as `sidelog_testkit::bench::report` does.
 * @param {string} measure
 * @param {string} unit
 * @param {number} ours
 * @param {[name: string, figure: number]} baseline
 * @param {number} [faster] How many times faster than the baseline ours is meant to be.
 */
function report(measure, unit, ours, [name, baseline], faster) {
  /** @param {number} value */
  const figure = (value) => `${value.toFixed(value < 10 ? 2 : Number(value < 100))} ${unit}`;
  const ratio = faster ? `${(baseline / ours).toFixed(1)}x faster` : `${(ours / baseline).toFixed(2)}x`;
  const target = faster ? `${faster}x: ${baseline / ours >= faster ? "met" : "**missed**"}` : "";
  console.log(`| ${measure} | ${figure(ours)} | ${figure(baseline)}, ${name} | ${ratio} | ${target} |`);
}

/**
 * @param {string} path
 * @returns {import("../../bindings/node/dist/index.js").SeedEvent[]}
 */
function parse(path) {
  return readFileSync(path, "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
}

/** @param {string} path */
async function openAndFork(path) {
  const ours = await medianMs(async () => {
    const log = await Log.open(path);
    log.fork();
    log.close();
  });
  report(
    "Node: open a 30 MB log file and fork it",
    "ms",
    ours,
    ["`JSON.parse` of its lines", await medianMs(() => parse(path))],
    5,
  );
}

/** @param {string} path */
async function mirrorAndFork(path) {
  const events = parse(path);
  const mirror = () => {
    const log = new Log();
    for (const event of events) log.appendEvent(event);
    return log;
  };
  const copy = () =>
    events.map(({ type, seq, time, data, surfaceOp, sourceEventSeqs, ignorable }) => ({
      type,
      seq,
      time,
      data,
      ...(surfaceOp !== undefined && { surfaceOp }),
      ...(sourceEventSeqs !== undefined && { sourceEventSeqs }),
      ...(ignorable !== undefined && { ignorable }),
    }));
  /** @type {[string, number]} */
  const copying = ["copying the events", await medianMs(copy)];

  const log = mirror();
  assert.equal(log.info().events, events.length);
  report("Node: fork a mirrored log of 200,000 events", "ms", await medianMs(() => log.fork()), copying, 20);
  report("Node: `forkEvents` of them as an array", "ms", await medianMs(() => forkEvents(events)), copying, 1);
  const isBoundary = (/** @type {any} */ { type, data }) =>
    type === "user/message" && data.content[0].text.startsWith("Side conversation boundary");
  const [asking, scanning] = [
    await medianMs(() => boundaryDelivered(events)),
    await medianMs(() => events.some(isBoundary)),
  ];
  report("Node: `boundaryDelivered` of that array", "ms", asking, ["a plain scan", scanning], 0.2);
  report(
    "Node: `buildSidechatInheritance` of those events",
    "ms",
    await medianMs(() => buildSidechatInheritance(events)),
    copying,
  );
  log.close();

  const each = 1000 / events.length;
  const stringifying = await medianMs(() => events.forEach((event) => JSON.stringify(event)));
  report("Node: mirror one event", "µs", each * (await medianMs(() => mirror().close())), [
    "`JSON.stringify` of it",
    each * stringifying,
  ]);
}

async function emit() {
  const count = 20_000;
  /** @param {(event: { t: "chunk", text: string }) => unknown} emit */
  const microseconds = async (emit) =>
    (1000 / count) *
    (await medianMs(() => {
      for (let index = 0; index < count; index++) emit({ t: "chunk", text: " word" });
    }));
  /** @type {object[]} */
  const ring = [];
  let seq = 0;
  const plain = await microseconds((event) => (ring[++seq % 5000] = { ...event, at: Date.now(), seq }));
  const bus = new EventBus();
  bus.subscribe((event) => (seq = event.seq));
  report("Node: emit an event to one listener", "µs", await microseconds((event) => bus.emit(event)), [
    "stamping it into an array",
    plain,
  ]);
}

const [settled, chunky] = process.argv.slice(2);
assert.ok(settled && chunky, "usage: binding.mjs SETTLED_LOG CHUNKY_LOG");
await openAndFork(settled);
await mirrorAndFork(chunky);
await emit();
