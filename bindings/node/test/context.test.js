import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { readlink } from "node:fs/promises";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { Context, createDisplayProjection, EventBus, LiveBuffer, Log } from "sidelog";
import { sample, scratch } from "./support.js";

async function collectUntil(done) {
  for (let round = 0; !done(); round++) {
    assert.ok(round < 200, "the garbage collector never freed it");
    await setTimeout(1);
    globalThis.gc();
  }
}

test("a closed handle refuses calls, and closing again is harmless", () => {
  const log = new Log();
  log[Symbol.dispose]();
  log.close();
  assert.throws(() => log.info(), { code: "BAD_HANDLE" });
});

test("handles that are dropped without closing are freed, listeners and all", async () => {
  const context = new Context();
  const empty = context.exportState().length;
  await (async () => {
    await Log.open(sample, { context });
    new LiveBuffer({ context });
    createDisplayProjection({ context });
    const bus = new EventBus({ context });
    bus.subscribe(() => bus.length);
    bus.emit({ t: "ping" });
    assert.ok(context.exportState().length > empty);
  })();
  await collectUntil(() => context.exportState().length === empty);
});

test("a handle keeps its context alive, and no longer", async () => {
  let collected = false;
  const registry = new FinalizationRegistry(() => (collected = true));
  const kept = new Log({ context: new Context() });
  registry.register(new Log({ context: new Context() }).context);
  await collectUntil(() => collected);
  assert.equal(kept.info().events, 0);
});

test("exported handles carry on in another context under their ids", async () => {
  const before = new Context();
  const log = await Log.open(sample, { context: before });
  const bus = new EventBus({ context: before });
  bus.subscribe(() => {});
  bus.emit({ t: "ping" });
  const fork = log.fork();

  const context = new Context();
  context.importState(before.exportState());
  before.close();
  assert.throws(() => log.fork(), { code: "BAD_HANDLE" });
  assert.deepEqual(new Log({ context, id: log.id }).fork(), fork);
  const restored = new EventBus({ context, id: bus.id });
  assert.deepEqual([restored.emit({ t: "ping" }).seq, restored.watchers], [2, 0]);
});

test("only exported state can be imported", () => {
  assert.throws(() => new Context().importState(Buffer.from("nonsense")), { code: "BAD_INPUT" });
  assert.throws(() => new Context().importState("nonsense"), { code: "INVALID_ARGUMENT" });
});

test("a context's limit applies to its handles", () => {
  const log = new Log({ context: new Context({ maxBytes: 100 }) });
  assert.throws(() => log.append(" ".repeat(101)), { code: "TOO_LARGE" });
});

test("worker threads each have a bus of their own", async () => {
  const script = `
    const { parentPort, workerData } = require("node:worker_threads");
    import(workerData).then(({ EventBus }) => {
      const bus = new EventBus();
      bus.subscribe((event) => parentPort.postMessage(event.seq));
      bus.emit({ t: "ping" });
    });`;
  const run = () => once(new Worker(script, { eval: true, workerData: import.meta.resolve("sidelog") }), "message");
  assert.deepEqual(await Promise.all([run(), run()]), [[1], [1]]);
});

for (const [how, ending] of [
  ["runs out of work", ""],
  ["is terminated in the middle of its calls", "for (;;) await history.appendUser('s', { text: 'more' });"],
]) {
  test(`a worker that ${how} leaves no file open`, { skip: process.platform !== "linux" }, async (t) => {
    const dir = scratch(t);
    const script = `
      const { parentPort, workerData } = require("node:worker_threads");
      import(workerData.url).then(async ({ Context, ConversationHistoryRepo }) => {
        new Context().close();
        const history = (globalThis.kept = new ConversationHistoryRepo({ dir: workerData.dir }));
        await history.appendUser("s", { text: "hi" });
        await new Promise((resolve) => parentPort.once("message", resolve).postMessage("open"));
        ${ending}
      });`;
    const target = (fd) => readlink(`/proc/self/fd/${fd}`).catch(() => "");
    const openFiles = async () =>
      (await Promise.all(readdirSync("/proc/self/fd").map(target))).filter((path) => path.startsWith(dir));
    const worker = new Worker(script, { eval: true, workerData: { url: import.meta.resolve("sidelog"), dir } });
    const exited = once(worker, "exit");
    await once(worker, "message");
    const before = await openFiles();
    worker.postMessage("go on");
    if (ending) await setTimeout(20).then(() => worker.terminate());
    await exited;
    assert.notDeepEqual(before, []);
    assert.deepEqual(await openFiles(), []);
  });
}

test("dropping a handle with an id that was never issued is only a warning", async () => {
  let warning;
  process.once("warning", (emitted) => (warning = emitted));
  new Log({ context: new Context(), id: 7 });
  await collectUntil(() => warning);
  assert.equal(warning.code, "BAD_HANDLE");
});
