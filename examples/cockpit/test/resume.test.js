// Whatever happens to a connection, the page ends with the text of a page that was never interrupted.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { Agent } from "./agent.js";
import { ask, directory, eventually, host as startHost, launch, open, proxy, redis, shown } from "./support.js";

const browser = await launch();
after(() => browser.close());

/** A page can move between hosts that have the same token. */
const host = (t, args) => startHost(t, args, { COCKPIT_TOKEN: "shared-token" });

const HISTORY_NOTE = "gap -: Above: from stored history, which keeps no reasoning or injected context";
const shows = (page, expected) => eventually(async () => assert.deepEqual(await shown(page), expected));
const endsWith = (page, expected) => eventually(async () => assert.equal((await shown(page)).at(-1), expected));
const MID_REPLY = "assistant streaming: It fails because 😀😀 the";

/** One conversation in three parts: up to the middle of a reply, while the page is away, and once it is back. */
const before = (agent) =>
  agent
    .user("Why does it fail?")
    .interject("Branch: main", { kind: "plugin", plugin: "workspace" })
    .think("Run it first.")
    .say("A false start")
    .retry("overloaded")
    .say("Running it.")
    .call("c1", "npm test")
    .add("approval/asked", { id: "a1", toolName: "bash", callId: "c1", reason: "run tests" })
    .add("approval/decided", { id: "a1", outcome: "allowed-once" })
    .result("c1", "1 failed", true)
    .say("It fails because 😀😀 the");
const meanwhile = (agent) => agent.say(" total is not rounded.").end().user("Fix it.").say("Now it");
const afterwards = (agent) => agent.say(" is.").call("c2", "git diff").result("c2", "+ round").say("Done.").end();

const WHOLE = [
  "user complete: Why does it fail?",
  "context complete: Injected contextBranch: main",
  "reasoning complete: Run it first.",
  "notice complete: overloaded",
  "assistant complete: Running it.",
  "tool failed: bashnpm testfailedcommandnpm test1 failed",
  "permission allowed: Approvalrun testsallowed",
  "assistant complete: It fails because 😀😀 the total is not rounded.",
  "user complete: Fix it.",
  "assistant complete: Now it is.",
  "tool done: bashgit diffdonecommandgit diff+ round",
  "assistant complete: Done.",
];

/** A page, behind a proxy, that has watched the first part stream in. */
async function midReply(t, ...args) {
  const agent = new Agent();
  const first = await host(t, [agent.path, ...args]);
  const link = await proxy(t, first);
  const page = await open(t, browser, link.url);
  await page.getByText("Connected").waitFor();
  before(agent);
  await endsWith(page, MID_REPLY);
  await page.$eval("article", (block) => (block.title = "drawn first"));
  return { agent, first, link, page };
}

async function finish({ agent, page }, expected = WHOLE) {
  await endsWith(page, "assistant streaming: Now it");
  afterwards(agent);
  await shows(page, expected);
}

const wasPatchedInPlace = async (page) => assert.equal(await page.$eval("article", (it) => it.title), "drawn first");

/** Cuts the page off, and waits until `instance` has what happens meanwhile. */
async function away(t, { agent, link, page }, instance) {
  link.cut();
  await page.getByText("Reconnecting").waitFor();
  meanwhile(agent);
  await endsWith(await open(t, browser, instance.url), "assistant streaming: Now it");
  link.route(instance);
}

test("an uninterrupted page patches its blocks in place", async (t) => {
  const run = await midReply(t);
  meanwhile(run.agent);
  await finish(run);
  await wasPatchedInPlace(run.page);
});

test("a connection cut mid-reply resumes where it was", async (t) => {
  const run = await midReply(t);
  await away(t, run, run.first);
  await finish(run);
  await wasPatchedInPlace(run.page);
});

test("a reload mid-reply loses and doubles nothing", async (t) => {
  const run = await midReply(t);
  meanwhile(run.agent);
  await run.page.reload();
  await finish(run);
});

