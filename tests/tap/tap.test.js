// What a Node tap records and sends, and that the parent cannot tell that it is there.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { createAnthropic } from "@ai-sdk/anthropic";
import { jsonSchema, streamText } from "ai";
import { OpenAI } from "openai";
import { AskError, Log, Tap } from "../../bindings/node/dist/index.js";
import { scratch } from "../../bindings/node/test/support.js";

const ANSWER = "Only the slow tests are left.";
const WORKING = "Running two suites, one after the other.";
const QUESTION = "What is left?";
const apiKey = "made-up-key";

const server = spawn("python3", ["server.py"], {
  cwd: import.meta.dirname,
  stdio: ["pipe", "pipe", "inherit"],
});
after(() => server.stdin.end());
const url = String(await once(server.stdout, "data")).trim();
const endpoint = `${url}/v1/chat/completions`;

const script = (...actions) => fetch(`${url}/script`, { method: "POST", body: JSON.stringify(actions) });
const release = () => fetch(`${url}/release`, { method: "POST" });
const requests = async () => (await fetch(`${url}/requests`)).json();

function request(prompt = "Run both suites.") {
  const messages = [
    { role: "system", content: "You run tests." },
    { role: "user", content: prompt },
  ];
  return { model: "gpt-5", messages, stream: true, tools: [{ type: "function", function: { name: "bash" } }] };
}

const post = (body = request()) => ({
  method: "POST",
  headers: { "content-type": "application/json" },
  body: JSON.stringify(body),
});

async function chat(tap, body = request(), options = {}) {
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey, fetch: tap.fetch });
  return (await client.chat.completions.create(body, options))[Symbol.asyncIterator]();
}

async function textOf(chunks, count = Infinity) {
  let text = "";
  for (let next; count-- > 0 && !(next = await chunks.next()).done;) text += next.value.choices[0].delta.content ?? "";
  return text;
}

/** A tap whose agent waits for two calls. The server then follows `actions`. */
async function waiting(...actions) {
  await script();
  const tap = new Tap();
  await textOf(await chat(tap));
  await script(...actions);
  return tap;
}

const ask = async (tap, options, question = QUESTION) => (await Array.fromAsync(tap.ask(question, options))).join("");
const items = (log, kind) => log.view({ as: "web" }).items.filter((item) => item.t === kind);
const shown = (log, kind = "chunk") => items(log, kind).reduce((text, item) => text + item.text, "");

for (const actions of [[500, 429], ["gzip"], ["redirect"]]) {
  test(`a reply is recorded once after ${actions}`, async () => {
    await script(...actions);
    const tap = new Tap();
    assert.equal(await textOf(await chat(tap)), WORKING);
    assert.equal(await ask(tap), ANSWER);
    const side = (await requests()).at(-1);
    assert.equal(side.path, "/v1/chat/completions");
    assert.equal(side.text.split(WORKING).length, 2);
    assert.deepEqual([shown(tap.log, "user"), shown(tap.log)], ["Run both suites.", WORKING]);
  });
}

test("the response is as it would have been, also for a Request", async () => {
  const tap = new Tap();
  const looks = async (fetch) => {
    await script("redirect");
    const response = await fetch(new Request(endpoint, post()));
    const { url, redirected, type, status, statusText, headers } = response;
    return [url, redirected, type, status, statusText, headers.get("content-type"), (await response.text()).length];
  };
  assert.deepEqual(await looks(tap.fetch), await looks(fetch));
  assert.equal(shown(tap.log), WORKING);
});

