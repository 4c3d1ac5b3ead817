// Real processes on loopback: the host, Chromium and Redis. Each is stopped when the test that started it ends.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const MAIN = fileURLToPath(new URL("../dist/main.js", import.meta.url));
export const COMMAND =
  process.env.SIDELOG_COMMAND ?? fileURLToPath(new URL("../../../target/debug/sidelog", import.meta.url));
const PATIENCE_MS = 60_000;

const directories = mkdtempSync(join(tmpdir(), "cockpit-"));
process.on("exit", () => rmSync(directories, { recursive: true, force: true }));

export const directory = () => mkdtempSync(join(directories, "test-"));

/** Retries `check` until it stops throwing. */
export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(25)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Starts a program and waits for a line of its output that matches `ready`. */
async function start(t, program, args, ready, options) {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"], ...options });
  const closed = once(child, "close");
  const kill = () => (child.kill("SIGKILL"), closed);
  t.after(kill);
  let errors = "";
  child.stderr.on("data", (text) => (errors += text));
  const match = await new Promise((resolve, reject) => {
    createInterface(child.stdout).on("line", (line) => ready.test(line) && resolve(ready.exec(line)));
    closed.then(() => reject(new Error(`${program} ended: ${errors}`)), reject);
  });
  return { match, kill, child, errors: () => errors };
}

/**
 * Later options override the defaults here. It has a home and a directory of its own, so it lists no one's sessions.
 * `url` is the address that it printed, and `at` gives that of a route, with the token.
 */
export async function host(t, args, variables, cwd = directory()) {
  const env = {
    HOME: directory(),
    TMPDIR: directory(),
    SIDELOG_LIBRARY: process.env.SIDELOG_LIBRARY,
    SIDELOG_COMMAND: COMMAND,
    ...variables,
  };
  const all = [MAIN, "--port", "0", ...args];
  const { match, ...running } = await start(t, process.execPath, all, /http:\/\/127\.0\.0\.1:\S+/, { env, cwd });
  const { href: url, origin, port, searchParams } = new URL(match[0]);
  const token = searchParams.get("token");
  const at = (path, query) => `${origin}/${path}?${new URLSearchParams({ token, ...query })}`;
  return { url, origin, port, token, at, ...running };
}

export async function listen(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => void server.close().closeAllConnections?.());
  const { port } = server.address();
  return { port, url: `http://127.0.0.1:${port}/` };
}

export async function redis(t, port) {
  if (!port) {
    const placeholder = createServer();
    ({ port } = await listen(t, placeholder));
    await once(placeholder.close(), "close");
  }
  const args = ["--bind", "127.0.0.1", "--port", `${port}`, "--save", "", "--dir", directory()];
  const { kill, child } = await start(t, "redis-server", args, /Ready to accept connections/);
  return { url: `redis://127.0.0.1:${port}`, port, kill, child };
}

/** A load balancer with one backend. `cut` drops every connection, and `route` chooses where new ones go, if anywhere. */
export async function proxy(t, backend) {
  const sockets = new Set();
  const server = createServer((client) => {
    if (!backend) return client.destroy();
    const upstream = connect(backend.port, "127.0.0.1");
    for (const socket of [client, upstream]) {
      sockets.add(socket);
      socket.on("error", () => {}).on("close", () => [client, upstream].forEach((end) => end.destroy()));
    }
    client.pipe(upstream).pipe(client);
  });
  const route = (next) => void (backend = next);
  const cut = () => [route(), sockets.forEach((socket) => socket.destroy())];
  t.after(cut);
  const { url } = await listen(t, server);
  return { url: url + new URL(backend.url).search, cut, route };
}

export const launch = () => chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });

/** Opens a page, and fails the test if a script on it throws. */
export async function open(t, browser, url, options) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(PATIENCE_MS);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  t.after(async () => {
    await page.close();
    if (errors.length > 0) throw errors[0];
  });
  await page.goto(url);
  return page;
}

export async function ask(page, question) {
  await page.locator("#submit", { hasNotText: "Stop" }).waitFor();
  await page.fill("#question", question);
  await page.press("#question", "Enter");
}

/** What the conversation shows, as a line of kind, state and text for each block. */
export function shown(page) {
  return page.$$eval("#conversation :is(article, .context, .gap)", (blocks) =>
    blocks
      .filter((block) => block.checkVisibility())
      .map((block) => {
        // A closed card repeats a few lines of its output.
        const parts = [...block.childNodes].filter((part) => part.className !== "gist");
        return `${block.className} ${block.dataset.state ?? "-"}: ${parts.map((part) => part.textContent).join("")}`;
      }),
  );
}
