import assert from "node:assert/strict";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { appendFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { corpus } from "../../../bindings/node/test/support.js";
import { Agent, Home, midTool, transcript } from "./agent.js";
import { endpoint } from "./endpoint.js";
import { ask, directory, eventually, host, launch, listen, open, shown } from "./support.js";

const browser = await launch();
after(() => browser.close());

const MARKUP = `<img src=x onerror="document.title='run'"><script>alert(1)</script>\n\ndata: {"t":"reset"}\n\n&amp;`;

test("the sample replays to the middle of a tool call", async (t) => {
  const page = await open(t, browser, (await host(t, [])).url);
  await page.locator('.tool[data-state="running"]', { hasText: /npm testrunning/ }).waitFor();
  const kinds = (await shown(page)).map((line) => line.split(/[ :]/)[0]).join(" ");
  assert.equal(
    kinds,
    "user context reasoning assistant tool reasoning tool assistant user reasoning assistant tool permission tool",
  );
  await page.getByText("684 tokens").waitFor();
  await page.getByText("The replay is over").waitFor();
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
  assert.deepEqual(await texts(".output :is(.removed, .added)"), ["-1.005\n", "+1.01\n"]);
  assert.equal((await texts(".output"))[1], "total.py");
});

test("markup shows as text wherever it comes from", async (t) => {
  const agent = new Agent().user(MARKUP).interject(MARKUP, { kind: "plugin", plugin: "p" }).think(MARKUP).say(MARKUP);
  agent.call("c1", MARKUP, MARKUP).add("approval/asked", { id: "a1", reason: MARKUP }).result("c1", MARKUP);
  agent.add("todo/write", { todos: [{ content: MARKUP, status: "pending" }] });
  const model = await endpoint(t);
  const page = await open(t, browser, (await host(t, [agent.path, "--to", "openai", "--endpoint", model.url])).url);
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
    // Markdown reads an entity, and joins paragraphs in its own way.
    assert.ok((await page.textContent(place)).startsWith(MARKUP.split("\n")[0]), place);
  }
  assert.equal(await page.locator("body :is(img, script)").count(), 0);
});

test("a reply is Markdown that can neither run script nor fetch anything, and output has no colour codes", async (t) => {
  const links =
    "[web](https://example.invalid/) [script](javascript:alert(1)) [own](/events) ![p](http://127.0.0.1:1/p)";
  const agent = new Agent().user("**Mine**").say(`**Bold** ${links}\n\n\`\`\`js\na < b\n\`\`\``).call("c1", "npm test");
  agent.result("c1", "\x1b[32m12 passed\x1b[0m");
  const page = await open(t, browser, (await host(t, [agent.path])).url);
  assert.deepEqual(
    [await page.textContent(".assistant strong"), await page.textContent("pre code")],
    ["Bold", "a < b\n"],
  );
  assert.deepEqual([await page.textContent(".user"), await page.textContent(".output")], ["**Mine**", "12 passed"]);
  const targets = await page.$$eval("main a", (links) => links.map((link) => link.href));
  assert.deepEqual(
    [targets, await page.locator("img").count()],
    [["https://example.invalid/", "http://127.0.0.1:1/p"], 0],
  );
});

test("a copy of a session shows a command as the user's, and tells of a damaged line", async (t) => {
  const path = join(directory(), "s.jsonl");
  const image = { type: "image", source: { type: "url", url: "http://127.0.0.1:1/cat.png" } };
  writeFileSync(path, transcript("/", [[image], "A cat.", "<command-name>/review</command-name>"]));
  const page = await open(t, browser, (await host(t, [path])).url);
  await page.getByText("Not known to run: its log stops in a turn").waitFor();
  assert.deepEqual(await shown(page), [
    "user complete: [A picture that cannot be shown here]",
    "assistant complete: A cat.",
    "user complete: /review",
  ]);
  appendFileSync(path, '{"type":"us\n');
  await page.getByRole("alert").getByText("line 4").waitFor();
});

test("this directory's sessions are listed, and one opens and reloads with the token and no cookie", async (t) => {
  const home = new Home();
  home.session("s", "Fix the <b>total</b>.", "Fixed.");
  const { url, at } = await host(t, [midTool().path], { HOME: home.HOME, COCKPIT_TOKEN: "a b&c=é+#" }, home.cwd);
  const page = await open(t, browser, url);
  await page.click("#session");
  await page.getByRole("link", { name: "claude-code · ended · Fix the <b>total</b>." }).click();
  await page.getByText("Fixed.").waitFor();
  await page.reload();
  await page.getByText("Fixed.").waitFor();
  assert.deepEqual(await page.context().cookies(), []);
  await page.goto(at("", { session: "gone" }));
  await page.getByText("This directory has no such session.").waitFor();
});

