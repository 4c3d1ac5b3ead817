// What a tap costs a Node agent, as rows for the benchmark's table: node --expose-gc tap.mjs.
// Replies come from memory, one event at a time, so the baseline is the SDK's own work with no network in it.
import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Tap } from "../../bindings/node/dist/index.js";
import { OpenAI } from "../../bindings/node/node_modules/openai/index.mjs";

const RUNS = 41;
const CHUNKS = 2000;
const TURNS = 300;
const PROMPT_BYTES = 20_000;
const ASKED_BYTES = 4_200_000;
const ASKED_MESSAGES = 1001;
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

/** @param {typeof globalThis.fetch} fetch */
async function microsecondsAChunk(fetch) {
  const { completions } = new OpenAI({ baseURL, apiKey: "none", fetch }).chat;
  const start = performance.now();
  const messages = [{ role: "user", content: "Go on." }];
  for await (const chunk of await completions.create({ model: "gpt-5", messages, stream: true })) void chunk;
  return ((performance.now() - start) * 1e3) / CHUNKS;
}

/** Runs with and without a tap take turns, so that both meet the same noise. */
async function costOfAChunk() {
  const [fetch, plain, added] = [replying(CHUNKS), [], []];
  for (let run = 0; run < RUNS; run++) {
    const tap = new Tap({ fetch });
    plain.push(await microsecondsAChunk(fetch));
    added.push((await microsecondsAChunk(tap.fetch)) - plain[run]);
    assert.ok(JSON.stringify(tap.sideRequest("Well?")).includes(`w${CHUNKS - 1}`));
    tap.close();
  }
  const [ours, baseline] = [added, plain].map((samples) => samples.sort((a, b) => a - b)[RUNS >> 1]);
  console.log(
    `| Node: what a tap adds to a chunk | ${ours.toFixed(2)} µs | ${baseline.toFixed(1)} µs, \`openai\` alone ` +
      `| ${((100 * ours) / baseline).toFixed(1)}% | 5%: ${ours < 0.05 * baseline ? "met" : "**missed**"} |`,
  );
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

await memory();
await costOfAChunk();
await holdOfAsk();
