// Fresh projects on the packed tarball, the programs that run in them, and Chromium. All of it stays on loopback.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify, stripVTControlCharacters } from "node:util";
import { chromium } from "playwright-core";
import { scratch } from "../../bindings/node/test/support.js";

export * from "../../bindings/node/test/support.js";

/** A user's environment names no library. */
const env = { ...process.env, SIDELOG_LIBRARY: undefined, NEXT_TELEMETRY_DISABLED: "1" };

/** Resolves to what the program prints, and rejects if it fails. */
export async function run(cwd, program, ...args) {
  try {
    return (await promisify(execFile)(program, args, { cwd, env })).stdout;
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`, { cause: error });
  }
}

/** A copy of the folder `name`, outside the repository, with the tarball installed. */
export async function freshProject(t, name) {
  assert.ok(process.env.SIDELOG_TARBALL, "SIDELOG_TARBALL must name the packed package; .ci/web sets it");
  const dir = scratch(t);
  cpSync(join(import.meta.dirname, name), dir, { recursive: true });
  await run(dir, "npm", "install", "--prefer-offline", "--no-audit", process.env.SIDELOG_TARBALL);
  return dir;
}

/** Runs a Node program until the test ends, and gives the URL that it prints. */
export async function startServer(t, cwd, args, settings = {}) {
  const server = spawn(process.execPath, args, { cwd, env: { ...env, ...settings }, stdio: ["ignore", "pipe", 2] });
  t.after(() => server.kill());
  for await (const line of createInterface(server.stdout)) {
    const [url] = stripVTControlCharacters(line).match(/http:\/\/127\.0\.0\.1:\d+/) ?? [];
    if (url) return url;
  }
  assert.fail(`${args[0]} ended before it listened`);
}

export async function listen(t, handler) {
  const server = createServer(handler);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

export async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return String(port);
}

export async function newPage(t) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
  t.after(() => browser.close());
  const page = await browser.newPage();
  page.on("pageerror", (error) => t.diagnostic(`in the page: ${error}`));
  return page;
}

/** A model that streams `pieces` to every request, which it keeps. */
export async function startModel(t, pieces) {
  const requests = [];
  const url = await listen(t, async (request, response) => {
    requests.push(JSON.parse(Buffer.concat(await request.toArray())));
    response.writeHead(200, { "content-type": "text/event-stream" });
    const send = (choice) => response.write(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`);
    for (const content of pieces) send({ delta: { role: "assistant", content } });
    send({ delta: {}, finish_reason: "stop" });
    response.end("data: [DONE]\n\n");
  });
  return { url: `${url}/v1/chat/completions`, requests };
}