test("a host that is killed and restarted redraws the page, and stores nothing twice", async (t) => {
  const history = directory();
  const run = await midReply(t, "--history", history);
  await run.first.kill();
  meanwhile(run.agent);
  run.link.route(await host(t, [run.agent.path, "--history", history]));
  await finish(run);
  await eventually(() => {
    const lines = readFileSync(join(history, "cockpit-test.jsonl"), "utf8").trim().split("\n").map(JSON.parse);
    assert.equal(lines.at(-1).text, "Done.");
    assert.deepEqual(
      lines.filter((line) => line.type === "user").map((line) => line.text),
      ["Why does it fail?", "Fix it."],
    );
  });
});

test("a page whose host has restarted with another token says so, and stops trying", async (t) => {
  const { agent, first, link, page } = await midReply(t);
  await page.clock.install();
  await first.kill();
  link.route(await startHost(t, [agent.path]));
  await page.getByRole("alert").getByText("no longer valid. Open the address that the cockpit printed").waitFor();
  await page.getByText("Disconnected").waitFor();

  const requested = [];
  page.on("request", (request) => requested.push(new URL(request.url()).pathname));
  await page.clock.runFor(60_000);
  await ask(page, "Why?");
  await page.locator("#error", { hasText: "no longer valid" }).waitFor();
  assert.ok(!requested.includes("/events"), requested.join());
  assert.deepEqual([await page.textContent("#link"), (await shown(page)).at(-1)], ["Disconnected", MID_REPLY]);
});

test("turns that have left the backlog come from the log, with their reasoning", async (t) => {
  const run = await midReply(t, "--backlog", "10");
  run.link.cut();
  meanwhile(run.agent);
  afterwards(run.agent);
  await endsWith(await open(t, browser, run.first.url), WHOLE.at(-1));
  run.link.route(run.first);
  await shows(run.page, WHOLE);
  await wasPatchedInPlace(run.page);
});

test("a reply longer than the backlog is whole after a reload", async (t) => {
  const run = await midReply(t, "--backlog", "10");
  run.agent.say(" end".repeat(50));
  const expected = [...WHOLE.slice(0, 7), MID_REPLY + " end".repeat(50)];
  await shows(run.page, expected);
  await run.page.reload();
  await shows(run.page, expected);
});

test("a browser moves to a replica that has only Redis", async (t) => {
  const { url } = await redis(t);
  const replica = await host(t, ["--redis", url, "--replica", "test"]);
  assert.equal((await fetch(`${replica.origin}/events`)).status, 403);
  assert.equal((await fetch(replica.at("events"))).status, 503);
  const run = await midReply(t, "--redis", url);
  await away(t, run, replica);
  await finish(run);
  await wasPatchedInPlace(run.page);

  await run.first.kill();
  await shows(await open(t, browser, (await host(t, ["--redis", url, "--replica", "test"])).url), WHOLE);
  await run.page.fill("#question", "Why?");
  await run.page.click("#submit");
  await run.page.getByText("This instance is a replica").waitFor();
});

test("a replica's page outlasts a restart of Redis, then of the host that follows the log", async (t) => {
  const store = await redis(t);
  const run = await midReply(t, "--redis", store.url);
  const page = await open(t, browser, (await host(t, ["--redis", store.url, "--replica", "test"])).url);
  await endsWith(page, MID_REPLY);

  await store.kill();
  meanwhile(run.agent);
  await endsWith(run.page, "assistant streaming: Now it");
  await redis(t, store.port);
  await endsWith(page, "assistant streaming: Now it");

  await run.first.kill();
  await host(t, [run.agent.path, "--redis", store.url]);
  await finish({ agent: run.agent, page });
});