test("nothing is read ahead, a chunk is the reader's to change, and a cancel reaches the source", async () => {
  const seen = [];
  const chunk = 'data: {"choices":[{"index":0,"delta":{"content":"one "}}]}\n\n';
  const pull = (controller) => seen.push("pull") && controller.enqueue(new TextEncoder().encode(chunk));
  const body = new ReadableStream({ pull, cancel: (reason) => seen.push(reason) }, { highWaterMark: 0 });
  const tap = new Tap({ fetch: async () => new Response(body) });
  const reader = (await tap.fetch(endpoint, post())).body.getReader();
  (await reader.read()).value.fill(0);
  await new Promise((resolve) => setImmediate(resolve));
  await reader.cancel("enough");
  assert.deepEqual(seen, ["pull", "enough"]);
  assert.equal(shown(tap.log), "one ");
});

test("an iterated body is locked, used and cancelled as any other", async () => {
  const states = async (fetch) => {
    await script("hold");
    const response = await fetch(endpoint, post());
    const seen = [];
    for await (const chunk of response.body) {
      seen.push([response.body.locked, response.bodyUsed, chunk.constructor]);
      if (seen.length === 2) break;
      await release();
    }
    return [...seen, response.body.locked, await response.body.getReader().read()];
  };
  assert.deepEqual(await states(new Tap().fetch), await states(fetch));
});

test("a log that the host holds grows with the reply", async () => {
  await script("hold");
  const tap = new Tap();
  const { log } = tap;
  const chunks = await chat(tap);
  assert.equal(await textOf(chunks, 3), "Running two ");
  assert.equal(shown(log), "Running two ");
  await release();
  await textOf(chunks);
  assert.equal(shown(log), WORKING);
});

test("a follower learns what a retry took back", async () => {
  await script(500);
  const tap = new Tap();
  await (await tap.fetch(endpoint, post())).text();
  const [failure] = items(tap.log, "error");
  await tap.log.refresh();
  await (await tap.fetch(endpoint, post())).text();
  const { events, kept } = await tap.log.refresh();
  assert.ok(kept * 2 ** 24 <= failure.offset);
  assert.deepEqual(await tap.log.refresh(), { events, kept: events });
});

test("a sub-agent that the AI SDK starts before the reply's stream closes is not the conversation", async () => {
  await script();
  const delegated = Promise.withResolvers();
  const withholding = async (input, init) => {
    const response = await fetch(input, init);
    if (!init.body.includes("You run tests.")) return response;
    const chunks = async function* () {
      yield* response.body;
      await delegated.promise;
    };
    return new Response(ReadableStream.from(chunks()), response);
  };
  const tap = new Tap({ fetch: withholding });
  const model = createAnthropic({ baseURL: `${url}/v1`, apiKey, fetch: tap.fetch })("claude-opus-5-5");
  const inputSchema = jsonSchema({ type: "object" });
  const execute = async () => {
    const tools = { search: { inputSchema } };
    delegated.resolve(await streamText({ model, instructions: "You search.", prompt: "Find it.", tools }).text);
    return "passed";
  };
  const tools = { bash: { inputSchema, execute } };
  assert.equal(await streamText({ model, instructions: "You run tests.", prompt: "Go.", tools }).text, WORKING);
  assert.equal(await ask(tap), ANSWER);
  assert.equal(shown(tap.log, "user"), "Go.");
});

for (const how of ["left", "aborted", "broken"]) {
  test(`a stream that is ${how} keeps its text, is no longer open, and does not cancel questions`, async () => {
    await script(how === "broken" ? "drop" : "hold");
    const [tap, controller] = [new Tap(), new AbortController()];
    const chunks = await chat(tap, request(), { signal: controller.signal });
    await textOf(chunks, 3);
    if (how === "left") await chunks.return();
    else if (how === "aborted") controller.abort();
    else await assert.rejects(textOf(chunks));
    assert.deepEqual([shown(tap.log), shown(tap.log, "notice")], ["Running two ", "interrupted"]);
    assert.equal(await ask(tap), ANSWER);
  });
}