test("an address without the token says which one to open, even in a browser that has been there", async (t) => {
  const { url, origin } = await host(t, [midTool().path]);
  const page = await open(t, browser, url);
  await page.getByText("Connected").waitFor();
  await page.goto(origin);
  assert.match(await page.textContent("body"), /Open the address that the cockpit printed/);
});

test("another site is sent no Referer, which would hold the token", async (t) => {
  const referers = new Map();
  const other = await listen(
    t,
    createServer(({ url, headers }, response) => (referers.set(url, headers.referer), response.end("another site"))),
  );
  const agent = new Agent().user("Where?").say(`[Here](${other.url}link)`).end();
  const page = await open(t, browser, (await host(t, [agent.path])).url);
  await page.click("main a");
  await eventually(() => assert.ok(referers.has("/link")));
  // A link has a `rel` of its own. This way out has only the page's policy.
  await page.evaluate((url) => location.assign(url), `${other.url}script`);
  await eventually(() => assert.ok(referers.has("/script")));
  assert.deepEqual([referers.get("/link"), referers.get("/script")], [undefined, undefined]);
});

const codex = corpus("codex");
test("the reader's place and an open card stay as a real rollout grows", { skip: codex.skip }, async (t) => {
  const lines = readFileSync(join(codex.dir, "interrupted-0.40.jsonl"), "utf8").split(/(?<=\n)/);
  const path = join(directory(), "rollout.jsonl");
  writeFileSync(path, lines.slice(0, 700).join(""));
  const { url } = await host(t, [path]);
  const page = await open(t, browser, url);
  await page.locator("section:last-child .tool").first().waitFor();
  await eventually(async () => assert.equal(await page.locator("section:empty").count(), 0));
  const card = await page.locator(".tool summary").nth(20).elementHandle();
  await card.click();
  const place = () => card.evaluate((it) => [Math.round(it.getBoundingClientRect().top), it.parentNode.open]);
  const before = await place();
  for (const line of lines.slice(700)) await appendFile(path, line);
  appendFileSync(path, '{"type":"response_item","payload":{"type":"message","role":"user","content":"The end."}}\n');
  await page.getByText("The end.").waitFor();
  assert.deepEqual(await place(), [before[0], true]);
});

test("a long session is all drawn in the end, and a rewind takes back groups that are not drawn yet", async (t) => {
  const path = join(directory(), "s.jsonl");
  writeFileSync(
    path,
    transcript(
      "/",
      Array.from({ length: 1200 }, (_, nth) => `Message ${nth}`),
    ),
  );
  const { url } = await host(t, [path]);
  const page = await open(t, browser, url);
  await eventually(async () => assert.equal(await page.locator("main article").count(), 1200));
  await page.reload();
  appendFileSync(path, transcript("/", ["", "", "Again"]).split("\n")[2].replace('"u2"', '"again"') + "\n");
  const expected = ["user complete: Message 0", "assistant complete: Message 1", "user complete: Again"];
  await eventually(async () =>
    assert.deepEqual([await shown(page), await page.locator("section").count()], [expected, 1]),
  );
});

test("eight tabs of one browser all follow the log, and can still ask", async (t) => {
  const [agent, context] = [midTool(), await browser.newContext()];
  const [{ url }, tabs] = [await host(t, [agent.path]), []];
  while (tabs.length < 8) tabs.push(await open(t, context, url));
  agent.result("c1", "12 passed");
  for (const tab of tabs) await tab.locator(".gist", { hasText: "12 passed" }).waitFor();
  await ask(tabs.at(-1), "Why?");
  await tabs.at(-1).locator("#error", { hasText: "--to" }).waitFor();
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
  agent.say(`${"line\n".repeat(200)}bottom`);
  await page.getByText("bottom").waitFor();
  await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
  assert.ok((await below()) > 3000);
  await page.click("#latest");
  await eventually(async () => assert.ok((await below()) < 2));
});

test("a page of another origin can neither read the stream nor post a question, even with the token", async (t) => {
  const asked = [];
  const model = await listen(
    t,
    createServer((request, response) => (asked.push(request.url), response.end())),
  );
  const { url, at } = await host(t, [midTool().path, "--to", "openai", "--endpoint", model.url]);
  const other = await listen(
    t,
    createServer((_, response) => response.end("another site")),
  );

  const routes = { events: at("events"), ask: at("ask") };
  const attempt = async (from) =>
    (await open(t, browser, from)).evaluate(async ({ events, ask }) => {
      const source = new EventSource(events);
      const read = await new Promise((resolve) => (source.onmessage = source.onerror = ({ type }) => resolve(type)));
      // This kind of request is sent without asking the server first.
      const post = { method: "POST", mode: "no-cors", body: '{"question":"Why?"}' };
      await fetch(ask, post).then(
        (response) => response.text(),
        () => {},
      );
      return read;
    }, routes);
  assert.equal(await attempt(other.url), "error");
  assert.equal(await attempt(url), "message");
  await eventually(() => assert.equal(asked.length, 1));
});
