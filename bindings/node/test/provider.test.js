import assert from "node:assert/strict";
import { test } from "node:test";
import { accumulateStream, checkRequest, Log, repairRequest, sideRequest } from "sidelog";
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
  assert.deepEqual(accumulateStream("openai", []), { message: null, complete: false });
});

for (const provider of ["openai", "anthropic"]) {
  test(`a log gives a valid ${provider} request`, async () => {
    const log = await Log.open(sample);
    const { request } = log.sideRequest({ provider, question: "What is left?", base: { model: "other" } });
    assert.deepEqual([request.model, checkRequest(provider, request)], ["other", []]);
    assert.match(JSON.stringify(request.messages.at(-1)), /What is left\?/);
  });
}
