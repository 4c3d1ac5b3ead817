import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { Agent, midTool } from "./agent.js";
import { directory, eventually, host, listen, MAIN } from "./support.js";

async function send(url, { body, ...options } = {}) {
  const [response] = await once(request(url, { agent: false, ...options }).end(body), "response");
  return response;
}

async function status(url, options) {
  const response = await send(url, options);
  response.destroy();
  return response.statusCode;
}

/** The events of a stream, up to the first that `isLast`. */
async function readUntil(response, isLast) {
  const events = [];
  for await (const line of createInterface(response)) {
    if (line.startsWith("data: ")) events.push(JSON.parse(line.slice(6)));
    if (events.length > 0 && isLast(events.at(-1))) break;
  }
  response.destroy();
  return events;
}

const question = { method: "POST", body: '{"question":"Why?"}' };

test("the token is new at each start, unless COCKPIT_TOKEN has one", async (t) => {
  const start = (COCKPIT_TOKEN) => host(t, [new Agent().path], { COCKPIT_TOKEN });
  const [first, second, empty, fixed] = await Promise.all([undefined, undefined, "", "a b&c=é+#"].map(start));
  for (const { url } of [first, second, empty]) assert.match(url, /^http:\/\/127\.0\.0\.1:\d+\/\?token=[0-9a-f]{48}$/);
  assert.notEqual(first.token, second.token);
  assert.equal(await status(empty.at("", { token: "" })), 403);
  assert.deepEqual([fixed.token, await status(fixed.url)], ["a b&c=é+#", 200]);
});

test("without the token nothing is served but scripts and the style sheet, and the key is not spent", async (t) => {
  let asked = 0;
  const model = await listen(
    t,
    createServer((_, response) => (asked++, response.end())),
  );
  const { origin, token, at } = await host(t, [midTool().path, "--to", "openai", "--endpoint", model.url]);
  const { thread } = JSON.parse(await text(await send(at("ask"), question)));
  await eventually(() => assert.equal(asked, 1));
  const routes = [[""], ["events"], ["sessions"], ["threads"], ["stop", { method: "POST" }], ["ask", question]];
  const wrong = ["", token.slice(0, -1), `${token}0`, `${token.slice(0, -1)}x`];
  for (const [path, options] of routes) {
    for (const url of [`${origin}/${path}?thread=${thread}`, ...wrong.map((token) => at(path, { thread, token }))]) {
      const response = await send(url, options);
      assert.equal(response.statusCode, 403, url);
      assert.match(await text(response), /^The token is .* Open the address that the cockpit printed/);
    }
  }
  assert.equal(asked, 1);
  for (const [path, options] of routes) {
    assert.equal(await status(at(path, { thread }), options), path === "stop" ? 204 : 200, path);
  }
  for (const path of ["style.css", "main.js", "markdown-it.js"]) {
    const response = await send(`${origin}/${path}`);
    assert.deepEqual([response.statusCode, (await text(response)).includes(token)], [200, false]);
  }
});

test("a request that fails is reported without its token", async (t) => {
  const [HOME, cwd] = [directory(), realpathSync(directory())];
  const folder = join(HOME, ".claude/projects", cwd.replace(/[^a-z0-9]/gi, "-"));
  const line = { type: "user", uuid: "u", sessionId: "s", cwd, message: { role: "user", content: "Hi" } };
  mkdirSync(folder, { recursive: true });
  const { origin, token, at, errors } = await host(t, [new Agent().path], { HOME }, cwd);
  assert.equal(await status(`${origin}//&token=${token}:x`), 400);
  // The list is kept for a moment, so a session that has just been deleted is found and then fails to open.
  await eventually(async () => {
    writeFileSync(join(folder, "s.jsonl"), `${JSON.stringify(line)}\n`);
    assert.match(await text(await send(at("sessions"))), /"id":"s"/);
    rmSync(join(folder, "s.jsonl"));
    assert.equal(await status(at("events", { session: "s" })), 500);
  });
  await eventually(() => assert.match(errors(), /^GET \/events: /m));
  assert.ok(!errors().includes(token), errors());
});

test("only loopback names and the page's own origin are served", async (t) => {
  const { url, at, port } = await host(t, [new Agent().path, "--origin", "https://cockpit.example"]);
  const cases = [
    [200, {}],
    [200, { Host: `localhost:${port}`, Origin: `http://localhost:${port}` }],
    [200, { Origin: "https://cockpit.example" }],
    [200, { Host: "cockpit.example", Origin: "https://cockpit.example" }],
    [403, { Host: `other.example:${port}` }],
    [403, { Host: `localhost.other.example:${port}` }],
    [403, { Origin: "https://other.example" }],
    [403, { Origin: "http://127.0.0.1:1" }],
    [403, { Origin: "null" }],
  ];
  for (const [expected, headers] of cases) {
    const statuses = [url, at("events")].map((to) => status(to, { headers }));
    statuses.push(status(at("ask"), { ...question, headers }));
    assert.deepEqual(await Promise.all(statuses), [expected, expected, expected], JSON.stringify(headers));
  }
});

