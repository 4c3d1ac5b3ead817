// Counts the DOM writes that Chromium makes to reopen a session, and to replay the same events as they were streamed.
// A write is one MutationObserver record. The log has the shape of the other benchmarks': each turn has four steps of
// 80 deltas and a tool call.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { appendFileSync, readFileSync } from "node:fs";
import { EventBus, sseFrames } from "sidelog";
import { Session } from "./dist/session.js";
import { Sessions } from "./dist/sessions.js";
import { cockpitServer } from "./dist/server.js";
import { SideThreads } from "./dist/side.js";
import { file } from "./dist/source.js";
import { Agent } from "./test/agent.js";
import { directory, host, launch, listen, shown } from "./test/support.js";

const EVENTS = 5000;
const TARGET = 10;

function turn(agent, deltas) {
  agent.user("Go on.");
  for (let step = 0; step < 4; step++) {
    const id = `call_${agent.events}`;
    agent.say("ab ".repeat(deltas)).call(id, "npm test").result(id, "ok\n".repeat(60));
  }
  agent.end();
}

const recorded = new Agent();
while (recorded.events < EVENTS) turn(recorded, 80);
const [, ...lines] = readFileSync(recorded.path, "utf8").trimEnd().split("\n");

// The bus has room for every event, and is numbered from the clock as the host's is.
const [capacity, lastSeq] = [2 * EVENTS, Date.now() * 1000];
const bus = new EventBus({ capacity, lastSeq });
const source = { ...(await file(new Agent().path)), env: { HOME: directory() } };
const session = new Session({ source, bus, capacity });
for (const line of lines) {
  appendFileSync(source.path, `${line}\n`);
  session.update(await source.log.refresh());
}
session.report("End of the benchmark");
const sessions = new Sessions({ capacity });
sessions.keep("bench", { feed: session, source, session });
sessions.list = () => [];

const cleanups = [];
const run = { after: (cleanup) => cleanups.push(cleanup) };
const token = randomUUID();
const threads = new SideThreads([]);
const { url } = await listen(run, cockpitServer({ sessions, threads, streams: new Map(), token }));
const browser = await launch();

/** Opens the page. With `body`, that is its event stream instead of the host's. */
async function reopen(body) {
  const page = await browser.newPage();
  if (body) await page.route("**/events?*", (route) => route.fulfill({ contentType: "text/event-stream", body }));
  await page.addInitScript(() => {
    globalThis.writes = 0;
    const everything = { subtree: true, childList: true, characterData: true, attributes: true };
    const observer = new MutationObserver((records) => (globalThis.writes += records.length));
    // Parsing is over, and the page's module has yet to run.
    document.addEventListener("readystatechange", () => observer.observe(document, everything), { once: true });
  });
  await page.goto(`${url}?token=${token}`);
  await page.getByText("End of the benchmark").waitFor();
  await page.waitForFunction(() => !document.querySelector("section:empty"));
  return { writes: await page.evaluate(() => globalThis.writes), blocks: await shown(page) };
}

try {
  const ours = await reopen();
  const raw = await reopen(`retry: 3600000\n\n${sseFrames({ events: bus.since() })}`);
  assert.deepEqual(ours.blocks, raw.blocks);
  const ratio = raw.writes / ours.writes;
  const row = [
    `Reopen a session of ${bus.length.toLocaleString("en")} streamed events in Chromium`,
    `${ours.writes} DOM writes`,
    `${raw.writes} DOM writes, the same events replayed raw`,
    `${ratio.toFixed(1)}x fewer`,
    `${TARGET}x: ${ratio >= TARGET ? "met" : "**missed**"}`,
  ];
  console.log(`| ${row.join(" | ")} |`);

  const long = new Agent();
  while (long.events < 40_000) turn(long, 1);
  long.user("The last question.");
  const [page, start] = [await browser.newPage(), performance.now()];
  await page.goto((await host(run, [long.path])).url);
  await page.getByText("The last question.").waitFor();
  console.log(
    `| Start the cockpit on 40,000 events, and see their end | ${Math.round(performance.now() - start)} ms | | | |`,
  );
} finally {
  await browser.close();
  for (const cleanup of cleanups) cleanup();
}
