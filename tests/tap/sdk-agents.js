// One small agent on each Node SDK, written as its users would: sdk-agents.js AGENT URL [tap].
// It prints the agent's output, the answers to its questions and the tap's log, for test_sdks.py to judge.
import { Tap } from "../../bindings/node/dist/index.js";

const [name, url, tapped] = process.argv.slice(2);
const tap = tapped ? new Tap() : undefined;
const apiKey = "made-up-key";
const SYSTEM = "You run tests.";
const PROMPT = "Run both suites.";
const schema = { type: "object", properties: { command: { type: "string" } }, required: ["command"] };
const declaration = { name: "bash", description: "Runs a command.", parameters: schema };

const answers = {};

async function ask(moment) {
  if (tap) answers[moment] = (await Array.fromAsync(tap.ask(`What is left, ${moment}?`))).join("");
}

async function onText(text) {
  if (text !== "two ") return;
  await ask("mid-text");
  await fetch(`${url}/release`, { method: "POST" });
}

async function bash({ command }) {
  if (command === "slow") await ask("mid-tool");
  return `${command} passed`;
}

async function openai() {
  const { OpenAI } = await import("openai");
  return new OpenAI({ baseURL: `${url}/v1`, apiKey, fetch: tap?.fetch });
}

async function anthropic(stream) {
  const { Anthropic } = await import("@anthropic-ai/sdk");
  const { betaTool } = await import("@anthropic-ai/sdk/helpers/beta/json-schema");
  const runner = new Anthropic({ baseURL: url, apiKey, fetch: tap?.fetch }).beta.messages.toolRunner({
    model: "claude-opus-5-5",
    max_tokens: 1024,
    system: SYSTEM,
    messages: [{ role: "user", content: PROMPT }],
    tools: [betaTool({ name: "bash", description: declaration.description, inputSchema: schema, run: bash })],
    stream,
  });
  if (stream) for await (const events of runner) for await (const event of events) await onText(event.delta?.text);
  return (await runner.runUntilDone()).content[0].text;
}

async function aiSdk(model) {
  const { jsonSchema, stepCountIs, streamText } = await import("ai");
  const result = streamText({
    model,
    instructions: SYSTEM,
    prompt: PROMPT,
    tools: { bash: { description: declaration.description, inputSchema: jsonSchema(schema), execute: bash } },
    stopWhen: stepCountIs(3),
  });
  for await (const text of result.textStream) await onText(text);
  return result.text;
}

const settings = (path) => ({ baseURL: url + path, apiKey, fetch: tap?.fetch });

const agents = {
  async "openai-chat"() {
    const runner = (await openai()).chat.completions.runTools({
      model: "gpt-5",
      messages: [
        { role: "system", content: SYSTEM },
        { role: "user", content: PROMPT },
      ],
      tools: [{ type: "function", function: { ...declaration, function: bash, parse: JSON.parse } }],
      stream: true,
    });
    for await (const chunk of runner) await onText(chunk.choices[0]?.delta.content);
    return runner.finalContent();
  },

  async "openai-previous-response-id"() {
    const client = await openai();
    const request = { model: "gpt-5", instructions: SYSTEM, tools: [{ type: "function", ...declaration }] };
    for (let turn = { input: PROMPT }; ;) {
      const stream = client.responses.stream({ ...request, ...turn });
      for await (const event of stream) await onText(event.delta);
      const response = await stream.finalResponse();
      turn = { previous_response_id: response.id, input: [] };
      for (const call of response.output.filter((item) => item.type === "function_call")) {
        const output = await bash(JSON.parse(call.arguments));
        turn.input.push({ type: "function_call_output", call_id: call.call_id, output });
      }
      if (turn.input.length === 0) return response.output_text;
    }
  },

  "anthropic-thread": () => anthropic(true),
  "anthropic-unstreamed": () => anthropic(false),
  "ai-chat": async () => aiSdk((await import("@ai-sdk/openai")).createOpenAI(settings("/v1")).chat("gpt-5")),
  "ai-responses": async () => aiSdk((await import("@ai-sdk/openai")).createOpenAI(settings("/v1"))("gpt-5")),
  "ai-anthropic": async () =>
    aiSdk((await import("@ai-sdk/anthropic")).createAnthropic(settings("/v1"))("claude-opus-5-5")),
  "ai-google": async () => aiSdk((await import("@ai-sdk/google")).createGoogle(settings("/v1beta"))("gemini-3-pro")),
};

const output = await agents[name]();
await ask("at the end");
console.log(JSON.stringify({ output, answers, items: tap?.log.view({ as: "web" }).items }));
