// `accumulateStream` against the official SDKs, which read the same recordings from memory.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { accumulateStream } from "sidelog";
import { corpus, parseLines } from "./support.js";

/** The payloads of a recording's first response, and the options of a client whose every request is answered with them. */
function recording(path) {
  const text = readFileSync(path, "utf8");
  const all = parseLines(path.endsWith(".sse") ? text.match(/(?<=^data: ){.*/gm).join("\n") : text);
  // One recording holds two responses.
  const second = all.findIndex(({ type }, index) => index > 0 && type === "message_start");
  const payloads = second < 0 ? all : all.slice(0, second);
  const frame = (payload) => `${payload.type ? `event: ${payload.type}\n` : ""}data: ${JSON.stringify(payload)}\n\n`;
  const headers = { "content-type": "text/event-stream" };
  const fetch = async () => new Response(payloads.map(frame).join(""), { headers });
  return { payloads, client: { apiKey: "unused", baseURL: "http://127.0.0.1", fetch } };
}

const request = { model: "recorded", max_tokens: 1, messages: [] };
const [openai, anthropic] = [corpus("openai"), corpus("anthropic")];

// Left out: streams of compatible servers that the SDK itself gets wrong.
describe("openai", { skip: openai.skip }, () => {
  for (const file of [
    "text.sse",
    "one-tool.sse",
    "parallel-tools.sse",
    "refusal.sse",
    "length.sse",
    "three-choices.sse",
    "azure-router.chunks.jsonl",
    "alibaba-tool.chunks.jsonl",
  ]) {
    test(file, async () => {
      const { payloads, client } = recording(join(openai.dir, file));
      const { parsed, refusal, ...rest } = await new OpenAI(client).chat.completions.stream(request).finalMessage();
      // The SDK adds a `parsed` of its own, and a `refusal` even when there is none.
      assert.equal(parsed, null);
      const expected = { ...rest, ...(refusal !== null && { refusal }) };
      const { message, complete } = accumulateStream("openai", payloads);
      assert.deepEqual([message, complete], [expected, true]);
    });
  }
});

// Left out: a call cut off by `max_tokens`, which the SDK completes by guessing.
describe("anthropic", { skip: anthropic.skip }, () => {
  for (const file of [
    "text-then-tool.sse",
    "thinking.sse",
    "thinking-tool.1.sse",
    "thinking-tool.2.sse",
    "parallel-tools.1.sse",
    "parallel-tools.2.sse",
    "tool-no-args.chunks.jsonl",
    "server-tool.chunks.jsonl",
  ]) {
    test(file, async () => {
      const { payloads, client } = recording(join(anthropic.dir, file));
      const { role, content, stop_reason } = await new Anthropic(client).messages.stream(request).finalMessage();
      const { message, stopReason } = accumulateStream("anthropic", payloads);
      assert.deepEqual([message, stopReason], [{ role, content }, stop_reason]);
    });
  }
});

// A helper builds its snapshot inside events that it has already yielded, so a host's copy of them keeps changing.
const helpers = {
  openai: (client) => new OpenAI(client).chat.completions.stream(request),
  anthropic: (client) => new Anthropic(client).beta.messages.stream(request),
  "openai-responses": (client) => new OpenAI(client).responses.stream({ model: "recorded", input: "" }),
};

for (const [provider, start] of Object.entries(helpers)) {
  const folder = fileURLToPath(new URL(`../../../tests/provider/recordings/${provider}`, import.meta.url));
  // The SDK cannot read llama.cpp's Responses, which have no indexes.
  for (const file of readdirSync(folder).filter((name) => provider !== "openai-responses" || !name.includes("llama"))) {
    test(`the ${provider} helper's events for ${file} read as the raw payloads do`, async () => {
      const { payloads, client } = recording(join(folder, file));
      const events = [];
      for await (const event of start(client)) events.push(event);
      assert.deepEqual(accumulateStream(provider, events), accumulateStream(provider, payloads));
    });
  }
}
