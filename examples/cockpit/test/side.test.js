import assert from "node:assert/strict";
import { once } from "node:events";
import { after, test } from "node:test";
import { checkRequest } from "sidelog";
import { midTool } from "./agent.js";
import { endpoint } from "./endpoint.js";
import { ask, host, launch, open } from "./support.js";

const browser = await launch();
after(() => browser.close());

async function withEndpoint(t, args = [], options = {}) {
  const model = await endpoint(t);
  const { url } = await host(t, [midTool().path, "--endpoint", model.url, ...args], { COCKPIT_API_KEY: "secret-key" });
  return { model, page: await open(t, browser, url, options) };
}

const whole = (response, body, status = 200) =>
  response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
const choice = (message) => ({
  choices: [{ index: 0, message: { role: "assistant", ...message }, finish_reason: "stop" }],
});

test("without an endpoint, a question shows what it inherits and its request, and no answer", async (t) => {
  const page = await open(t, browser, (await host(t, [midTool().path])).url);
  await ask(page, "What is running?");
  await page.getByText("Nothing was sent").waitFor();
  assert.match(await page.textContent(".inherits"), /^Forked at \d+:\d+.*, with 2 messages/);
  const request = JSON.parse(await page.innerText(".request pre"));
  assert.deepEqual(checkRequest("openai", request), []);
  assert.deepEqual(request.messages.at(-1), { role: "user", content: "What is running?" });
  assert.equal(await page.locator("aside .assistant").count(), 0);
});

test("an answer streams, a follow-up goes on from it, and a new thread forks again", async (t) => {
  const [agent, model] = [midTool(), await endpoint(t)];
  const env = { COCKPIT_API_KEY: "test-key", OPENAI_API_KEY: "not-this-one" };
  const page = await open(
    t,
    browser,
    (await host(t, [agent.path, "--endpoint", model.url, "--model", "small"], env)).url,
  );

  const first = await model.asked(page, "What is running?");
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
  await page.getByText("12 passed").waitFor();
  const second = await model.asked(page, "Which?");
  const added = [
    { role: "assistant", content: "The tests." },
    { role: "user", content: "Which?" },
  ];
  assert.deepEqual(second.body.messages, [...first.body.messages, ...added]);
  second.send({ tool_calls: [{ index: 0, id: "x", type: "function", function: { name: "ls", arguments: "{}" } }] });
  second.finish("tool_calls");
  const step = await model.next();
  assert.equal(step.body.messages.at(-1).tool_call_id, "x");
  step.send({ content: "All twelve." });
  step.finish();
  await page.locator('aside [data-state="complete"]', { hasText: "All twelve." }).waitFor();

  await page.click("#new-thread");
  const third = await model.asked(page, "And now?");
  assert.match(JSON.stringify(third.body), /12 passed/);
  assert.doesNotMatch(JSON.stringify(third.body), /Which\?/);
  await Promise.all([once(third.response, "close"), page.click("#new-thread")]);
});

test("each provider is asked in its own way, and may answer without streaming", async (t) => {
  const text = "Because.";
  const said = { type: "message", role: "assistant", content: [{ type: "output_text", text }] };
  const apis = [
    ["openai", "/v1/chat/completions", "authorization", choice({ content: [{ type: "text", text }] })],
    ["openai-responses", "/v1/responses", "authorization", { object: "response", status: "completed", output: [said] }],
    ["anthropic", "/v1/messages", "x-api-key", { ...said, content: [{ type: "text", text }], stop_reason: "end_turn" }],
    [
      "gemini",
      "/v1/models/m:streamGenerateContent?alt=sse",
      "x-goog-api-key",
      { candidates: [{ content: { role: "model", parts: [{ text }] }, finishReason: "STOP" }] },
    ],
  ];
  for (const [provider, path, header, answer] of apis) {
    const { model, page } = await withEndpoint(t, ["--provider", provider, "--model", "m"]);
    for (const question of ["Why?", "And then?"]) {
      const { request, response, body } = await model.asked(page, question);
      assert.deepEqual([request.url, checkRequest(provider, body)], [path, []]);
      assert.match(request.headers[header], /secret-key$/);
      assert.equal(JSON.stringify(body).includes(text), question !== "Why?");
      whole(response, answer);
    }
    await page.locator('aside [data-state="complete"]', { hasText: text }).nth(1).waitFor();
  }
});

test("whatever goes wrong is said in a sentence, with the answer so far, and the question is kept", async (t) => {
  const { model, page } = await withEndpoint(t, ["--timeout", "3"]);
  const drop = async ({ send, response }) => {
    send({ content: "Half" });
    await page.getByText("Half").waitFor();
    response.destroy();
  };
  const cases = [
    [/connection to the endpoint failed/, drop],
    [/^No text came for 3 seconds/, () => {}],
    [/^Stopped/, ({ response }) => Promise.all([once(response, "close"), page.click("#stop")])],
    [/limiting requests.*slow down/, ({ response }) => whole(response, { error: { message: "slow down" } }, 429)],
    [/401.*bad \[credential\]$/, ({ response }) => whole(response, { error: { message: "bad secret-key" } }, 401)],
    [/declined to answer/, ({ send, finish }) => (send({ refusal: "I will not." }), finish("content_filter"))],
  ];
  for (const [nth, [sentence, misbehave]] of cases.entries()) {
    await misbehave(await model.asked(page, `Question ${nth}`));
    assert.match(await page.locator("aside .error").nth(nth).textContent(), sentence);
    assert.equal(await page.inputValue("#question"), `Question ${nth}`);
  }
  const answers = await page.locator('aside [data-state="complete"]').allTextContents();
  assert.deepEqual(answers, ["Half", "I will not."]);
});

for (const [reason, note] of [
  ["length", "The answer was cut off at the model's limit of tokens."],
  ["unheard_of", "The answer was cut off by the server."],
]) {
  test(`an answer that stops with "${reason}" is shown as cut off, and can be followed up`, async (t) => {
    const { model, page } = await withEndpoint(t);
    const first = await model.asked(page, "At length?");
    first.send({ content: "Becau" });
    first.finish(reason);
    await page.getByText("Follow up").waitFor();
    const texts = (selector) => page.locator(`aside ${selector}`).allTextContents();
    assert.deepEqual(await Promise.all([".assistant", ".request ~ .note", ".error"].map(texts)), [
      ["Becau"],
      [note],
      [],
    ]);
    const added = [
      { role: "assistant", content: "Becau" },
      { role: "user", content: "Go on." },
    ];
    assert.deepEqual((await model.asked(page, "Go on.")).body.messages, [...first.body.messages, ...added]);
  });
}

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

test("on a phone the panel folds away, and a key brings the question box back", async (t) => {
  const { page } = await withEndpoint(t, [], { viewport: { width: 390, height: 700 } });
  await page.click("#fold");
  assert.ok(!(await page.isVisible("#question")));
  await page.keyboard.type("/Why?");
  assert.equal(await page.inputValue("#question:visible"), "Why?");
});
