// What a tap costs a Node agent, as rows for the benchmark's table: node --expose-gc tap.mjs [PART].
// Replies come from memory, one event at a time, so the baseline is the SDK's own work with no network in it.
import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { Log, Tap, Taps } from "../../bindings/node/dist/index.js";
import { OpenAI } from "../../bindings/node/node_modules/openai/index.mjs";

const RUNS = 41;
const CHUNK_RUNS = 101;
const CHUNKS = 2000;
const TURNS = 300;
const PROMPT_BYTES = 20_000;
const ASKED_BYTES = 4_200_000;
const ASKED_MESSAGES = 1001;
const PAGES = 500;
const IDLE_MS = 16_000;
const STALLED = 100;
const STORED = 1000;
const baseURL = "http://127.0.0.1/v1";

/**
 * @param {{ content?: string }} delta
 * @param {string | null} finish_reason
 */
function event(delta, finish_reason = null) {
  const chunk = { id: "chatcmpl-0123456789abcdefghijklmnopqrs", object: "chat.completion.chunk", created: 1790000000 };
  const choices = [{ index: 0, delta, logprobs: null, finish_reason }];
  return `data: ${JSON.stringify({ ...chunk, model: "gpt-5", choices })}\n\n`;
}

/**
 * @param {number} words
 * @returns {typeof fetch}
 */
function replying(words) {
  const said = Array.from({ length: words }, (_, number) => event({ content: `w${number} ` }));
  const events = [...said, event({}, "stop"), "data: [DONE]\n\n"].map((text) => new TextEncoder().encode(text));
  return async () => {
    let next = 0;
    const pull = (controller) => (next < events.length ? controller.enqueue(events[next++]) : controller.close());
    return new Response(new ReadableStream({ pull }, { highWaterMark: 0 }));
  };
}

/** This process's time on the processor so far, with that of its collector's threads. */
function microseconds() {
  const { user, system } = process.cpuUsage();
  return user + system;
}

const verdict = (isMet) => (isMet ? "met" : "**missed**");

/** @param {(directory: string) => Promise<void>} work */
async function inDirectory(work) {
  const directory = mkdtempSync(join(tmpdir(), "sidelog-"));
  await work(directory).finally(() => rmSync(directory, { recursive: true }));
}

/** @param {typeof globalThis.fetch} fetch */
async function readReply(fetch) {
  const { completions } = new OpenAI({ baseURL, apiKey: "none", fetch }).chat;
  const messages = [{ role: "user", content: "Go on." }];
  for await (const chunk of await completions.create({ model: "gpt-5", messages, stream: true })) void chunk;
}

/**
 * The two take turns, so that both meet the same noise. `ours` returns what to do once its time has been taken.
 * @param {{ what: string, against: string, hasTarget?: boolean }} row
 * @param {() => Promise<void>} baseline
 * @param {(run: number) => Promise<() => void>} ours
 */
async function costOfAChunk({ what, against, hasTarget = true }, baseline, ours) {
  const [plain, added] = [[], []];
  for (let run = 0; run < CHUNK_RUNS; run++) {
    const start = microseconds();
    await baseline();
    const middle = microseconds();
    const finish = await ours(run);
    added.push((microseconds() - middle - (middle - start)) / CHUNKS);
    plain.push((middle - start) / CHUNKS);
    finish();
  }
  const [cost, own] = [added, plain].map((samples) => samples.sort((a, b) => a - b)[CHUNK_RUNS >> 1]);
  console.log(
    `| Node: what ${what} adds to a chunk | ${cost.toFixed(2)} µs | ${own.toFixed(1)} µs, \`openai\` ${against} ` +
      `| ${((100 * cost) / own).toFixed(1)}% | ${hasTarget ? `10%: ${verdict(cost < 0.1 * own)} ` : ""}|`,
  );
}

/** Before Node 24, the first use of any AsyncLocalStorage slows every promise from then on. So turns come last. */
async function costsOfAChunk(directory) {
  const fetch = replying(CHUNKS);
  const alone = () => readReply(fetch);
  const check = (tap) => assert.ok(JSON.stringify(tap.sideRequest("Well?")).includes(`w${CHUNKS - 1}`));
  const tapped = async (path) => {
    const tap = new Tap({ fetch, path });
    await readReply(tap.fetch);
    return () => (check(tap), tap.close());
  };
  await costOfAChunk({ what: "a tap", against: "alone" }, alone, () => tapped());
  const saved = (run) => tapped(join(directory, `${run}`));
  await costOfAChunk({ what: "a tap with a file", against: "alone" }, alone, saved);

  const storage = new AsyncLocalStorage();
  const stored = () => storage.run({}, alone).finally(() => storage.disable());
  const row = { what: `any AsyncLocalStorage of Node ${process.versions.node}`, against: "alone", hasTarget: false };
  await costOfAChunk(row, alone, () => stored().then(() => () => {}));

  const taps = new Taps({ fetch, store: directory });
  const inTurn = async (run) => {
    await taps.turn(`${run}`, () => readReply(taps.fetch));
    return () => check(taps.get(`${run}`));
  };
  const aside = () => taps.aside(alone);
  await costOfAChunk({ what: "a turn on a directory", against: "in an AsyncLocalStorage" }, aside, inTurn);
  await taps.close();
}

