// Logs as event streams, judged by the clients that chat pages use.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { deriveDisplay, Log } from "../dist/index.js";
import { chatPage, clients } from "./chat-clients.js";
import { corpus, root, sample } from "./support.js";

/** Enough to close all that is open at a cut. Reading each turn to its end from every cut would take minutes. */
const FRAMES_AFTER_A_CUT = 25;

const respond = (frames) => new Response(frames, { headers: { "content-type": "text/event-stream" } });
const split = (frames) => frames.split(/(?<=\n\n)/);
const events = (frames) => frames.flatMap((frame) => /^data: ({[^\n]*)/m.exec(frame)?.[1] ?? []).map(JSON.parse);
const idOf = (frame) => /^id: (.*)/.exec(frame)?.[1];
const joined = (turns) => ({
  text: turns.map(({ text }) => text).join(""),
  calls: turns.flatMap(({ calls }) => calls),
});

/** The text and calls of the display, which golden cases pin. */
function displayed(log) {
  const blocks = deriveDisplay(log.view({ as: "transcript" }).items);
  const call = ({ tool: { name, args, result } }) => {
    return { name, input: args, ok: result?.ok, output: result?.output ?? result?.content };
  };
  return {
    text: blocks.flatMap(({ role, text }) => (role === "assistant" ? text : [])).join(""),
    calls: blocks.filter(({ kind }) => kind === "tool").map(call),
  };
}

/** The frames of each turn, for a client that comes when the log is whole. */
function turnsOf(log, as) {
  const turns = [];
  for (let sent = { next: "0", ended: true }; sent.ended;) {
    sent = log.sse({ as, after: sent.next });
    if (sent.frames) turns.push(sent.frames);
  }
  return turns;
}

/** The same for a client that is there while the lines are written. Its text comes in more pieces. */
function turnsFollowed(lines, format, as) {
  const log = new Log({ format });
  let [turns, from, count, endedLate] = [[""], "0", 0, false];
  for (const line of lines) {
    const { events, kept } = log.append(line);
    // In a log that has no rewinds, only the end of a background job changes an event.
    [endedLate, count] = [endedLate || (format === "dsh" && kept < count), events];
    for (let ended = true; ended;) {
      const sent = log.sse({ as, from });
      // A rewind ends the stream, and what it had is void.
      if (sent.stale) [turns, from] = [[""], "0"];
      else [turns[turns.length - 1], from] = [turns.at(-1) + sent.frames, sent.next];
      if (sent.ended && !sent.stale) turns.push("");
      ({ ended } = sent);
    }
  }
  return { log, turns: turns.filter(Boolean), endedLate };
}

/**
 * Cuts a turn's stream after each frame, and gives the frames since the cut before. Of a run of pieces, which are alike
 * to a client, it cuts after the first and the last.
 */
function* cuts(turn) {
  const frames = split(turn).filter(idOf);
  const isPiece = (frame = "") => /^data: {"type":"(\w+-delta|\w+_CONTENT)"/m.test(frame);
  const isEnd = (frame) => /^data: {"type":"(error|finish|RUN_FINISHED|RUN_ERROR)"/m.test(frame);
  let start = 0;
  for (const [at, frame] of frames.entries()) {
    if (isEnd(frame) || [frames[at - 1], frame, frames[at + 1]].every(isPiece)) continue;
    yield { since: frames.slice(start, (start = at + 1)), after: idOf(frame) };
  }
}

async function check(text, format, { as, receive, apply, shown }) {
  const { log, turns, endedLate } = turnsFollowed(text.split(/(?<=\n)/), format, as);
  const received = await Promise.all(turnsOf(log, as).map((frames) => receive(respond(frames))));
  assert.deepEqual(joined(received.map(shown)), displayed(log), "from the start");
  const wholes = await Promise.all(turns.map(async (turn) => shown(await apply(events(split(turn))))));
  // A stream cannot take back a result of a turn that has ended.
  const asSent = (calls) => calls.map((call) => (endedLate ? { name: call.name, input: call.input } : call));
  const [followed, all] = [joined(wholes), displayed(log)];
  assert.deepEqual([followed.text, asSent(followed.calls)], [all.text, asSent(all.calls)], "followed");
  if (endedLate) return log.close();

  for (const [turn, whole] of wholes.entries()) {
    // At each cut, one client joins with no state. Another, which keeps its state, has lost its connection at them all.
    let [state, resumed] = [undefined, []];
    for (const { since, after } of cuts(turns[turn])) {
      state = await apply(events([...resumed.filter((frame) => !idOf(frame)), ...since]), state);
      resumed = split(log.sse({ as, after }).frames);
      const joiner = shown(await apply(events(resumed.slice(0, FRAMES_AFTER_A_CUT))));
      assert.ok(whole.text.includes(joiner.text), `with no state, after ${after}`);
    }
    const kept = shown(await apply(events(resumed), state));
    assert.deepEqual(kept.calls, whole.calls);
    // The AI SDK cannot mark as withdrawn a part that an earlier connection made.
    if (!turns[turn].includes('"withdrawn":true')) assert.equal(kept.text, whole.text);
  }
  log.close();
}

const lines = (all, first = 0) =>
  all.map(([type, data], at) => `${JSON.stringify({ type, seq: first + at, time: at, data })}\n`).join("");
const say = (text, voice = "text") => [
  "assistant/chunk",
  { turn: 1, step: 1, chunk: { type: `${voice}-delta`, text } },
];
const end = (kind, error) => ["turn/end", { reason: { kind, error } }];
const run = (name, text = name) => [
  ["tool/call", { callId: "call_0", name, arguments: JSON.stringify({ name }) }],
  ["tool/result", { message: { source: { callId: "call_0" }, content: [{ type: "text", text }] } }],
];
const ACP = join(root, "tests/import/acp/traffic.jsonl");
const START = ["turn/start", { turn: 1 }];

const ODD_SHAPES = [
  ...[START, say("Hm", "reasoning"), say("Wrong"), ["llm/retry", {}], say("Right \ud83d"), say("\ude00\n\ndata: x")],
  ["tool/call", { callId: "a", name: "sh", arguments: "{}" }],
  ["tool/call", { callId: "a", name: "sh", arguments: "not JSON" }],
  ["tool/result", { message: { source: { callId: "a" }, content: "One" } }],
  ["tool/call", { callId: "a", name: "again", arguments: "{}" }],
  ["approval/asked", { id: "q", callId: "a" }],
  ...[end("error", { message: "No quota" }), end("completed"), say("Outside a turn."), START, say(" In it.")],
  ...[end("interrupted"), START, end("max-tokens")],
];

for (const client of clients) {
  const { as, receive, apply, shown } = client;

  test(`${as}: the sample`, () => check(readFileSync(sample, "utf8"), "dsh", client));
  test(`${as}: an ACP session`, () => check(readFileSync(ACP, "utf8"), "acp", client));
  test(`${as}: a retry, a failure and events out of place`, () => check(lines(ODD_SHAPES), "dsh", client));

  for (const format of ["dsh", "claude-code", "codex"]) {
    const { dir, skip } = corpus(format);
    test(`${as}: every recorded ${format} log, from every point`, { skip }, async (t) => {
      const names = readdirSync(dir).filter((name) => name.endsWith(".jsonl"));
      assert.ok(names.length > 0);
      for (const name of names) await t.test(name, () => check(readFileSync(join(dir, name), "utf8"), format, client));
    });
  }

  test(`${as}: calls that reuse an id stay apart, within a turn and across turns`, async () => {
    const log = new Log();
    log.append(lines([START, ...run("a"), ...run("b"), end("completed"), START, ...run("c"), end("completed")]));
    // An AG-UI agent keeps its messages from run to run, and the AI SDK starts a message for each turn.
    const states = [];
    for (const turn of turnsOf(log, as)) {
      states.push(await apply(events(split(turn)), as === "ag-ui" ? states.pop() : undefined));
    }
    const calls = ["a", "b", "c"].map((name) => ({ name, input: { name }, ok: true, output: name }));
    assert.deepEqual(joined(states.map(shown)).calls, calls);
  });

  test(`${as}: a page that is open sees a background command fail`, async () => {
    const [log, job] = [new Log(), [START, ...run("bash", "started background job j"), say("Wait")]];
    log.append(lines(job));
    const first = log.sse({ as });
    const content = [{ type: "text", text: "background job j finished [status: failed]" }];
    log.append(lines([["user/message", { content }], say("ing"), end("completed")], job.length));
    const { text, calls } = shown(await receive(respond(first.frames + log.sse({ as, from: first.next }).frames)));
    assert.deepEqual([text, calls.map(({ ok }) => ok)], ["Waiting", [false]]);
  });

  test(`${as}: a response joins a long reply, and follows it to its end`, async () => {
    const log = new Log();
    const pieces = Array.from({ length: 20_000 }, (_, at) => `${at} `);
    log.append(lines([START, ...pieces.map((piece) => say(piece))]));
    const reading = receive(log.sseResponse({ as }));
    setTimeout(() => log.append(lines([say("done"), end("completed")], pieces.length + 1)), 60);
    assert.equal(shown(await reading).text, `${pieces.join("")}done`);
  });
}

test("a chat shows a turn once, after a broken connection and after a reload with part of it", async () => {
  const [log, begun] = [new Log(), [START, ...run("a"), say("One")]];
  log.append(lines(begun));
  const unsent = [log.sse({ as: "ai-sdk" }).frames];
  // It breaks only once the page has taken in all that was sent.
  const broken = new ReadableStream({
    async pull(stream) {
      if (unsent.length) return stream.enqueue(Buffer.from(unsent.pop()));
      while (page.lastMessage.parts.at(-1)?.text !== "One") await new Promise(setImmediate);
      stream.error(new TypeError("network error"));
    },
  });
  const fetch = async (_, { method }) => (method === "POST" ? respond(broken) : log.sseResponse({ as: "ai-sdk" }));
  const page = chatPage(fetch, [{ id: "u", role: "user", parts: [{ type: "text", text: "Count" }] }]);
  await page.sendMessage();
  assert.equal(page.status, "error");
  const reloaded = chatPage(fetch, structuredClone(page.messages));
  log.append(lines([say(" two"), end("completed")], begun.length));
  for (const chat of [page, reloaded]) {
    await chat.resumeStream();
    const { text, calls } = joined(chat.messages.slice(1).map(clients[0].shown));
    assert.deepEqual([chat.messages.length, text, calls.length], [2, "One two", 1]);
  }
});

test("a response stops asking the log once its client has left", async () => {
  let asked = 0;
  const { body } = new Log().sseResponse({ as: "web", live: () => (asked++, []) });
  const reader = body.getReader();
  assert.equal(Buffer.from((await reader.read()).value).toString(), ": keep-alive\n\n");
  await reader.cancel();
  const before = asked;
  await new Promise((resolve) => setTimeout(resolve, 100));
  assert.equal(asked, before);
});
