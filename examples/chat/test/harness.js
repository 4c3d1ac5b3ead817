// Either server, a model on loopback whose replies a test writes, and tabs of Chromium.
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
import { setTimeout } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { chromium } from "playwright-core";
import { checkRequest } from "sidelog";

export const KEY = "made-up-key";
export const SERVERS = {
  Node: [process.execPath, "dist/node/server.js"],
  FastAPI: [process.env.PYTHON ?? "python3", "python/server.py"],
};
const PATIENCE_MS = 60_000;

export const launchBrowser = () => chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });

export async function listen(server) {
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return server.address().port;
}

/** Waits until `read` gives `wanted`. */
export async function eventually(read, wanted) {
  const deadline = Date.now() + PATIENCE_MS;
  while (Date.now() < deadline && !isDeepStrictEqual(await read(), wanted)) await setTimeout(20);
  assert.deepEqual(await read(), wanted);
}

export async function startModel() {
  const server = createServer();
  const requests = on(server, "request");
  let replies = 0;

  /** The next request, which must be valid, and the means to answer it. */
  async function next() {
    const [request, response] = (await requests.next()).value;
    const closed = once(response, "close");
    const body = await json(request);
    assert.equal(request.headers.authorization, `Bearer ${KEY}`);
    assert.deepEqual(checkRequest("openai", body), []);
    const head = { id: `r${++replies}`, object: "chat.completion.chunk", created: 1, model: body.model };
    function send(delta, finish_reason = null) {
      const role = response.headersSent ? {} : { role: "assistant" };
      if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
      const choices = [{ index: 0, delta: { ...role, ...delta }, finish_reason }];
      response.write(`data: ${JSON.stringify({ ...head, choices })}\n\n`);
    }
    const end = (reason) => (send({}, reason), response.end("data: [DONE]\n\n"));
    const call = (args) => ({ index: 0, id: "c1", type: "function", function: { name: "clock", arguments: args } });
    return {
      messages: body.messages,
      /** The words of the history, after the system prompt. */
      said: body.messages.slice(1).map(({ content }) => content),
      closed,
      say: (content) => send({ content }),
      finish: (content, reason = "stop") => (send({ content }), end(reason)),
      beginCall: () => send({ tool_calls: [call("{")] }),
      callClock: () => (send({ tool_calls: [call("{}")] }), end("tool_calls")),
      hangUp: () => response.destroy(),
      fail(status, message) {
        response.writeHead(status, { "content-type": "application/json", "retry-after-ms": "1" });
        response.end(JSON.stringify({ error: { message } }));
      },
    };
  }
  return { url: `http://127.0.0.1:${await listen(server)}/v1`, next };
}

/** Pages reach the server through a relay, so that their connections can be cut and the server replaced. */
export async function startApp(command, modelUrl) {
  const folder = mkdtempSync(join(tmpdir(), "chat-"));
  const env = { ...process.env, OPENAI_BASE_URL: modelUrl, OPENAI_API_KEY: KEY, PORT: "0", CONVERSATIONS: folder };
  const sockets = [];
  let child, closed, address;
  let served = "";

  async function start([program, script] = command) {
    const cwd = new URL("..", import.meta.url);
    child = spawn(program, [script], { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
    closed = once(child, "close");
    address = new URL((await Promise.race([once(createInterface(child.stdout), "line"), closed]))[0]);
  }
  const kill = () => (child.kill("SIGKILL"), closed);
  await start();

  const relay = createTcpServer((page) => {
    const ends = [page, connect(address.port, "127.0.0.1")];
    for (const end of ends) end.on("error", () => {}).on("close", () => ends.forEach((each) => each.destroy()));
    page.pipe(ends[1]).pipe(page);
    ends[1].on("data", (bytes) => (served += bytes));
    sockets.push(page);
  });
  return {
    url: `http://127.0.0.1:${await listen(relay)}`,
    start,
    kill,
    /** All that it has sent to any client. */
    served: () => served,
    cut: () => sockets.splice(0).forEach((socket) => socket.destroy()),
    close: async () => (await kill(), rmSync(folder, { recursive: true })),
  };
}

export async function openTab(context, url) {
  const page = await context.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  const box = page.getByLabel("Message");
  const button = (name) => page.getByRole("button", { name, exact: true });
  const texts = (kind = "") => page.locator(`.transcript p${kind}:not(.sent)`).allTextContents();
  await page.goto(url);
  await page.locator('[data-connection="up"]').waitFor();
  return {
    page,
    box,
    button,
    texts,
    type: async (text) => (await box.fill(text), box.press("Enter")),
    shows: (...wanted) => eventually(texts, wanted),
    idle: () => button("Stop").waitFor({ state: "hidden" }),
    alerts: (text) => page.getByRole("alert").getByText(text).waitFor(),
    /** Headless tabs are all visible, so this stands in for going to another and coming back. */
    setHidden: (hidden) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, hidden),
  };
}
