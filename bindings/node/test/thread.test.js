import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { AskError, Context, deleteThread, listThreads, Log, openThread, postSideRequest, Tap, Thread } from "sidelog";
import { model } from "./model.js";
import { sample, scratch } from "./support.js";

const PROMPT = { role: "user", content: "Run the tests." };
const LATER = [PROMPT, { role: "assistant", content: "Answer 1." }, { role: "user", content: "Now lint." }];
const TOOLS = ["read", "count", "write"].map((name) => ({ type: "function", function: { name } }));

async function textOf(pieces) {
  let text = "";
  for await (const piece of pieces) text += piece;
  return text;
}

/** Has the parent of `tap` make a request, and read its reply. */
async function converse(tap, url, messages = [PROMPT], key = "parent-key") {
  const headers = { "content-type": "application/json", authorization: `Bearer ${key}` };
  const body = JSON.stringify({ model: "gpt-5", stream: true, tools: TOOLS, messages });
  await (await tap.fetch(url, { method: "POST", headers, body })).text();
}

async function tapped(t, path) {
  const [server, tap] = [await model(t), new Tap({ path })];
  await converse(tap, server.url);
  return { ...server, tap, last: () => server.requests.at(-1) };
}

const contents = ({ body }) => body.messages.map((message) => message.content);
const shown = (thread, ...kinds) =>
  thread.log.view({ as: "web" }).items.flatMap((item) => (kinds.includes(item.t) ? [item.text] : []));

test("a thread is of the moment it was made, and shows only its own words", async (t) => {
  const { tap, url, last } = await tapped(t);
  const thread = tap.thread();
  await converse(tap, url, LATER);
  assert.equal(await textOf(thread.ask("What is left?")), "Answer 3.");
  const first = contents(last());
  assert.ok(!first.includes("Now lint."));
  await textOf(thread.ask("And then?"));
  assert.deepEqual(contents(last()), [...first, "Answer 3.", "And then?"]);
  assert.equal(last().headers.authorization, "Bearer parent-key");
  assert.equal(thread.title, "Side: What is left?");
  assert.deepEqual(shown(thread, "user", "chunk"), ["What is left?", "Answer 3.", "And then?", "Answer 4."]);
});

test("catching up takes the parent's new turns and endpoint, and keeps the thread's turns", async (t) => {
  const { tap, url, last } = await tapped(t);
  const thread = tap.thread();
  await textOf(thread.ask("What is left?"));
  await converse(tap, url, LATER, "new-key");
  await textOf(thread.ask("And now?", { catchUp: true }));
  await textOf(thread.ask("Sure?"));
  assert.match(contents(last()).join(), /Now lint.*What is left\?,Answer 2\..*And now\?,Answer 4\.,Sure\?$/s);
  assert.equal(last().headers.authorization, "Bearer new-key");
});

test("the host's tools are run, a throw is a failed result, and any other tool is not run", async (t) => {
  const { tap, script, last } = await tapped(t);
  script.push({ text: "Looking.", calls: [["read", { path: "a" }], ["write"], ["count"], ["read"], ["toString"]] });
  const tools = {
    read({ path }) {
      if (!path) throw new Error("no path");
      return `text of ${path}`;
    },
    count: async () => ({ lines: 3 }),
  };
  assert.equal(await textOf(tap.ask("Well?", { tools })), "Looking.\n\nAnswer 3.");
  const [read, write, count, failed, inherited] = contents(last()).slice(-5);
  assert.deepEqual([read, count], ["text of a", '{"lines":3}']);
  assert.match(failed, /no path/);
  for (const result of [write, inherited]) assert.match(result, /not run/i);
});

test("a model that only ever calls tools is stopped after maxSteps", async (t) => {
  const { tap, script, requests } = await tapped(t);
  script.push(...Array(20).fill({ calls: [["read"]] }));
  let runs = 0;
  const pieces = tap.ask("Well?", { tools: { read: () => ++runs }, maxSteps: 3 });
  await assert.rejects(textOf(pieces), { constructor: AskError, reason: "no-text" });
  assert.deepEqual([runs, requests.length - 1, requests.at(-1).body.tool_choice], [3, 4, "none"]);
});

for (const how of ["aborted", "left"]) {
  test(`an answer that is ${how} is cancelled, and keeps its words`, async (t) => {
    const { tap, script, last } = await tapped(t);
    const [thread, controller] = [tap.thread(), new AbortController()];
    script.push({ text: "Half", hold: true });
    const pieces = thread.ask("Well?", { signal: controller.signal });
    assert.equal((await pieces.next()).value, "Half");
    if (how === "left") await pieces.return();
    else controller.abort();
    await last().closed;
    assert.deepEqual([shown(thread, "chunk", "notice"), thread.log.info().openTurn], [["Half", "interrupted"], null]);
    if (how === "aborted") await assert.rejects(pieces.next(), { name: "AbortError" });
    await textOf(thread.ask("Go on."));
    assert.deepEqual(contents(last()).slice(-3), ["Well?", "Half", "Go on."]);
  });
}

