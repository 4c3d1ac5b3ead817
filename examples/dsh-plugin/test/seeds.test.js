// The host's own validation and storage, as judges of what sidelog makes of recorded logs.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { Session } from "@deepseek-ai/dsh-session";
import { buildSidechatInheritance, Log } from "sidelog";
import { corpus, sample } from "../../../bindings/node/test/support.js";
import { addStorage, agentOptions, said, startHost, unanswered } from "./host.js";

/** Has the host validate `seed` and start the turn after it, which is where a seed that ends mid-turn fails. */
function startFrom(ctx, seed) {
  assert.deepEqual(unanswered(Session.create("checked", seed).deriveMessages()), []);
  const session = ctx.sessions.prepare(undefined, { seed });
  const leave = ctx.sessions.enter(session);
  ctx.sessions.announce(session);
  session.append("turn/start", { turn: (seed.findLast(({ type }) => type === "turn/start")?.data.turn ?? 0) + 1 });
  leave();
}

test("the host's invariant refuses a seed that was only cut", async (t) => {
  const { ctx } = await startHost(t);
  const log = await Log.open(sample);
  assert.throws(() => startFrom(ctx, log.events({ to: 5 })), { code: "INVARIANT" });
});

test("the host resumes a child's file, and answers in it", async (t) => {
  const { ctx, requests } = await startHost(t);
  const store = await addStorage(t, ctx);
  const parent = await Log.open(sample);
  const { agent } = await ctx.agents.resume({ resumeSessionId: store(parent.child()), agentOptions });
  agent.followup(said("Why?"));
  await agent.whenIdle();
  await ctx.sessions.flush(agent.session);

  assert.deepEqual(
    requests.map(({ messages }) => messages.slice(0, -1)),
    [parent.messages({ at: parent.fork().keep })],
  );
  const written = await Log.open(ctx.sessionPersistence.locate(agent.session.header).path);
  assert.deepEqual(written.events(), agent.session.events);
});

const { dir, skip } = corpus("dsh");

describe("version 0 logs", { skip }, () => {
  for (const { file, version, torn } of JSON.parse(readFileSync(join(dir, "manifest.json")))) {
    if (version !== 0) continue;
    const path = join(dir, file);

    test(`${file}: the host accepts the seed at every cut that is not at a chunk`, async (t) => {
      const { ctx } = await startHost(t);
      const log = await Log.open(path);
      const events = log.events();
      for (let at = 0; at <= events.length; at++) {
        if (events[at - 1]?.type === "assistant/chunk") continue;
        const { keep, append } = log.fork({ at });
        startFrom(ctx, [...events.slice(0, keep), ...append]);
      }
      startFrom(ctx, buildSidechatInheritance(events).seed);
    });

    test(`${file}: the host loads a child's file with nothing to repair`, async (t) => {
      const { ctx } = await startHost(t);
      const store = await addStorage(t, ctx);
      const log = await Log.open(path);
      for (const at of [log.info().events >> 1, undefined]) {
        const child = log.child({ at, question: "Why?" });
        const { meta, events } = await ctx.sessionPersistence.load(store(child));
        const { keep, append } = log.fork({ at });
        assert.deepEqual(events.slice(0, -2), [...log.events({ to: keep }), ...append]);
        assert.deepEqual(
          events.slice(meta.seedLength - 1).map(({ type }) => type),
          ["subagent/descriptor", "session/end-seed"],
        );
        assert.deepEqual([meta.origin, meta.parentSession], ["subagent", log.info().header.id]);
      }
    });

    if (file.endsWith(".zstd")) continue;

    test(`${file}: the host reads the same events, early shapes upgraded${torn ? ", up to the tear" : ""}`, async (t) => {
      const { ctx } = await startHost(t);
      const store = await addStorage(t, ctx);
      const { events } = await ctx.sessionPersistence.readFrom(store(readFileSync(path)), 0);
      assert.deepEqual((await Log.open(path)).events(), events);
    });
  }
});

for (const format of ["claude-code", "codex"]) {
  const { dir, skip } = corpus(format);

  test(`${format}: the host accepts seeds and children, and sends each call with its result`, { skip }, async (t) => {
    const { ctx } = await startHost(t);
    const store = await addStorage(t, ctx);
    for (const file of readdirSync(dir).filter((name) => name.endsWith(".jsonl"))) {
      const log = await Log.open(join(dir, file));
      const events = log.events();
      const { keep, append } = log.fork();
      const seed = [...events.slice(0, keep), ...append];
      startFrom(ctx, seed);
      const sent = Session.create("checked", seed).deriveMessages();
      sent.forEach(({ source }, at) => source.kind === "tool" || assert.deepEqual(unanswered(sent.slice(0, at)), []));
      const loaded = await ctx.sessionPersistence.load(store(log.child()));
      assert.deepEqual(loaded.events.slice(0, -2), seed);
    }
  });
}
