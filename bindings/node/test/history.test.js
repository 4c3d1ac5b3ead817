import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Context, ConversationHistoryRepo } from "sidelog";
import { scratch } from "./support.js";

const texts = async (dir) =>
  (await new ConversationHistoryRepo({ dir }).getHistory("s")).events.map(({ text }) => text);

test("a thousand calls that nobody awaits land in order, as they were when made", async (t) => {
  const dir = scratch(t);
  const repo = new ConversationHistoryRepo({ dir });
  const expected = Array.from({ length: 1000 }, (_, index) => `message ${index}`);
  const opts = {};
  for (opts.text of expected) repo.appendUser("s", opts);
  await repo.flush();
  assert.deepEqual(await texts(dir), expected);
});

test("hundreds of stores can work at once", async (t) => {
  const dir = scratch(t);
  const append = (_, index) => new ConversationHistoryRepo({ dir }).appendUser("s", { text: `${index}` });
  await Promise.all(Array.from({ length: 600 }, append));
  assert.equal(new Set(await texts(dir)).size, 600);
});

for (const [what, close] of [
  ["store", (repo) => repo.close()],
  ["context", (repo) => repo.context.close()],
]) {
  test(`closing a ${what} lets pending appends land, and refuses later ones`, async (t) => {
    const dir = scratch(t);
    const repo = new ConversationHistoryRepo({ dir, context: new Context() });
    const pending = ["a", "b"].map((text) => repo.appendUser("s", { text }));
    assert.throws(() => repo.context.exportState(), { code: "BUSY" });
    close(repo);
    await assert.rejects(repo.appendUser("s", { text: "c" }), { code: "BAD_HANDLE" });
    await Promise.all(pending);
    assert.deepEqual(await texts(dir), ["a", "b"]);
  });
}

test("a failed call rejects with its path, and the next one still runs", async (t) => {
  const dir = join(scratch(t), "file");
  writeFileSync(dir, "");
  const repo = new ConversationHistoryRepo({ dir });
  await Promise.all([
    assert.rejects(repo.appendUser("s", { text: "a" }), (error) => error.code === "IO" && error.path.startsWith(dir)),
    assert.rejects(repo.appendUser("s", {}), { code: "INVALID_ARGUMENT", message: /text/ }),
    assert.rejects(repo.appendTool("s", { toolName: "t", fullInput: 1n }), TypeError),
  ]);
});

test("sessions are listed, and damaged lines reported", async (t) => {
  const dir = scratch(t);
  const repo = new ConversationHistoryRepo({ dir });
  await repo.append("s", { record: "user", opts: { text: "Why?" } });
  appendFileSync(join(dir, "s.jsonl"), "{torn\n");
  assert.deepEqual(
    (await repo.list()).map(({ sessionId, title }) => [sessionId, title]),
    [["s", "Why?"]],
  );
  assert.deepEqual(
    (await repo.skipped("s")).map(({ line }) => line),
    [2],
  );
});

test("deep nesting fits the small stack of a call off the event loop", async (t) => {
  const repo = new ConversationHistoryRepo({ dir: scratch(t) });
  const deep = `${"[".repeat(2000)}"\\ud83d"${"]".repeat(2000)}`;
  await repo.appendTool("s", { toolName: "t", fullInput: JSON.parse(deep) });
  const [event] = (await repo.getHistory("s")).events;
  assert.equal(JSON.stringify(event.debug.toolInput), deep.replace("\\ud83d", "\ufffd"));
});

test("the default store writes where the environment says, before the process ends", (t) => {
  const dir = scratch(t);
  const script = `import("sidelog").then(({ conversationHistory }) => void conversationHistory.appendUser("s", { text: "a" }))`;
  execFileSync(process.execPath, ["-e", script], { env: { ...process.env, SIDELOG_HISTORY_DIR: dir } });
  assert.deepEqual(readdirSync(dir), ["s.jsonl"]);
});