test("other requests pass through", async () => {
  const tap = new Tap();
  assert.ok((await tap.fetch(`${url}/v1/models`)).ok);
  assert.ok((await tap.fetch(`${url}/v1/files`, { method: "POST", body: new FormData() })).ok);
  assert.ok((await tap.fetch(new URL("/v1/embeddings", url), post({ model: "small", input: "a" }))).ok);
  assert.throws(() => tap.ask(QUESTION), { reason: "no-request" });
});

test("a recording fault spares the parent and bars questions until a reset", async () => {
  const tap = await waiting();
  const warned = once(process, "warning");
  assert.ok((await tap.fetch(`${url}/v1/other`, { ...post(), body: '{"messages":[' })).ok);
  await warned;
  assert.equal(await textOf(await chat(tap)), WORKING);
  assert.throws(() => tap.ask(QUESTION), { reason: "recording-failed" });
  tap.reset();
  await textOf(await chat(tap));
  assert.equal(await ask(tap), ANSWER);
});

test("closing in mid-reply spares the parent", async () => {
  await script("hold");
  const tap = new Tap();
  const chunks = await chat(tap);
  const begun = await textOf(chunks, 3);
  tap.close();
  await release();
  assert.equal(begun + (await textOf(chunks)), WORKING);
  assert.equal(await textOf(await chat(tap)), WORKING);
  assert.throws(() => tap.ask(QUESTION), { code: "BAD_HANDLE" });
});

test("a question keeps the credentials, the query and the options of fetch, but no ids", async () => {
  await script();
  const priorities = [];
  const tap = new Tap({ fetch: (input, init) => priorities.push(init.priority) && fetch(input, init) });
  const headers = { "idempotency-key": "1", "x-request-id": "2" };
  await textOf(await chat(tap, request(), { headers, query: { v: 2 }, fetchOptions: { priority: "high" } }));
  await ask(tap);
  const [parent, side] = await requests();
  const dropped = Object.keys(parent.headers).filter((name) => !(name in side.headers));
  assert.deepEqual(dropped.sort(), ["idempotency-key", "x-request-id", "x-stainless-retry-count"]);
  assert.deepEqual([side.path, side.headers.authorization], ["/v1/chat/completions?v=2", `Bearer ${apiKey}`]);
  assert.deepEqual(priorities, ["high", "high"]);

  await textOf(await chat(tap, request(), { headers: { authorization: "AWS4-HMAC x" } }));
  await assert.rejects(ask(tap), { reason: "signed-request" });
});

test("a question starts afresh unless it follows up, and takes options and results", async () => {
  const tap = await waiting();
  assert.throws(() => tap.ask(QUESTION, { followUp: true }), { reason: "no-request" });
  tap.toolResult(items(tap.log, "tool")[0].callId, "12 passed");
  await ask(tap, {}, "One?");
  await ask(tap, { useTools: false }, "Two?");
  await ask(tap, { followUp: true }, "Three?");
  const { text, history, sent } = (await requests()).at(-1);
  assert.deepEqual(
    history.slice(-3).map((message) => message.content),
    ["Two?", ANSWER, "Three?"],
  );
  assert.deepEqual([text.includes("One?"), text.includes("12 passed"), sent.tool_choice], [false, true, "none"]);
});

test("a signal cancels a question", async () => {
  const [tap, controller] = [await waiting("hold"), new AbortController()];
  const answer = tap.ask(QUESTION, { signal: controller.signal });
  assert.match((await answer.next()).value, /^Only /);
  controller.abort();
  await assert.rejects(Array.fromAsync(answer), { name: "AbortError" });
});

test("a refused shape is tried once more as portable", async () => {
  const tap = await waiting(400);
  assert.equal(await ask(tap), ANSWER);
  assert.deepEqual(
    (await requests()).map(({ sent }) => sent),
    [tap.sideRequest(QUESTION).request, tap.sideRequest(QUESTION, { profile: "portable" }).request],
  );
});

