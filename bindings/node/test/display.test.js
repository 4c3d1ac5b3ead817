import assert from "node:assert/strict";
import { test } from "node:test";
import { createDisplayProjection, deriveDisplay, encodeEvent, parseChunk } from "sidelog";

const say = (offset, text) => ({ kind: "message", role: "assistant", offset, text });

test("batches take any iterable, and agree", () => {
  const events = new Set([say(0, "He"), say(1, "llo")]);
  const [all, each] = [createDisplayProjection(), createDisplayProjection()];
  assert.equal(all.applyAll(events.values()), undefined);
  assert.deepEqual(
    each.applyEach(events).map(({ changed }) => changed.text),
    ["He", "Hello"],
  );
  assert.deepEqual(all.blocks(), deriveDisplay(events));
  assert.deepEqual(each.blocks(), deriveDisplay(events));
});

test("blocks are frozen all the way down, and the event is not", () => {
  const call = { kind: "tool-call", offset: 0, name: "read", args: { paths: ["a"], limit: null } };
  const display = createDisplayProjection();
  for (const block of [display.apply(call).changed, ...display.blocks(), ...deriveDisplay([call])]) {
    assert.throws(() => block.tool.args.paths.push("b"), TypeError);
  }
  assert.ok(!Object.isFrozen(call.args));
});

test("a lean projection returns the delta without the text", () => {
  const display = createDisplayProjection({ lean: true });
  display.apply(say(0, "He"));
  const { changed, delta } = display.apply(say(1, "llo"));
  assert.deepEqual([changed.text, delta], [undefined, "llo"]);
});

test("half a character survives being stored and parsed", () => {
  const event = say(3, "\ud83d");
  assert.deepEqual(parseChunk({ offset: 3, chunk: encodeEvent(event) }), event);
});