test("an abort does not wait for a tool, and runs no more of them", async (t) => {
  const { tap, script } = await tapped(t);
  script.push({ calls: [["read"], ["write"]] });
  const [controller, written] = [new AbortController(), []];
  const tools = { read: () => new Promise(() => controller.abort()), write: () => written.push("file") };
  await assert.rejects(textOf(tap.ask("Well?", { tools, signal: controller.signal })), { name: "AbortError" });
  assert.deepEqual(written, []);
});

test("a question that is given up before it is read sends nothing, and leaves no open turn", async (t) => {
  const { tap, requests } = await tapped(t);
  const thread = tap.thread();
  await thread.ask("Well?").return();
  assert.equal(thread.log.info().openTurn, null);
  await assert.rejects(textOf(thread.ask("Well?", { signal: AbortSignal.abort() })), { name: "AbortError" });
  assert.deepEqual([thread.log.info().openTurn, requests.length], [null, 1]);
});

test("a question in flight outlives the next question and the tap, retry included", async (t) => {
  const { tap, script, requests } = await tapped(t);
  const [first, second, held] = [tap.ask("One?"), tap.ask("Two?"), tap.thread()];
  tap.close();
  script.push({ status: 400 });
  assert.throws(() => held.ask("Three?"), { reason: "no-request" });
  assert.deepEqual([await textOf(first), await textOf(second)], ["Answer 3.", "Answer 4."]);
  assert.equal(requests.length, 4);
  assert.throws(() => tap.log.info(), { code: "BAD_HANDLE" });
});

test("without a file, a tap keeps the threads that were asked for and the last of `ask`", async (t) => {
  const { tap } = await tapped(t);
  const thread = tap.thread();
  await textOf(thread.ask("Kept?"));
  for (const question of ["One?", "Two?"]) await textOf(tap.ask(question));
  assert.deepEqual(
    tap.threads().map(({ title }) => title),
    ["Side: Two?", "Side: Kept?"],
  );
  assert.equal(tap.thread(thread.id), thread);
  thread.close();
  assert.throws(() => tap.thread(thread.id), { reason: "not-found" });
});

test("a new tap reopens a thread, and asks at `url` or where the parent goes now", async (t) => {
  const path = join(scratch(t), "chat.wire");
  const { tap: before, url, last } = await tapped(t, path);
  await textOf(before.ask("What is left?"));
  const first = contents(last());
  before.close();
  const [file] = readdirSync(`${path}.threads`).filter((name) => name.endsWith(".jsonl"));
  assert.doesNotMatch(readFileSync(join(`${path}.threads`, file), "utf8"), /parent-key|127\.0\.0\.1/);

  const tap = new Tap({ path });
  const [{ id, title }] = tap.threads();
  assert.equal(title, "Side: What is left?");
  assert.throws(() => tap.thread(id).ask("Nowhere?"), { reason: "no-request" });
  assert.throws(() => tap.ask("Nowhere?"), { reason: "no-request" });
  assert.deepEqual(
    tap.threads().map((thread) => shown(thread, "user")),
    [["What is left?"]],
  );
  await textOf(tap.thread(id).ask("And then?", { url, headers: { Authorization: "Bearer own-key" } }));
  assert.deepEqual(contents(last()), [...first, "Answer 2.", "And then?"]);
  assert.equal(last().headers.authorization, "Bearer own-key");

  await converse(tap, url, LATER, "new-key");
  await textOf(tap.ask("Sure?", { followUp: true }));
  assert.deepEqual(contents(last()), [...first, "Answer 2.", "And then?", "Answer 3.", "Sure?"]);
  assert.equal(last().headers.authorization, "Bearer new-key");
});

test("the parent's key goes neither to `url` nor with another provider's request", async (t) => {
  const [{ tap, requests }, other] = [await tapped(t, join(scratch(t), "chat.wire")), await model(t)];
  const thread = tap.thread();
  await textOf(thread.ask("Well?", { url: other.url }));
  assert.equal(other.requests[0].headers.authorization, undefined);
  assert.throws(() => thread.ask("Well?", { headers: { authorization: "Bearer other" } }), /`url`/);

  const elsewhere = { provider: "anthropic", base: { model: "m" } };
  assert.throws(() => tap.thread().ask("Well?", elsewhere), { reason: "no-request" });
  assert.throws(() => tap.thread(thread.id).ask("Well?", { ...elsewhere, catchUp: true }), { reason: "no-request" });
  assert.equal(requests.length, 1);
});

