import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { after, test } from "node:test";
import { checkRequest } from "sidelog";
import { Agent } from "./agent.js";
import { eventually, host, launch, listen, open, shown } from "./support.js";

const browser = await launch();
after(() => browser.close());

const MARKUP = `<img src=x onerror="document.title='run'"><script>alert(1)</script>\n\ndata: {"t":"reset"}\n\n&amp;`;
const midTool = () => new Agent().user("Run the tests.").say("Running.").call("c1", "npm test");

async function ask(page, question) {
  await page.locator("#submit:enabled").waitFor();
  await page.fill("#question", question);
  await page.press("#question", "Enter");
}

/** An OpenAI-compatible endpoint. The test writes each response. */
async function endpoint(t) {
  const server = createServer();
  const { url } = await listen(t, server);
  async function next() {
    const [request, response] = await once(server, "request");
    const send = (delta, finish_reason = null) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    const finish = (reason = "stop") => (send({}, reason), response.end("data: [DONE]\n\n"));
    return { request, response, body: await json(request), send, finish };
  }
  const asked = async (page, question) => (await Promise.all([next(), ask(page, question)]))[0];
  return { url: `${url}v1`, asked };
}

test("the sample replays to the middle of a tool call", async (t) => {
  const page = await open(t, browser, (await host(t, [])).url);
  await page.locator('.tool[data-state="running"]', { hasText: /npm testrunning/ }).waitFor();
  const kinds = (await shown(page)).map((line) => line.split(/[ :]/)[0]).join(" ");
  assert.equal(
    kinds,
    "user context reasoning assistant tool reasoning tool assistant user reasoning assistant tool permission tool",
  );
  await page.getByText("684 tokens").waitFor();
  await page.getByText("Turn in progress").waitFor();
});

test("a call shows its headline, and then its real output or its diff", async (t) => {
  const agent = new Agent().user("Fix it.");
  const page = await open(t, browser, (await host(t, [agent.path])).url);
  const edit = { replace_all: false, file_path: "total.py", old_string: "1.005", new_string: "1.01" };
  agent.add("tool/call", { callId: "c1", name: "Edit", arguments: JSON.stringify(edit) }).result("c1", "Edited.");
  agent.call("c2", "ls").result("c2", JSON.stringify({ output: "total.py\n", metadata: { exit_code: 0 } }));
  await page.locator('.tool[data-state="done"]').nth(1).waitFor();
  const texts = (selector) => page.locator(selector).allTextContents();
  assert.deepEqual(await texts(".tool .detail"), ["total.py", "ls"]);
  assert.deepEqual(await texts(".removed, .added"), ["-1.005\n", "+1.01\n"]);
  assert.equal((await texts(".output"))[1], "total.py");
});

test("markup shows as text wherever it comes from", async (t) => {
  const agent = new Agent().user(MARKUP).interject(MARKUP, { kind: "plugin", plugin: "p" }).think(MARKUP).say(MARKUP);
  agent.call("c1", MARKUP, MARKUP).add("approval/asked", { id: "a1", reason: MARKUP }).result("c1", MARKUP);
  agent.add("todo/write", { todos: [{ content: MARKUP, status: "pending" }] });
  const model = await endpoint(t);
  const page = await open(t, browser, (await host(t, [agent.path, "--endpoint", model.url])).url);
  const { send, finish } = await model.asked(page, MARKUP);
  send({ content: MARKUP });
  finish();
  await page.getByText("Follow up").waitFor();

  const places = [
    ".user",
    ".context .text",
    ".reasoning",
    ".assistant",
    ".tool b",
    ".tool dd",
    ".output",
    ".permission .detail",
    "li",
  ];
  for (const place of [...places.map((it) => `main ${it}`), "aside .user", "aside .assistant"]) {
    assert.equal(await page.textContent(place), MARKUP, place);
  }
  assert.equal(await page.locator("body :is(img, script)").count(), 0);
});

test("without an endpoint, a question shows what it inherits and its request, and no answer", async (t) => {
  const page = await open(t, browser, (await host(t, [midTool().path])).url);
  await ask(page, "What is running?");
  await page.getByText("Nothing was sent").waitFor();
  assert.match(await page.textContent(".inherits"), /^Inherits 3 messages.*Run the tests.*npm test.*still running/);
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
  await page.getByText("The model called ls {}. Tools do not run here.").waitFor();

  await page.click("#new-thread");
  const third = await model.asked(page, "And now?");
  assert.match(JSON.stringify(third.body), /12 passed/);
  assert.doesNotMatch(JSON.stringify(third.body), /Which\?/);
  await Promise.all([once(third.response, "close"), page.click("#new-thread")]);
});

test("an endpoint's refusal, or an answer that stops early, is shown as such", async (t) => {
  const model = await endpoint(t);
  const page = await open(t, browser, (await host(t, [midTool().path, "--endpoint", model.url])).url);
  const { response } = await model.asked(page, "Why?");
  response.writeHead(401, { "Content-Type": "application/json" }).end('{"error":{"message":"bad key"}}');
  await page.getByText("401 bad key").waitFor();
  assert.equal(await page.inputValue("#question"), "Why?");

  const retry = await model.asked(page, "Why?");
  retry.send({ content: "Becau" });
  retry.response.end();
  await page.getByText("The answer was cut short.").waitFor();
});

test("the page follows the end until the reader scrolls up", async (t) => {
  const agent = new Agent().user("Count.").say("line\n".repeat(200));
  const page = await open(t, browser, (await host(t, [agent.path])).url);
  const below = () => page.$eval("#pane", (pane) => pane.scrollHeight - pane.scrollTop - pane.clientHeight);
  await page.getByText("line").waitFor();
  await eventually(async () => assert.ok((await below()) < 2));

  await page.mouse.move(200, 200);
  await page.mouse.wheel(0, -500);
  await page.locator("#latest").waitFor();
  agent.say(`${"line\n".repeat(200)}last`);
  await page.getByText("last").waitFor();
  await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
  assert.ok((await below()) > 3000);
  await page.click("#latest");
  await eventually(async () => assert.ok((await below()) < 2));
});

test("a page of another origin can neither read the stream nor post a question", async (t) => {
  const asked = [];
  const model = await listen(
    t,
    createServer((request, response) => (asked.push(request.url), response.end())),
  );
  const { url } = await host(t, [midTool().path, "--endpoint", model.url]);
  const other = await listen(
    t,
    createServer((_, response) => response.end("another site")),
  );

  const attempt = async (from) =>
    (await open(t, browser, from)).evaluate(async (url) => {
      const source = new EventSource(`${url}events`);
      const read = await new Promise((resolve) => (source.onmessage = source.onerror = ({ type }) => resolve(type)));
      // This kind of request is sent without asking the server first.
      const post = { method: "POST", mode: "no-cors", body: '{"question":"Why?"}' };
      await fetch(`${url}ask`, post).then(
        (response) => response.text(),
        () => {},
      );
      return read;
    }, url);
  assert.equal(await attempt(other.url), "error");
  assert.equal(await attempt(url), "message");
  assert.equal(asked.length, 1);
});