test("a body that is too large, unbounded or not a question is refused", async (t) => {
  const url = (await host(t, [new Agent().user("Hi").path])).at("ask");
  assert.equal(await status(url, { method: "POST", headers: { "Content-Length": 64 * 1024 + 1 } }), 413);
  assert.equal(await status(url, { ...question, headers: { "Transfer-Encoding": "chunked" } }), 411);
  for (const body of ["", "{", "null", "[]", '{"question":1}', '{"question":" "}', '{"question":"\\u0000"}']) {
    assert.equal(await status(url, { method: "POST", body }), 400, body);
  }
  assert.match(await text(await send(url, question)), /^{"refusal":".*--to/);
  const unknownThread = await send(url, { method: "POST", body: '{"question":"Why?","thread":"gone"}' });
  assert.match(await text(unknownThread), /has been deleted/);
});

test("a page cannot name a file, only a session that is listed", async (t) => {
  const [{ at }, other] = [await host(t, [new Agent().path]), new Agent().user("Private")];
  assert.equal(await status(at("events", { session: other.path })), 404);
});

test("a session is copied to disk only with --history", async (t) => {
  const checkout = fileURLToPath(new URL("..", import.meta.url));
  const inCheckout = () =>
    readdirSync(checkout, { withFileTypes: true })
      .filter((entry) => entry.isDirectory() && entry.name !== "node_modules")
      .flatMap(({ name }) => readdirSync(join(checkout, name)).map((file) => join(checkout, name, file)))
      .map((path) => [path, statSync(path).mtimeMs]);
  const [agent, before] = [new Agent().user("Private").end(), inCheckout()];
  const [HOME, TMPDIR, cwd, history] = [directory(), directory(), directory(), directory()];
  const { at } = await host(t, [agent.path], { HOME, TMPDIR }, cwd);
  await readUntil(await send(at("events")), (event) => event.blocks?.[0]?.text === "Private");

  // A host that starts later has written its copy, so the first has had the time to.
  await host(t, [agent.path, "--history", history]);
  await eventually(() => assert.match(readFileSync(join(history, "cockpit-test.jsonl"), "utf8"), /Private/));
  assert.deepEqual([...readdirSync(HOME), ...readdirSync(TMPDIR), ...readdirSync(cwd)], []);
  assert.deepEqual(inCheckout(), before);
});

test("a client that stops reading holds nobody up, and catches up from the log", async (t) => {
  const agent = new Agent();
  const { at } = await host(t, [agent.path, "--backlog", "10"]);
  const slow = await send(at("events"));
  const isLast = (event) => event.blocks?.at(-1)?.text === "Last";
  const quick = readUntil(await send(at("events")), isLast);

  // More than the sockets between them can hold.
  for (let turn = 0; turn < 24; turn++) agent.user(`${turn} ${"x".repeat(1 << 20)}`).end();
  for (let turn = 24; turn < 48; turn++) agent.user(`${turn}`).end();
  agent.user("Last");
  await quick;

  const redrawn = (await readUntil(slow, isLast)).at(-1);
  assert.deepEqual([redrawn.t, redrawn.from], ["replace", 0]);
  const texts = redrawn.blocks.map(({ text }) => text.split(" ")[0]);
  assert.deepEqual(texts, [...Array.from({ length: 48 }, (_, turn) => `${turn}`), "Last"]);
});

test("a mistake on the command line is named", async (t) => {
  const { port } = await host(t, [new Agent().path]);
  const cases = [
    [2, /--port must be/, "--port", "http"],
    [2, /--backlog must be/, "--backlog", "1"],
    [2, /--history must name a directory/, "--history", ""],
    [2, /--replica needs --redis/, "--replica", "test"],
    [2, /--endpoint must be a full URL/, "--endpoint", "localhost:8080"],
    [2, /--provider must be one of/, "--provider", "toString"],
    [2, /--timeout must be/, "--timeout", "0"],
    [2, /Unknown option '--colour'/, "--colour"],
    [1, /absent\.jsonl/, join(directory(), "absent.jsonl")],
    [1, /address already in use/, "--port", port],
  ];
  for (const [expected, message, ...args] of cases) {
    const env = { HOME: directory(), SIDELOG_LIBRARY: process.env.SIDELOG_LIBRARY };
    const { status, stderr } = spawnSync(process.execPath, [MAIN, ...args], { encoding: "utf8", env });
    assert.match(stderr, message);
    assert.equal(status, expected, stderr);
  }
});