test("a request that another process recorded is not sent with this one's key", async (t) => {
  const path = join(scratch(t), "chat.wire");
  const { tap, url } = await tapped(t, path);
  const thread = tap.thread();
  await textOf(thread.ask("Well?"));
  await converse(new Tap({ path }), url, LATER, "other-key");
  // A title is no part of the conversation, but has the tap read what its file has gained.
  const body = JSON.stringify({ model: "gpt-5", messages: [{ role: "user", content: "Name this chat." }] });
  await (await tap.fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body })).text();
  assert.throws(() => tap.ask("Well?"), { reason: "no-request" });
  assert.throws(() => tap.thread(thread.id).ask("Well?", { catchUp: true }), { reason: "no-request" });
});

test("a thread on any log is saved, listed, reopened and deleted", async (t) => {
  const [{ url, requests }, dir, log] = [await model(t), scratch(t), await Log.open(sample)];
  const thread = log.thread({ dir });
  const { path, keyHeader, keyPrefix, body } = thread.sideRequest("What is left?", { provider: "openai" });
  assert.deepEqual([path, keyHeader, keyPrefix], ["/chat/completions", "authorization", "Bearer "]);
  assert.throws(() => thread.ask("Nowhere?"), { reason: "no-request" });
  assert.deepEqual(listThreads({ dir }).threads, []);
  await textOf(thread.ask("What is left?", { provider: "openai", url }));
  assert.deepEqual(requests[0].body, JSON.parse(body));
  for (const handle of [thread, log]) handle.close();

  const [listed] = listThreads({ dir, parent: sample }).threads;
  assert.deepEqual([listed.id, listed.questions], [thread.id, 1]);
  const posted = [];
  const spy = (input, init) => (posted.push(input), fetch(input, init));
  assert.equal(await textOf(openThread(thread.id.slice(0, 8), { dir }).ask("Then?", { url, fetch: spy })), "Answer 2.");
  assert.deepEqual([posted, contents(requests[1])], [[url], [...contents(requests[0]), "Answer 1.", "Then?"]]);
  assert.equal(existsSync(deleteThread(thread.id, { dir }).path), false);
  assert.throws(() => openThread(thread.id, { dir }), { reason: "not-found" });
});

test("an answer that came another way is kept, in the state folder if asked", async (t) => {
  const env = { XDG_STATE_HOME: scratch(t), LOCALAPPDATA: scratch(t) };
  const thread = (await Log.open(sample)).thread({ save: true, env });
  await thread.record("One?", "Yes.", { route: { via: "agent" }, env });
  async function* failing() {
    yield "Half";
    throw new Error("the agent died");
  }
  await assert.rejects(thread.record("Two?", failing(), { env }), /died/);
  assert.deepEqual(listThreads({ env }).threads[0].route, { via: "agent" });
  const kept = shown(openThread(thread.id, { env }), "user", "chunk", "error");
  assert.deepEqual(kept, ["One?", "Yes.", "Two?", "Half", "the agent died"]);
});

test("a thread in memory is carried by its context's state", async (t) => {
  const [{ url, requests }, before, context] = [await model(t), new Context(), new Context()];
  const thread = (await Log.open(sample, { context: before })).thread();
  await textOf(thread.ask("One?", { provider: "openai", url }));
  context.importState(before.exportState());
  await textOf(new Thread(new Log({ context, id: thread.log.id })).ask("Two?", { url }));
  assert.deepEqual(contents(requests[1]), [...contents(requests[0]), "Answer 1.", "Two?"]);
});

test("postSideRequest yields an answer that can be followed up, and says why one is not whole", async (t) => {
  const { url, script } = await model(t);
  const side = (await Log.open(sample)).sideRequest({ provider: "openai", question: "Well?" });
  const answer = postSideRequest(side, url);
  assert.equal(await textOf(answer.text), "Answer 1.");
  const { request } = answer.log.sideRequest({ question: "Then?", followUp: true });
  assert.equal(request.messages.at(-2).content, "Answer 1.");
  for (const [step, error] of [
    [{ status: 429 }, { reason: "server-error", status: 429, message: /the script says no/ }],
    [{ text: "Half", finish: "length" }, { reason: "cut-off" }],
    [{ text: "Half", finish: "overloaded" }, { reason: "cut-off", message: /"overloaded"/ }],
    [{ finish: "content_filter" }, { reason: "blocked" }],
    [{ calls: [["read"]] }, { reason: "no-text" }],
  ]) {
    script.push(step);
    const failed = postSideRequest(side, url);
    await assert.rejects(textOf(failed.text), { constructor: AskError, ...error });
    assert.equal(failed.isCutShort, step.finish === "length");
  }
});
