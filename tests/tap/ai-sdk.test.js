// The AI SDK inside a scope, against the strict scripted server.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { after, test } from "node:test";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, jsonSchema, stepCountIs, streamText } from "ai";
import { Taps } from "../../bindings/node/dist/index.js";
import { scratch } from "../../bindings/node/test/support.js";
import { answer, Page, shown } from "./service.js";

const ANSWER = "Only the slow tests are left.";
const WORKING = "Running two suites, one after the other.";
const FINISHED = "Both suites passed.";

const server = spawn("python3", ["server.py"], { cwd: import.meta.dirname, stdio: ["pipe", "pipe", "inherit"] });
after(() => server.stdin.end());
const url = String(await once(server.stdout, "data")).trim();

const models = {
  chat: (settings) => createOpenAI(settings).chat("gpt-5"),
  responses: (settings) => createOpenAI(settings)("gpt-5"),
  anthropic: (settings) => createAnthropic(settings)("claude-opus-5-5"),
};

/** An agent's options, and a page that another worker serves. The server follows `actions`. */
async function setUp(t, makeModel, ...actions) {
  await fetch(`${url}/script`, { method: "POST", body: JSON.stringify(actions) });
  const store = scratch(t);
  const [taps, other, answers] = [new Taps({ store }), new Taps({ store }), []];
  t.after(() => Promise.all([taps.close(), other.close()]));
  const execute = async ({ command }) => {
    if (command === "slow") answers.push(await answer(taps.get("ann").ask("What is left?")));
    return `${command} passed`;
  };
  const inputSchema = jsonSchema({ type: "object", properties: { command: { type: "string" } } });
  const options = {
    model: makeModel({ baseURL: `${url}/v1`, apiKey: "made-up-key", fetch: taps.fetch }),
    instructions: "You run tests.",
    prompt: "Run both suites.",
    tools: { bash: { inputSchema, execute } },
    stopWhen: stepCountIs(3),
  };
  const { log } = other.get("ann");
  return { taps, options, answers, log, page: new Page(log.sseResponse({ as: "ai-sdk" })) };
}

const types = (page, pattern) => page.events.map(({ type }) => type).filter((type) => pattern.test(type));

for (const [name, makeModel] of Object.entries(models)) {
  for (const run of [streamText, generateText]) {
    test(`${name}: ${run.name} with tools and a retry is one turn`, async (t) => {
      const { taps, options, answers, page } = await setUp(t, makeModel, 429);
      assert.equal(await taps.turn("ann", async () => (await run(options)).text), FINISHED);
      assert.equal((await page.ended).text, WORKING + FINISHED);
      const results = ["tool-output-available", "tool-output-available", "finish"];
      assert.deepEqual([types(page, /^tool-output|error|^finish$/), answers], [results, [ANSWER]]);
    });
  }

  test(`${name}: an abort of streamText keeps the words, and ends the page`, async (t) => {
    const { taps, options, log, page } = await setUp(t, makeModel, "hold");
    const controller = new AbortController();
    const turn = taps.turn("ann", () => streamText({ ...options, abortSignal: controller.signal }).consumeStream());
    await page.shows("Running two ");
    controller.abort();
    await Promise.all([turn, page.ended]);
    assert.deepEqual([shown(log), shown(log, "notice")], ["Running two ", "interrupted"]);
  });
}

test("an abort of generateText in mid-tool is an interruption, and no error", async (t) => {
  const { taps, options, log, page } = await setUp(t, models.chat);
  const controller = new AbortController();
  options.tools.bash.execute = () => controller.abort();
  const turn = taps.turn("ann", () => generateText({ ...options, abortSignal: controller.signal }));
  await assert.rejects(turn, { name: "AbortError" });
  await page.ended;
  assert.deepEqual([shown(log, "error"), shown(log, "notice")], ["", "interrupted"]);
});

test("retries that all fail end the page with one error", async (t) => {
  const { taps, options, page } = await setUp(t, models.chat, 500, 500, 500);
  await assert.rejects(taps.turn("ann", () => generateText(options)), /the script says no/);
  assert.deepEqual(types(await page.ended, /error/), ["error"]);
});
