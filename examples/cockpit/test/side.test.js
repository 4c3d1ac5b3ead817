// The side panel: where questions go, what it says while it waits and when that fails, and the threads that it lists.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { checkRequest } from "sidelog";
import { Home, midTool } from "./agent.js";
import { endpoint } from "./endpoint.js";
import { ask, COMMAND, directory, eventually, host, launch, listen, open } from "./support.js";

const browser = await launch();
after(() => browser.close());

const to = (url) => ["--to", "openai", "--model", "small", "--endpoint", url];
const texts = (page, selector) => page.locator(selector).allTextContents();
const has = (page, selector, expected) =>
  eventually(async () => assert.deepEqual(await texts(page, selector), expected));
const fails = (page, sentence) => eventually(async () => assert.match(await page.textContent("#error"), sentence));

async function withEndpoint(t, args = [], options = {}) {
  const model = await endpoint(t);
  const { url } = await host(t, [midTool().path, ...to(model.url), ...args], { COCKPIT_API_KEY: "secret-key" });
  return { model, page: await open(t, browser, url, options) };
}

async function answered(model, page, question, content) {
  const { send, finish, body } = await model.asked(page, question);
  send({ content });
  finish();
  await page.locator('aside .assistant[data-state="complete"]', { hasText: content }).waitFor();
  return body;
}

const whole = (response, body, status = 200) =>
  response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));

test("with nowhere to ask, a question stays in its box, and the panel shows why and what it would send", async (t) => {
  const page = await open(t, browser, (await host(t, [midTool().path, "--provider", "openai"])).url);
  await ask(page, "What is running?");
  await fails(page, /no key for openai; set OPENAI_API_KEY/);
  const request = JSON.parse(await page.textContent("#request-end"));
  assert.deepEqual(checkRequest("openai", request), []);
  assert.deepEqual(request.messages.at(-1), { role: "user", content: "What is running?" });
  assert.equal(await page.inputValue("#question"), "What is running?");
});

test("an answer streams, a follow-up goes on from it, and a new thread forks again", async (t) => {
  const [agent, model] = [midTool(), await endpoint(t)];
  const env = { COCKPIT_API_KEY: "test-key", OPENAI_API_KEY: "not-this-one" };
  const page = await open(t, browser, (await host(t, [agent.path, ...to(model.url)], env)).url);

  const first = await model.asked(page, "--help; What is running?");
  assert.deepEqual(
    [first.request.url, first.request.headers.authorization],
    ["/v1/chat/completions", "Bearer test-key"],
  );
  assert.deepEqual([first.body.model, first.body.stream, checkRequest("openai", first.body)], ["small", true, []]);
  first.send({ role: "assistant", content: "The " });
  await page.locator('aside [data-state="streaming"]', { hasText: "The" }).waitFor();
  first.send({ content: "tests." });
  first.finish();

  agent.result("c1", "12 passed");
  await page.locator(".gist", { hasText: "12 passed" }).waitFor();
  const added = [
    { role: "assistant", content: "The tests." },
    { role: "user", content: "Which?" },
  ];
  assert.deepEqual((await answered(model, page, "Which?", "All.")).messages, [...first.body.messages, ...added]);

  await page.click("#new-thread");
  const anew = JSON.stringify(await answered(model, page, "And now?", "Done."));
  assert.deepEqual([anew.includes("12 passed"), anew.includes("Which?")], [true, false]);
});

test("the session's threads are listed, also after a restart, and are those of `sidelog threads`", async (t) => {
  const [{ path }, model, HOME] = [midTool(), await endpoint(t), directory()];
  const first = await host(t, [path, ...to(model.url)], { HOME });
  const page = await open(t, browser, first.url);
  await answered(model, page, "First?", "One.");
  await page.click("#new-thread");
  await answered(model, page, "Second?", "Two.");
  await first.kill();

  await page.goto((await host(t, [path], { HOME })).url);
  const listed = JSON.parse(execFileSync(COMMAND, ["threads", path, "--json"], { env: { HOME } }));
  const titles = ["Side: Second?", "Side: First?"];
  assert.deepEqual(
    listed.map(({ title }) => title),
    titles,
  );
  await has(page, "#threads button", titles);
  await page.click("#thread-count");
  await page.getByRole("button", { name: "First?" }).click();
  await has(page, "#exchanges article", ["First?", "One."]);
  // This host has no --endpoint, so the follow-up goes where its thread went.
  assert.match(JSON.stringify(await answered(model, page, "Why?", "Because.")), /First\?.*One\..*Why\?/);
});

