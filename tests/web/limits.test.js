// What WebAssembly lacks: files, unwinding, and memory past its limit.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as native from "sidelog";
import * as web from "sidelog/web";
import { run, sample } from "./support.js";

const sampleText = readFileSync(sample, "utf8");
const inFreshNode = (script, ...flags) =>
  run(import.meta.dirname, process.execPath, ...flags, "--input-type=module", "--eval", script);

function sampleLog() {
  const log = new web.Log();
  log.append(sampleText);
  return log;
}

for (const [name, call] of Object.entries({
  "Log.open": () => web.Log.open(sample),
  saveChild: () => sampleLog().saveChild({ as: "codex" }),
  listSessions: () => web.listSessions(),
  "a tap with a path": () => new web.Tap({ path: "tap.jsonl" }),
  "taps on a directory": () => new web.Taps({ store: "chats" }).get("ann").log.info(),
  appendUser: () => web.conversationHistory.appendUser("s", { text: "Hi" }),
  getHistory: () => web.conversationHistory.getHistory("s"),
  list: () => web.conversationHistory.list(),
  clear: () => web.conversationHistory.clear("s"),
})) {
  test(`${name} says how to get files`, () =>
    assert.rejects(async () => call(), { code: "UNSUPPORTED", reason: "no-files", message: /Import `sidelog` in Node/ }));
}

test("a scope is refused, with what would work", async () => {
  const refusal = { code: "UNSUPPORTED", message: /AsyncLocalStorage.*a `Tap` of its own/ };
  await assert.rejects(new web.Taps().turn("ann", assert.fail), refusal);
  assert.throws(() => new web.Tap().aside(assert.fail), refusal);
});

test("a log that has a file is imported, and only reading on is refused", async () => {
  const [before, context] = [new native.Context(), new web.Context()];
  const opened = await native.Log.open(sample, { context: before });
  context.importState(before.exportState());
  const log = new web.Log({ context, id: opened.id });
  await assert.rejects(log.refresh(), { reason: "no-files" });
  assert.deepEqual(log.fork(), opened.fork());
});

test("a fork for an agent is made as text", () => {
  for (const as of ["claude-code", "codex", "pi"]) {
    const child = new native.Log({ format: as });
    child.append(sampleLog().child({ as, cwd: "/shop" }));
    assert.match(JSON.stringify(child.messages()), /Why does the checkout test fail/);
  }
});

test("two processes give their forks different ids", async () => {
  const script = `
    import { Log } from "sidelog/web";
    const log = new Log();
    log.append(${JSON.stringify(sampleText)});
    const header = (options) => JSON.parse(new TextDecoder().decode(log.child(options)).split("\\n")[0]);
    Date.now = () => 1790000000000;
    console.log(header({}).id, header({ as: "pi", cwd: "/shop" }).id);`;
  const ids = (await Promise.all([inFreshNode(script), inFreshNode(script)])).join(" ").trim().split(/\s+/);
  assert.equal(new Set(ids).size, 4);
});

test("a context of one library is refused by the other", () => {
  assert.throws(() => new native.Log({ context: new web.Context() }), { code: "INVALID_ARGUMENT" });
  assert.throws(() => new web.Log({ context: new native.Context() }), { code: "INVALID_ARGUMENT" });
});

test("listeners get their events, stamped by the clock", () => {
  const [bus, heard, before] = [new web.EventBus(), [], Date.now()];
  bus.subscribe((event) => heard.push(event));
  assert.deepEqual(heard, [bus.emit({ t: "ping" })]);
  assert.ok(heard[0].at >= before && heard[0].at <= Date.now());
});

test("text that makes the memory grow comes back whole", () => {
  for (const count of [1e3, 1e6, 6e6]) {
    const text = "a日🙂".repeat(count);
    assert.ok(web.coalesce([{ t: "chunk", text, seq: 1, at: 1 }])[0].text === text);
  }
});

test("deep nesting fares as it does natively", () => {
  const deep = "[".repeat(100_000) + "]".repeat(100_000);
  const [ours, theirs] = [native, web].map(({ Log }) => {
    const log = new Log({ format: "wire" });
    log.wireRequest(`{"model":"m","messages":[{"role":"user","content":"Hi"}],"metadata":${deep}}`, { provider: "openai" });
    return log.info().events;
  });
  assert.equal(theirs, ours);
});

// The library asks for the time while it holds the bus, which gives these a way to stop it there.
for (const [what, inClock, message] of [
  ["a panic", (bus) => bus.length, /a bug in sidelog: .*mutex/],
  ["a panic that its caller hides", (bus) => assert.throws(() => bus.length), /a bug in sidelog: .*mutex/],
  ["a trap", () => new WebAssembly.Memory({ initial: 2, maximum: 1 }), /RangeError/],
]) {
  test(`after ${what}, earlier handles only throw and new ones work`, (t) => {
    const [bus, log, context] = [new web.EventBus(), sampleLog(), new web.Context()];
    const fork = log.fork();
    const lost = { name: "SidelogError", code: "INTERNAL", message };
    const clock = t.mock.method(Date, "now", () => inClock(bus));
    assert.throws(() => bus.emit({ t: "ping" }), lost);
    clock.mock.restore();

    // These may get the numbers that the lost ones had.
    const [newBus, newLog] = [new web.EventBus(), sampleLog()];
    for (const call of [() => bus.lastSeq, () => log.fork(), () => context.exportState()]) assert.throws(call, lost);
    for (const old of [bus, log, context]) old.close();
    assert.deepEqual([newBus.emit({ t: "ping" }).seq, newLog.fork(), web.sideLabel("Why?")], [1, fork, "Side: Why?"]);
  });
}

test("running out of memory is an error, and the library goes on", async () => {
  const script = `
    import { EventBus, sideLabel } from "sidelog/web";
    const codeOf = (work) => { try { work(); } catch (error) { return error.code; } };
    const bus = new EventBus({ capacity: 1e6 });
    const emit = (length) => bus.emit({ t: "chunk", text: "x".repeat(length) });
    console.log(codeOf(() => emit(2e7)), emit(1).seq);
    console.log(codeOf(() => { for (;;) emit(1e4); }), sideLabel("Why?"));`;
  const printed = await inFreshNode(script, "--wasm-max-mem-pages=256");
  assert.match(printed, /^TOO_LARGE 1\n(INTERNAL|TOO_LARGE) Side: Why\?\n$/);
});
