import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Log, listSessions } from "sidelog";
import { scratch } from "./support.js";

test("sessions are found by the environment given", (t) => {
  const env = { HOME: scratch(t) };
  const folder = join(env.HOME, ".claude/projects/-work");
  mkdirSync(folder, { recursive: true });
  mkdirSync(join(env.HOME, ".claude/sessions"));
  const line = { type: "user", uuid: "u", parentUuid: null, cwd: "/work", message: { content: "Hello" } };
  writeFileSync(join(folder, "abc.jsonl"), `${JSON.stringify(line)}\n`);

  const [{ id, title, path, running }] = listSessions({ cwd: "/work", env }).sessions;
  assert.deepEqual([id, title, path, running], ["abc", "Hello", join(folder, "abc.jsonl"), false]);
  assert.deepEqual(listSessions({ id: "x", env }), { sessions: [], warnings: [] });
});

test("a saved child is a session of its agent", (t) => {
  const env = { HOME: scratch(t) };
  const log = new Log({ format: "claude-code" });
  log.appendEvent({ type: "user", uuid: "u", parentUuid: null, message: { content: "Hello" } });

  const saved = log.saveChild({ as: "codex", cwd: "/work", env });
  const [{ id, title, path }] = listSessions({ cwd: "/work", env }).sessions;
  assert.deepEqual([saved.command, saved.path, title], [["codex", "resume", id], path, "Side: New thread"]);
  assert.match(log.child({ as: "pi" }).toString(), /^\{"type":"session","version":3/);

  const taken = log.saveChild({ as: "codex", cwd: "/work", env, handOver: true, budget: 1000 });
  assert.equal(listSessions({ id: taken.id, env }).sessions[0].title, "Hello");
  assert.throws(() => log.child({ as: "pi", handOver: true, budget: 1 }), { reason: "over-budget" });
});
