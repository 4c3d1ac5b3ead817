import assert from "node:assert/strict";
import { test } from "node:test";
import { accumulateStream, capabilities, checkRequest, Log, repairRequest, sideRequest } from "sidelog";
import { sample } from "./support.js";

const call = { id: "c1", type: "function", function: { name: "bash", arguments: "{}" } };
const asked = { model: "m", messages: [{ role: "user", content: "Run the tests." }] };

test("a problem is found, and its repair leaves none", () => {
  const broken = { ...asked, messages: [...asked.messages, { role: "assistant", content: null, tool_calls: [call] }] };
  const where = ({ rule, index }) => [rule, index];
  const problems = checkRequest("openai", broken);
  const { request, repairs } = repairRequest("openai", broken);
  assert.deepEqual(
    problems.map(({ index }) => index),
    [1],
  );
  assert.deepEqual(repairs.map(where), problems.map(where));
  assert.deepEqual(checkRequest("openai", request), []);
});

test("a side request has the parent's messages, its partial answer and the question", () => {
  const partial = [{ choices: [{ index: 0, delta: { content: "Starting wi" } }] }];
  const { request } = sideRequest({ provider: "openai", request: asked, partial, question: "Which ones?" });
  assert.deepEqual(request.messages[0], asked.messages[0]);
  assert.match(JSON.stringify(request), /Starting wi.*Which ones\?/);
  assert.equal(accumulateStream("openai", []).message, null);
});

test("a profile adds its rules, and a member that is undefined is left out", () => {
  const twice = { ...asked, tools: undefined, messages: [...asked.messages, ...asked.messages] };
  assert.deepEqual(checkRequest("openai", twice), []);
  assert.notDeepEqual(checkRequest("openai", twice, { profile: "template" }), []);
  const { request } = repairRequest("openai", twice, { profile: "template" });
  assert.deepEqual(Object.keys(request), ["model", "messages"]);
  assert.deepEqual(checkRequest("openai", request, { profile: "template" }), []);
});

for (const provider of capabilities().providers) {
  test(`a log gives a valid ${provider} request`, async () => {
    const log = await Log.open(sample);
    const { request } = log.sideRequest({ provider, question: "What is left?", base: { seed: 7 } });
    assert.deepEqual([request.seed, checkRequest(provider, request)], [7, []]);
    assert.match(JSON.stringify((request.messages ?? request.input ?? request.contents).at(-1)), /What is left\?/);
  });
}