/** One short turn of the conversation `id`. */
function greet(taps, id, content = "Hello.") {
  const body = JSON.stringify({ model: "gpt-5", stream: true, messages: [{ role: "user", content }] });
  const init = { method: "POST", headers: { "content-type": "application/json" }, body };
  return taps.turn(id, async () => (await taps.fetch(`${baseURL}/chat/completions`, init)).text());
}

/** Each page has a conversation of its own. The time is long enough to have everyone's keep-alive in it. */
async function idlePages(where, store) {
  const [taps, left] = [new Taps({ store, fetch: replying(20) }), new AbortController()];
  const pages = [];
  for (let page = 0; page < PAGES; page++) {
    await greet(taps, `${page}`);
    const { body } = taps.get(`${page}`).log.sseResponse({ as: "web" });
    pages.push(assert.rejects(body.pipeTo(new WritableStream(), left), { name: "AbortError" }));
  }
  await sleep(1000);
  const start = microseconds();
  await sleep(IDLE_MS);
  const share = (microseconds() - start) / (10 * IDLE_MS);
  left.abort();
  await Promise.all(pages);
  await taps.close();
  console.log(
    `| Node: ${PAGES} idle pages, ${where} | ${share.toFixed(1)}% of a core | | | 5%: ${verdict(share < 5)} |`,
  );
}

async function idlePagesOnRedis() {
  const service = await import("../../tests/tap/service.js");
  const cleanups = [];
  const { client } = await service.redis({ after: (cleanup) => cleanups.unshift(cleanup) });
  await idlePages("on Redis", client);
  for (const cleanup of cleanups) await cleanup();
}

async function settledMemory() {
  for (let round = 0; round < 3; round++) await sleep(20, globalThis.gc());
  const { rss, heapUsed, external } = process.memoryUsage();
  return { rss, live: heapUsed + external };
}

/** Each client has taken the first piece of a long log, still holds it, and reads no more. */
async function stalledPages() {
  const log = new Log({ format: "claude-code" });
  for (let number = 0; number < 4000; number++) {
    const content = [{ type: "text", text: "word ".repeat(1000) }];
    const message = { id: `m${number}`, model: "m", content, stop_reason: "end_turn" };
    const [uuid, parentUuid] = [`u${number}`, number ? `u${number - 1}` : null];
    log.appendEvent({ parentUuid, type: number % 2 ? "assistant" : "user", uuid, sessionId: "s", message });
  }
  const stall = async () => {
    const reader = log.sseResponse({ as: "web" }).body.getReader();
    return { reader, piece: await reader.read() };
  };
  const pages = [await stall()];
  const before = await settledMemory();
  while (pages.length <= STALLED) pages.push(await stall());
  const after = await settledMemory();
  const each = Math.max(after.rss - before.rss, after.live - before.live) / STALLED / 1e6;
  await Promise.all(pages.map(({ reader }) => reader.cancel()));
  log.close();
  console.log(`| Node: a stalled page | ${each.toFixed(2)} MB | 20 MB, the log | | 1 MB: ${verdict(each < 1)} |`);
}

async function storedConversations(store) {
  const taps = new Taps({ store, fetch: replying(20) });
  const memoryAfter = async (from, to) => {
    for (let number = from; number < to; number++) {
      await nextTurn(await greet(taps, `${number}`, "x".repeat(PROMPT_BYTES)));
    }
    return settledMemory();
  };
  const [few, many] = [await memoryAfter(0, STORED), await memoryAfter(STORED, 10 * STORED)];
  await taps.close();
  for (const [kind, name] of Object.entries({ live: "live JavaScript memory", rss: "resident memory" })) {
    const ratio = many[kind] / few[kind];
    console.log(
      `| Node: ${name} with ${10 * STORED} stored conversations | ${(many[kind] / 1e6).toFixed(0)} MB ` +
        `| ${(few[kind] / 1e6).toFixed(0)} MB, with ${STORED} | ${ratio.toFixed(2)}x | 1.1x: ${verdict(ratio < 1.1)} |`,
    );
  }
}

