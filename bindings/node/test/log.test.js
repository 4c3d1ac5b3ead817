import assert from "node:assert/strict";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import * as sidelog from "sidelog";
import { parseLines, sample, scratch } from "./support.js";

const { Log } = sidelog;
const message = (text) => ({
  type: "user/message",
  seq: 0,
  time: 0,
  data: { id: "m", role: "user", source: { kind: "user" }, content: [{ type: "text", text }] },
  surfaceOp: "append",
});

test("a file, its bytes and its events give the same fork as the array function", async () => {
  const file = await Log.open(pathToFileURL(sample));
  const [bytes, mirror] = [new Log(), new Log()];
  const text = new Uint8Array(readFileSync(sample));
  for (let at = 0; at < text.length; at += 100) bytes.append(text.subarray(at, at + 100));
  for (const event of file.events()) mirror.appendEvent(event);

  const expected = sidelog.buildSidechatInheritance(file.events());
  assert.match(expected.snapshot, /`bash` \(executing\)/);
  for (const log of [file, bytes, mirror]) {
    const { keep, append, snapshot } = log.fork();
    assert.deepEqual({ seed: [...log.events({ to: keep }), ...append], snapshot }, expected);
  }
});

test("a child's file is a side thread with no history of its own yet", async () => {
  const parent = await Log.open(sample);
  const file = parent.child({ id: "child", question: "Why?" });
  const [header, ...events] = parseLines(file.toString());
  assert.deepEqual([header.id, header.parentSession], ["child", "sample"]);
  assert.deepEqual(sidelog.threadHistory(events), []);
  assert.deepEqual(sidelog.threadOwnEvents(events.map((event) => ({ event }))), []);
  assert.equal(sidelog.resolvePresetId(header, events), undefined);

  const child = new Log();
  child.append(file);
  assert.deepEqual(child.messages(), parent.messages({ at: parent.fork().keep }));
  assert.deepEqual([child.info().openTurn, parent.info().openTurn], [null, 2]);
});

test("the boundary message is the prompt, then the snapshot", () => {
  assert.equal(sidelog.boundaryMessage(null), sidelog.SIDE_BOUNDARY_PROMPT);
  const prompt = `${sidelog.SIDE_BOUNDARY_PREFIX}!`;
  assert.equal(sidelog.boundaryMessage("so far", prompt), `${prompt}\n\nso far`);
});

test("half characters survive in events, in text, and when the text is cut between them", () => {
  const line = `${JSON.stringify(message("😀 ?"))}\n`.replace("?", "\ud83d");
  const [byEvent, byText] = [new Log(), new Log()];
  byEvent.appendEvent(message("😀 \ud83d"));
  for (const unit of line.split("")) byText.append(unit);
  for (const log of [byEvent, byText]) assert.deepEqual(log.events(), [message("😀 \ud83d")]);
});

test("refreshing reads what the file has gained", async (t) => {
  const path = join(scratch(t), "log.jsonl");
  writeFileSync(path, `${JSON.stringify(message("a"))}\n`);
  const log = await Log.open(path);
  appendFileSync(path, `${JSON.stringify({ ...message("b"), seq: 1 })}\n`);
  assert.deepEqual(await Promise.all([log.refresh(), log.refresh()]), [
    { events: 2, kept: 1 },
    { events: 2, kept: 2 },
  ]);
});

test("opening a file settles through the event loop, not in the call", async () => {
  let settled = false;
  const opening = Log.open(sample).then(() => (settled = true));
  for (let microtask = 0; microtask < 1000; microtask++) await null;
  assert.equal(settled, false);
  await opening;
});

test("errors carry their code, and the line and path at fault", async (t) => {
  const path = join(scratch(t), "log.jsonl");
  await assert.rejects(Log.open(path), { name: "SidelogError", code: "IO", path });
  const lines = readFileSync(sample, "utf8").split("\n");
  writeFileSync(path, lines.with(4, "{damaged").join("\n"));
  await assert.rejects(Log.open(path), { code: "BAD_INPUT", line: 5 });
  await assert.rejects(Log.open(undefined), TypeError);
  assert.throws(() => new Log().append(message("a")), { code: "INVALID_ARGUMENT", message: /appendEvent/ });
  assert.throws(() => sidelog.sideLabel(7), sidelog.SidelogError);
});

test("a log's views go straight into a display, a bus and a history", async (t) => {
  const log = await Log.open(sample);
  const question = "Why does the checkout test fail?";

  const { items, next } = log.view({ as: "transcript" });
  assert.equal(sidelog.deriveDisplay(items)[0].text, question);
  assert.deepEqual(log.view({ as: "transcript", from: next }), { items: [], next });

  const bus = new sidelog.EventBus();
  for (const event of log.view({ as: "web" }).items) bus.emit(event);
  assert.equal(bus.since()[0].text, question);

  const repo = new sidelog.ConversationHistoryRepo({ dir: scratch(t) });
  for (const record of log.view({ as: "history" }).items) await repo.append("s", record);
  assert.equal(await repo.getFirstUserText("s"), question);
});

test("at every cut, an array forks as its log does, and what no rule reads is not converted", async () => {
  const log = await Log.open(sample);
  const events = log.events();
  for (let at = 0; at <= events.length; at++) {
    assert.deepEqual(sidelog.forkEvents(events.slice(0, at)), log.fork({ at }));
  }
  events[1] = { type: "other", data: 1n };
  assert.deepEqual(sidelog.forkEvents(events), log.fork());
  assert.equal(sidelog.boundaryDelivered(events), false);
  assert.throws(() => sidelog.forkEvents("events"), { code: "INVALID_ARGUMENT" });
});