test("a replica takes what Redis has dropped from history, and without that shows a gap", async (t) => {
  const [{ url }, history] = [await redis(t), directory()];
  const run = await midReply(t, "--redis", url, "--backlog", "10", "--history", history);
  afterwards(meanwhile(run.agent));
  await endsWith(run.page, WHOLE.at(-1));
  // Redis trims only roughly, so the first turn is dropped for it.
  const command = (...words) => execFileSync("redis-cli", ["-u", url, ...words], { encoding: "utf8" });
  await eventually(() => {
    const [, seq] = command("XRANGE", "sidelog:test", "-", "+").match(/"turn":1,.*"seq":(\d+)/);
    command("XTRIM", "sidelog:test", "MINID", seq);
  });
  const replica = await host(t, ["--redis", url, "--replica", "test", "--backlog", "10"]);
  await endsWith(await open(t, browser, replica.url), WHOLE.at(-1));
  const missing = "gap -: 1 earlier turn missing: this host has no history of it";
  await shows(await open(t, browser, replica.url), [missing, ...WHOLE.slice(8)]);

  const sharing = await host(t, ["--redis", url, "--replica", "test", "--backlog", "10", "--history", history]);
  const page = await open(t, browser, sharing.url);
  await endsWith(page, WHOLE.at(-1));
  await page.reload();
  await shows(page, [WHOLE[0], ...WHOLE.slice(3, 8), HISTORY_NOTE, ...WHOLE.slice(8)]);
});

test("a stream lasts while its writer does, and then expires", async (t) => {
  const store = await redis(t);
  const writer = await host(t, [new Agent().user("Hi").path, "--redis", store.url, "--expire", "2"]);
  const left = () => Number(execFileSync("redis-cli", ["-u", store.url, "PTTL", "sidelog:test"]));
  await eventually(() => assert.ok(left() > 0));
  let before = left();
  await eventually(() => assert.ok(before < (before = left()), "it has not been renewed"));
  await writer.kill();
  await eventually(() => assert.equal(left(), -2));
});

test("nothing piles up for a Redis that stalls, and it is brought up to date afterwards", async (t) => {
  const store = await redis(t);
  const run = await midReply(t, "--redis", store.url);
  const page = await open(t, browser, (await host(t, ["--redis", store.url, "--replica", "test"])).url);
  await endsWith(page, MID_REPLY);
  store.child.kill("SIGSTOP");
  for (let nth = 0; nth < 2100; nth++) run.agent.interject(`Note ${nth}`, { kind: "plugin", plugin: "workspace" });
  await eventually(() => assert.match(run.first.errors(), /redis: it has fallen behind/));
  run.agent.say("And more");
  await endsWith(run.page, "assistant streaming: And more");
  store.child.kill("SIGCONT");
  await shows(page, await shown(run.page));
});

test("a rewind takes the abandoned turn off the page and out of history", async (t) => {
  const [path, history] = [join(directory(), "claude.jsonl"), directory()];
  const add = (role, uuid, parentUuid, text) => {
    const message = { id: uuid, role, model: "m", content: [{ type: "text", text }], stop_reason: "end_turn" };
    appendFileSync(path, `${JSON.stringify({ type: role, uuid, parentUuid, sessionId: "s", message })}\n`);
  };
  add("user", "u1", null, "One");
  add("assistant", "a1", "u1", "First");
  add("user", "u2", "a1", "Two");
  add("assistant", "a2", "u2", "Abandoned");
  const page = await open(t, browser, (await host(t, [path, "--history", history])).url);
  await endsWith(page, "assistant complete: Abandoned");
  await page.$eval("article", (block) => (block.title = "drawn first"));

  add("user", "u3", "a1", "Again");
  add("assistant", "a3", "u3", "Second");
  await shows(page, [
    "user complete: One",
    "assistant complete: First",
    "user complete: Again",
    "assistant complete: Second",
  ]);
  await wasPatchedInPlace(page);
  await eventually(() => {
    const lines = readFileSync(join(history, "cockpit-s.jsonl"), "utf8").trim().split("\n");
    assert.deepEqual(
      lines.map((line) => JSON.parse(line).text),
      ["One", "First", "Again", "Second"],
    );
  });
});

test("a log that goes missing is reported until it is back", async (t) => {
  const run = await midReply(t);
  const { path } = run.agent;
  renameSync(path, `${path}.away`);
  await run.page.getByRole("alert").getByText(path).waitFor();
  writeFileSync(`${path}.copy`, readFileSync(`${path}.away`));
  renameSync(`${path}.copy`, path);
  meanwhile(run.agent);
  await finish(run);
  assert.equal(await run.page.textContent("#problem"), "");
});