/**
 * @param {typeof globalThis.fetch} fetch
 * @returns {Promise<number[]>} The size of each request.
 */
async function converse(fetch) {
  const [messages, sizes, headers] = [[], [], { "content-type": "application/json" }];
  for (let turn = 0; turn < TURNS; turn++) {
    messages.push({ role: "user", content: `${turn} `.padEnd(PROMPT_BYTES, "x") });
    const body = JSON.stringify({ model: "gpt-5", stream: true, messages });
    await (await fetch(`${baseURL}/chat/completions`, { method: "POST", headers, body })).text();
    messages.push({ role: "assistant", content: "w0 " });
    sizes.push(body.length);
    globalThis.gc();
  }
  return sizes;
}

async function memory() {
  const fetch = replying(1);
  await converse(fetch);
  const before = process.memoryUsage.rss();
  const tap = new Tap({ fetch });
  const sizes = await converse(tap.fetch);
  const ours = process.memoryUsage.rss() - before;
  assert.equal(tap.sideRequest("Well?").kept, 2 * TURNS - 1);
  tap.close();
  const [sum, last] = [sizes.reduce((a, b) => a + b), sizes.at(-1)];
  console.log(
    `| Node: a tap's memory after ${TURNS} requests of ${(sum / 1e6).toFixed(0)} MB in all ` +
      `| ${(ours / 1e6).toFixed(1)} MB | ${(last / 1e6).toFixed(1)} MB, the conversation ` +
      `| ${(ours / last).toFixed(1)}x | |`,
  );
}

/**
 * The longest that the event loop waits while `work` runs, in milliseconds.
 * @param {() => unknown} work
 */
async function longestHold(work) {
  let [last, longest] = [performance.now(), 0];
  const tick = () => {
    const now = performance.now();
    [last, longest] = [now, Math.max(longest, now - last)];
  };
  let next = setImmediate(function again() {
    tick();
    next = setImmediate(again);
  });
  await work();
  clearImmediate(next);
  tick();
  return longest;
}

async function holdOfAsk() {
  const reply = replying(20);
  // A `Request` takes in the body as `fetch` does, and a reply comes in a later turn of the loop.
  const tap = new Tap({ fetch: async (url, init) => (await nextTurn(new Request(url, init)), reply()) });
  const messages = Array.from({ length: ASKED_MESSAGES }, (_, number) => ({
    role: number % 2 ? "assistant" : "user",
    content: `${number} `.padEnd(ASKED_BYTES / ASKED_MESSAGES, 'a "line" of text\n'),
  }));
  const body = JSON.stringify({ model: "gpt-5", stream: true, messages });
  const init = { method: "POST", headers: { "content-type": "application/json" }, body };
  await (await tap.fetch(`${baseURL}/chat/completions`, init)).text();
  const ask = async () => {
    let answer = "";
    for await (const text of tap.ask("Well?")) answer += text;
    assert.match(answer, /w19/);
  };
  const [held, built] = [[], []];
  for (let run = 0; run < RUNS; run++) {
    globalThis.gc();
    built.push(await longestHold(() => tap.sideRequest("Well?")));
    globalThis.gc();
    held.push(await longestHold(ask));
  }
  tap.close();
  const [ours, baseline] = [held, built].map((samples) => samples.sort((a, b) => a - b)[RUNS >> 1]);
  console.log(
    `| Node: the longest that \`ask\` holds the event loop, on ${(body.length / 1e6).toFixed(0)} MB ` +
      `| ${ours.toFixed(1)} ms | ${baseline.toFixed(1)} ms, \`sideRequest\` once ` +
      `| ${(ours / baseline).toFixed(2)}x | 1.5x: ${ours <= 1.5 * baseline ? "met" : "**missed**"} |`,
  );
}

const parts = {
  memory,
  ask: holdOfAsk,
  chunk: () => inDirectory(costsOfAChunk),
  stalled: stalledPages,
  stored: () => inDirectory(storedConversations),
  idle: () => inDirectory((directory) => idlePages("on a directory", directory)),
  redis: idlePagesOnRedis,
};

// Each has a process of its own, so that none meets the memory that another has left.
const [part] = process.argv.slice(2);
if (part) await parts[part]();
for (const name of part ? [] : Object.keys(parts)) {
  execFileSync(process.execPath, ["--expose-gc", process.argv[1], name], { stdio: "inherit" });
}