test("with no options, a question goes to the log's own provider, and only if btw would send it", async (t) => {
  const text = "Because.";
  const anthropic = { type: "message", role: "assistant", content: [{ type: "text", text }], stop_reason: "end_turn" };
  const gemini = { candidates: [{ content: { role: "model", parts: [{ text }] }, finishReason: "STOP" }] };
  const composed = (name) => join(import.meta.dirname, `../../../tests/logs/${name}.tools.jsonl`);
  for (const [agent, base, key, path, answer] of [
    ["claude-code", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", /^\/v1\/messages/, anthropic],
    ["pi", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", /^\/v1\/messages/, anthropic],
    ["gemini-cli", "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY", /:streamGenerateContent/, gemini],
  ]) {
    const [model, log] = [await endpoint(t), new Home().write("log.jsonl", readFileSync(composed(agent)))];
    const variables = { [base]: new URL(model.url).origin, [key]: "the-users-key" };
    const page = await open(t, browser, (await host(t, [log], variables)).url);
    const { request, response } = await model.asked(page, "Why?");
    assert.match(request.url, path, agent);
    assert.ok(Object.values(request.headers).includes("the-users-key"), agent);
    whole(response, answer);
    await has(page, "aside .assistant", [text]);
  }
  const page = await open(t, browser, (await host(t, [composed("gemini-cli")])).url);
  await ask(page, "Why?");
  await fails(page, /not sent to Google unasked/);
});

test("a closed port and a server that sends HTML are each named as the cause", async (t) => {
  const [closed, site] = [createServer(), createServer()];
  site.on("request", (_, response) => response.writeHead(200, { "Content-Type": "text/html" }).end("<h1>Sign in</h1>"));
  const cases = [
    [(await listen(t, closed)).url, /^No answer from http:.*Connection refused/],
    [(await listen(t, site)).url, /sent a web page \(HTML\)/],
  ];
  await once(closed.close(), "close");
  for (const [url, cause] of cases) {
    const page = await open(t, browser, (await host(t, [midTool().path, ...to(url)])).url);
    await ask(page, "Why?");
    await fails(page, cause);
  }
});

test("a model that reasons past the timeout and then calls a tool shows its progress, and answers", async (t) => {
  const { model, page } = await withEndpoint(t, ["--timeout", "3"]);
  const first = await model.asked(page, "Why?");
  for (let piece = 0; piece < 16; piece++, await sleep(250)) first.send({ reasoning_content: "Hmm. " });
  const more = setInterval(() => first.send({ reasoning_content: "Hmm. " }), 250);
  await page
    .locator("aside .reasoning", { hasText: "Hmm." })
    .waitFor()
    .finally(() => clearInterval(more));
  assert.match(await page.textContent("#waiting"), /^Waiting for the model… \d+ s$/);
  first.send({ tool_calls: [{ index: 0, id: "x", type: "function", function: { name: "ls", arguments: "{}" } }] });
  const [step] = await Promise.all([model.next(), first.finish("tool_calls")]);
  assert.equal(step.body.messages.at(-1).tool_call_id, "x");
  step.send({ content: "All twelve." });
  step.finish();
  await has(page, "aside :is(.tool b, .assistant), #waiting, #error", ["ls", "All twelve.", "", ""]);
});

test("whatever goes wrong is said in a sentence, with the answer so far, and the question is offered again", async (t) => {
  const { model, page } = await withEndpoint(t, ["--timeout", "5"]);
  const drop = async ({ send, response }) => {
    send({ content: "Half" });
    await page.getByText("Half").waitFor();
    response.destroy();
  };
  const stop = async ({ response }) => {
    await page.getByText(/Waiting for the model… \d/).waitFor();
    await Promise.all([once(response, "close"), page.click("#submit")]);
  };
  const cases = [
    [/^The answer was cut off/, drop],
    [/silent for 5 seconds \(see --timeout\)/, () => {}],
    [/^Stopped/, stop],
    [/rate limit.*slow down/, ({ response }) => whole(response, { error: { message: "slow down" } }, 429)],
    [/401: bad \[credential\]/, ({ response }) => whole(response, { error: { message: "bad secret-key" } }, 401)],
    [/--max-tokens/, ({ send, finish }) => (send({ content: "Becau" }), finish("length"))],
  ];
  for (const [nth, [sentence, misbehave]] of cases.entries()) {
    await misbehave(await model.asked(page, `Question ${nth}`));
    await fails(page, sentence);
    assert.equal(await page.inputValue("#question"), `Question ${nth}`);
  }
  assert.deepEqual(await texts(page, "aside .assistant"), ["Half", "Becau"]);
});

test("a thread survives a reload in the middle of its answer", async (t) => {
  const { model, page } = await withEndpoint(t);
  const { send, finish } = await model.asked(page, "Why?");
  send({ content: "Because " });
  await page.getByText("Because").waitFor();
  await page.reload();
  await page.getByText("Because").waitFor();
  send({ content: "it is *slow*." });
  finish();
  assert.equal(await page.textContent("aside em"), "slow");
  assert.match(JSON.stringify((await model.asked(page, "How slow?")).body), /Why\?.*Because it is.*How slow\?/);
});

test("a person who leaves the first session and comes back finds it listed once, with the same thread", async (t) => {
  const [home, model] = [new Home(), await endpoint(t)];
  const path = home.session("first", "Fix it.", "Fixed.");
  home.session("other", "Test it.", "Tested.");
  for (const [log, label] of [
    [path, "Fix it."],
    [midTool().path, "dsh"],
  ]) {
    const page = await open(t, browser, (await host(t, [log, ...to(model.url)], { HOME: home.HOME }, home.cwd)).url);
    const go = async (name) => (await page.click("#session"), page.getByRole("link", { name }).click());
    await answered(model, page, "Why?", "Because.");
    await go("Test it.");
    await page.getByText("Tested.").waitFor();
    assert.deepEqual(await texts(page, "#exchanges article"), []);
    await go(label);
    await has(page, "#exchanges article", ["Why?", "Because."]);
    await eventually(async () => assert.equal(await page.locator("#sessions a", { hasText: label }).count(), 1));
  }
});

test("on a phone the panel folds away, and a key brings the question box back", async (t) => {
  const { page } = await withEndpoint(t, [], { viewport: { width: 390, height: 700 } });
  await page.click("#fold");
  assert.ok(!(await page.isVisible("#question")));
  await page.keyboard.type("/Why?");
  assert.equal(await page.inputValue("#question:visible"), "Why?");
});
