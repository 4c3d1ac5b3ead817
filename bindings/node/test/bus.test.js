import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { Context, EventBus, sseFrames } from "sidelog";

const chunk = (text) => ({ t: "chunk", text, at: 1 });

function listen(bus) {
  const seen = [];
  bus.subscribe((event) => seen.push(event.text));
  return seen;
}

test("a listener that throws harms neither the bus nor other listeners", () => {
  const errors = [];
  const bus = new EventBus({ onError: (error) => errors.push(error.message) });
  bus.subscribe((event) => assert.fail(event.text));
  const seen = listen(bus);
  assert.deepEqual([bus.emit(chunk("a")).seq, bus.emit(chunk("b")).seq], [1, 2]);
  assert.deepEqual({ seen, errors, watchers: bus.watchers }, { seen: ["a", "b"], errors: ["a", "b"], watchers: 2 });
});

for (const [where, onError] of [
  ["by default", undefined],
  [
    "when onError throws too",
    (error) => {
      throw error;
    },
  ],
]) {
  test(`what a listener throws becomes a warning ${where}`, async () => {
    const bus = new EventBus({ onError });
    bus.subscribe(() => {
      throw Object.create(null);
    });
    const seen = listen(bus);
    bus.emit(chunk("a"));
    const [warning] = await once(process, "warning");
    assert.match(warning.message, /null prototype/);
    assert.deepEqual(seen, ["a"]);
  });
}

test("an event that a listener emits comes after the current one has reached everyone", () => {
  const bus = new EventBus({ lastSeq: 0 });
  const large = "x".repeat(2 << 20);
  let nested;
  bus.subscribe((event) => event.seq === 1 && (nested = bus.emit(chunk(large))));
  const seen = listen(bus);
  assert.deepEqual(bus.emit(chunk("a")), { ...chunk("a"), seq: 1 });
  assert.equal(nested.seq, 2);
  assert.deepEqual(seen, ["a", large]);
});

test("a listener can feed a bus of another context, where the ids are the same", () => {
  const [first, second] = [new EventBus({ context: new Context() }), new EventBus({ context: new Context() })];
  first.subscribe((event) => second.emit(chunk(event.text.toUpperCase())));
  const seen = [listen(first), listen(second)];
  first.emit(chunk("a"));
  assert.deepEqual(seen, [["a"], ["A"]]);
});

test("unsubscribing stops delivery at once, and twice is harmless", () => {
  const bus = new EventBus();
  const seen = [];
  bus.subscribe(() => unsubscribe());
  const unsubscribe = bus.subscribe((event) => seen.push(event));
  bus.emit(chunk("a"));
  bus.emit(chunk("b"));
  assert.deepEqual([seen, bus.watchers], [[], 1]);
});

test("a listener may close the context that is calling it", () => {
  const bus = new EventBus({ context: new Context(), lastSeq: 0 });
  const unsubscribe = bus.subscribe(() => bus.context.close());
  assert.equal(bus.emit(chunk("a")).seq, 1);
  assert.throws(() => bus.emit(chunk("b")), { code: "BAD_HANDLE" });
  unsubscribe();
});

test("an attached client gets its backlog, then what waited for the start", () => {
  const bus = new EventBus({ capacity: 2, lastSeq: 0 });
  for (const text of "abcd") bus.emit(chunk(text));
  const seen = [];
  const client = bus.attach("1", (event) => seen.push(event.text));
  assert.equal(
    sseFrames(client).toString(),
    'event: gap\ndata: {"missed":1,"stale":false,"firstSeq":3}\n\n' +
      `id: 4\ndata: ${JSON.stringify(client.events[0])}\n\n`,
  );
  assert.deepEqual(bus.resume(1), {
    events: [{ ...chunk("cd"), seq: 4 }],
    firstSeq: 3,
    lastSeq: 4,
    missed: 1,
    stale: false,
  });
  bus.emit(chunk("e"));
  assert.deepEqual(seen, []);
  client.start();
  client.unsubscribe();
  bus.emit(chunk("f"));
  assert.deepEqual(seen, ["e"]);
  assert.equal(sseFrames({}).length, 0);
});

test("a client that falls too far behind is told where to attach again", () => {
  const errors = [];
  const bus = new EventBus({ maxQueued: 2, onError: (error) => errors.push(error.message) });
  let text = "";
  const listener = (event) => (text += event.text);
  const client = bus.attach(0, listener, (after) => bus.resume(after).events.forEach(listener));
  const careless = bus.attach(0, () => {});
  for (const letter of "abcde") bus.emit(chunk(letter));
  client.start();
  careless.start();
  assert.deepEqual([text, bus.watchers], ["abcde", 0]);
  assert.match(errors.join(), /fell too far behind/);
});

test("half a character reaches listeners as it was emitted", () => {
  const bus = new EventBus();
  const seen = listen(bus);
  bus.emit(chunk("\ud83d"));
  bus.emit(chunk("\ude00"));
  assert.deepEqual([seen, bus.resume().events[0].text], [["\ud83d", "\ude00"], "😀"]);
});

async function texts(events) {
  let text = "";
  for await (const event of events) text += event.text;
  return text;
}

for (const [what, closed] of Object.entries({ bus: (bus) => bus, context: (bus) => bus.context })) {
  test(`for await has every event up to the close of the ${what}`, async () => {
    const bus = new EventBus({ context: new Context() });
    bus.emit(chunk("a"));
    const client = bus.attach(0);
    const read = Promise.all([texts(bus), texts(client)]);
    for (const text of "bcd") await setImmediate(bus.emit(chunk(text)));
    for (const text of "efg") bus.emit(chunk(text));
    closed(bus).close();
    assert.deepEqual([client.events[0].text, await read], ["a", ["bcdefg", "bcdefg"]]);
  });
}

test("leaving a loop unsubscribes, and unsubscribing ends one that waits", async () => {
  const bus = new EventBus();
  const [left, waiting] = [bus.attach(), bus.attach()];
  const read = texts(waiting);
  bus.emit(chunk("a"));
  for await (const event of left) if (event.text === "a") break;
  assert.equal(bus.watchers, 1);
  await setImmediate();
  waiting.unsubscribe();
  assert.deepEqual([await read, bus.watchers], ["a", 0]);
});

test("reads that overlap are answered in order", async () => {
  const bus = new EventBus();
  const events = bus[Symbol.asyncIterator]();
  const reads = Promise.all([events.next(), events.next()]);
  await setImmediate();
  const emitted = [bus.emit(chunk("a")), bus.emit(chunk("b"))].map((value) => ({ done: false, value }));
  assert.deepEqual(await reads, emitted);
});

test("a loop that falls too far behind is told where to attach again", async () => {
  const bus = new EventBus({ maxQueued: 1, lastSeq: 7 });
  const resumeAfter = [];
  const [told, untold] = [bus.attach(7, undefined, (after) => resumeAfter.push(after)), bus.attach(7)];
  for (const text of "ab") bus.emit(chunk(text));
  assert.deepEqual([await texts(told), resumeAfter], ["", [7]]);
  await assert.rejects(texts(untold), /after event 7/);
});