test("the second try is of the moment of the question too", async () => {
  await script();
  const tap = new Tap();
  await textOf(await chat(tap, { ...request("I am Ann."), tools: undefined }));
  const answer = tap.ask(QUESTION);
  await textOf(await chat(tap, { ...request("I am Bob."), tools: undefined }));
  await script(400);
  await Array.fromAsync(answer);
  const names = (await requests()).flatMap(({ text }) => text.match(/Ann|Bob/g));
  assert.deepEqual(names, ["Ann", "Ann"]);
});

for (const [actions, options, reason, message] of [
  [[400, 400], {}, "server-error", /the script says no/],
  [[400], { profile: "standard" }, "server-error", /the script says no/],
  [[429], {}, "server-error", /429/],
  [["error"], {}, "server-error", /too busy/],
  [["end"], {}, "interrupted", /ended/],
  [["drop"], {}, "interrupted", /connection/],
  [Array(3).fill({ call: "bash" }), {}, "no-text", /calling tools/],
]) {
  test(`${JSON.stringify(actions)} is no answer`, async () => {
    await assert.rejects(ask(await waiting(...actions), options), { constructor: AskError, reason, message });
    assert.equal((await requests()).length, actions.length);
  });
}

for (const [stopReason, message] of [
  ["length", /limit of tokens/],
  ["overloaded", /overloaded/],
]) {
  test(`an answer that stops for ${stopReason} gives its words, and then throws`, async () => {
    const reasons = ["stop", stopReason];
    const choice = () => ({ index: 0, message: { role: "assistant", content: "Half" }, finish_reason: reasons.shift() });
    const tap = new Tap({ fetch: async () => Response.json({ choices: [choice()] }) });
    await (await tap.fetch(endpoint, post())).json();
    const pieces = tap.ask(QUESTION);
    assert.equal((await pieces.next()).value, "Half");
    await assert.rejects(pieces.next(), { constructor: AskError, reason: "cut-off", message });
  });
}

test("a second person after a finished turn is reported, and never shown", async () => {
  await script();
  const [tap, warned] = [new Tap(), once(process, "warning")];
  for (const name of ["Ann", "Bob"]) await textOf(await chat(tap, { ...request(`I am ${name}.`), tools: undefined }));
  assert.throws(() => tap.ask(QUESTION), { reason: "ambiguous-conversation" });
  assert.doesNotMatch(JSON.stringify(tap.log.view({ as: "web" })), /Bob/);
  assert.match((await warned)[0].message, /a second conversation/);
});

test("a title is passed over, and a second person's conversation bars questions", async () => {
  const tap = await waiting();
  const title = { model: "gpt-5", messages: [{ role: "user", content: "Name this chat." }] };
  await (await tap.fetch(`${endpoint}?title`, post(title))).json();
  await ask(tap);
  const side = (await requests()).at(-1);
  assert.deepEqual([side.path, side.text.includes(WORKING)], ["/v1/chat/completions", true]);

  await textOf(await chat(tap, request("I am Bob.")));
  for (const followUp of [false, true]) {
    assert.throws(() => tap.ask(QUESTION, { followUp }), { reason: "ambiguous-conversation" });
  }
});

test("a saved conversation is whole without a close, holds no key, and goes on in a new tap", async (t) => {
  await script();
  const path = join(scratch(t), "chat.wire");
  const first = new Tap({ path });
  await textOf(await chat(first, request(), { query: { key: apiKey } }));
  assert.doesNotMatch(readFileSync(path, "utf8"), /made-up-key|127\.0\.0\.1|\/v1\//);
  assert.equal(shown(await Log.open(path)), WORKING);
  first.close();

  const tap = new Tap({ path });
  assert.equal(shown(tap.log), WORKING);
  assert.throws(() => tap.ask(QUESTION), { reason: "no-request" });
  assert.throws(() => tap.reset(), { code: "INVALID_ARGUMENT" });
  await textOf(await chat(tap));
  assert.equal(await ask(tap), ANSWER);
});
