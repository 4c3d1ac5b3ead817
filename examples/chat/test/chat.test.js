// The real page in Chromium, against the real server and a model on loopback whose replies each test writes.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { on, once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { connect, createServer as createTcpServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { checkRequest } from "sidelog";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
after(() => browser.close());

async function listen(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => void server.close().closeAllConnections?.());
  return server.address().port;
}

async function startModel(t) {
  const server = createServer();
  const requests = on(server, "request");
  async function next() {
    const [request, response] = (await requests.next()).value;
    const body = await json(request);
    assert.deepEqual(checkRequest("openai", body), []);
    response.setHeader("content-type", "text/event-stream");
    const send = (delta, finish_reason = null) =>
      response.write(`data: ${JSON.stringify({ id: "r", choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    const finish = (reason = "stop") => (send({}, reason), response.end("data: [DONE]\n\n"));
    return { messages: body.messages, response, send, say: (content) => send({ content }), finish };
  }
  return { url: `http://127.0.0.1:${await listen(t, server)}/v1`, next };
}

async function startServer(t, env) {
  const cwd = new URL("..", import.meta.url);
  const child = spawn(process.execPath, ["dist/server.js"], { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "close");
  const kill = () => (child.kill("SIGKILL"), closed);
  t.after(kill);
  const [url] = await Promise.race([once(createInterface(child.stdout), "line"), closed]);
  return { port: new URL(url).port, kill };
}

/** The page reaches the server through a relay, so that its connections can be cut and the server replaced. */
async function start(t) {
  const directory = mkdtempSync(join(tmpdir(), "chat-"));
  const model = await startModel(t);
  const env = { ...process.env, OPENAI_BASE_URL: model.url, OPENAI_API_KEY: "made-up", PORT: "0" };
  env.CONVERSATION = join(directory, "conversation.jsonl");
  let server = await startServer(t, env);
  t.after(() => rmSync(directory, { recursive: true }));

  const sockets = [];
  const relay = createTcpServer((client) => {
    const ends = [client, connect(server.port, "127.0.0.1")];
    for (const end of ends) end.on("error", () => {}).on("close", () => ends.forEach((each) => each.destroy()));
    client.pipe(ends[1]).pipe(client);
    sockets.push(client);
  });
  const page = await browser.newPage({ viewport: { width: 760, height: 520 } });
  t.after(() => page.close());
  const loaded = page.waitForResponse("**/api/chat");
  await page.goto(`http://127.0.0.1:${await listen(t, relay)}/`);
  await (await loaded).finished();
  return {
    page,
    async type(text) {
      await page.getByLabel("Message").fill(text);
      await page.getByRole("button").click();
      return model.next();
    },
    model,
    cut: () => sockets.forEach((socket) => socket.destroy()),
    restart: async () => (await server.kill(), (server = await startServer(t, env))),
    /** Waits until the conversation is exactly `texts`. */
    async shows(...texts) {
      const wanted = JSON.stringify(texts);
      const shown = `JSON.stringify([...document.querySelectorAll("article p")].map((p) => p.textContent))`;
      await page.waitForFunction(`${shown} === ${JSON.stringify(wanted)}`).catch(() => {});
      assert.equal(await page.evaluate(shown), wanted);
    },
  };
}

test("a reply survives a reload and a cut connection", async (t) => {
  const { page, type, cut, shows } = await start(t);
  const reply = await type("Count <b>up</b>.");
  reply.say("One, ");
  await shows("Count <b>up</b>.", "One, ");
  await page.reload();
  reply.say("two, ");
  await shows("Count <b>up</b>.", "One, two, ");
  cut();
  reply.say("three, ");
  await shows("Count <b>up</b>.", "One, two, three, ");
  reply.say("four.");
  reply.finish();
  await page.locator('[data-status="ready"]').waitFor();
  await shows("Count <b>up</b>.", "One, two, three, four.");
});

test("/btw is answered in mid-reply, and stays out of the conversation", async (t) => {
  const { page, type, model, shows } = await start(t);
  const call = await type("Plan my afternoon.");
  call.send({ tool_calls: [{ index: 0, id: "c1", type: "function", function: { name: "clock", arguments: "{}" } }] });
  call.finish("tool_calls");
  const reply = await model.next();
  reply.say("First, lunch. ");
  const clock = `clock  → ${reply.messages.at(-1).content}`;
  await shows("Plan my afternoon.", clock, "First, lunch. ");

  const aside = await type("/btw how far are you?");
  assert.deepEqual(aside.messages.slice(0, reply.messages.length), reply.messages);
  assert.match(JSON.stringify(aside.messages.slice(reply.messages.length)), /First, lunch.*how far are you\?/);
  aside.say("As far as lunch.");
  aside.finish();
  await page.locator("aside", { hasText: "As far as lunch." }).waitFor();
  reply.say("Then a walk.");
  reply.finish();
  await shows("Plan my afternoon.", clock, "First, lunch. Then a walk.");
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  assert.doesNotMatch(JSON.stringify((await type("Thanks.")).messages), /how far|As far/);
});

test("the conversation comes back after the server is killed in mid-reply, and goes on", async (t) => {
  const { page, type, restart, shows } = await start(t);
  const first = await type("Hello.");
  first.say("Hi.");
  first.finish();
  (await type("Tell a story.")).say("Once");
  await shows("Hello.", "Hi.", "Tell a story.", "Once");
  await restart();
  await page.reload();
  await shows("Hello.", "Hi.", "Tell a story.", "Once", "interrupted");

  const third = await type("Go on.");
  assert.deepEqual(
    third.messages.map(({ content }) => content),
    ["Hello.", "Hi.", "Tell a story.", "Once", "Go on."],
  );
  third.say("The end.");
  third.finish();
  await page.getByText("The end.").waitFor();
  await page.reload();
  await page.getByText("The end.").waitFor();
  const said = await page.locator("article p:not(.note)").allTextContents();
  assert.deepEqual(said, ["Hello.", "Hi.", "Tell a story.", "Once", "Go on.", "The end."]);
});

test("a refused request is shown, and the chat goes on", async (t) => {
  const { page, type } = await start(t);
  const { response } = await type("Hello.");
  response.writeHead(401, { "content-type": "application/json" }).end('{"error":{"message":"Wrong key"}}');
  await page.getByRole("alert").getByText("Wrong key").waitFor();
  await page.waitForResponse("**/api/chat");
  const reply = await type("Again.");
  reply.say("Hi.");
  reply.finish();
  await page.getByText("Hi.").waitFor();
});
