// Logs as event streams, judged by the clients that chat pages use.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { deriveDisplay, Log } from "../dist/index.js";
import { clients } from "./chat-clients.js";
import { corpus, sample } from "./support.js";

const respond = (frames) => new Response(frames, { headers: { "content-type": "text/event-stream" } });
const idOf = (frame) => /^id: (.*)/.exec(frame)?.[1];
const joined = (turns) => ({ text: turns.map(({ text }) => text).join(""), calls: turns.flatMap(({ calls }) => calls) });

/** The text and calls of the display, which golden cases pin. */
function displayed(log) {
  const blocks = deriveDisplay(log.view({ as: "transcript" }).items);
  const call = ({ tool: { callId, name, args, result } }) => {
    return { id: callId, name, input: args, ok: result?.ok, output: result?.output ?? result?.content };
  };
  return {
    text: blocks.flatMap(({ role, text }) => (role === "assistant" ? text : [])).join(""),
    calls: blocks.filter(({ kind }) => kind === "tool").map(call),
  };
}

/** The frames of each turn, for a client that comes when the log is whole. */
function turnsOf(log, as) {
  const turns = [];
  for (let sent = { next: "0", ended: true }; sent.ended; ) {
    sent = log.sse({ as, after: sent.next });
    if (sent.frames) turns.push(sent.frames);
  }
  return turns;
}

/** The same for a client that is there while the lines are written. Its text comes in more pieces. */
function turnsFollowed(lines, format, as) {
  const log = new Log({ format });
  let [turns, from] = [[""], "0"];
  for (const line of lines) {
    log.append(line);
    for (let ended = true; ended; ) {
      const sent = log.sse({ as, from });
      // A rewind ends the stream, and what it had is void.
      if (sent.stale) [turns, from] = [[""], "0"];
      else [turns[turns.length - 1], from] = [turns.at(-1) + sent.frames, sent.next];
      if (sent.ended && !sent.stale) turns.push("");
      ({ ended } = sent);
    }
  }
  return { log, turns: turns.filter(Boolean) };
}

/** Cuts a turn's stream after each frame. Of a run of pieces, which are alike to a client, it tries the first and last. */
function* cuts(turn) {
  const frames = turn.split(/(?<=\n\n)/).filter(idOf);
  const isPiece = (frame = "") => /^data: {"type":"(\w+-delta|\w+_CONTENT)"/m.test(frame);
  const isEnd = (frame) => /^data: {"type":"(error|finish|RUN_FINISHED|RUN_ERROR)"/m.test(frame);
  for (const [at, frame] of frames.entries()) {
    if (isEnd(frame) || [frames[at - 1], frame, frames[at + 1]].every(isPiece)) continue;
    yield { had: frames.slice(0, at + 1).join(""), after: idOf(frame) };
  }
}

async function check(text, format, { as, read, shown }) {
  const { log, turns } = turnsFollowed(text.split(/(?<=\n)/), format, as);
  const show = async (frames) => shown(await read(respond(frames)));
  const wholes = await Promise.all(turns.map(show));
  assert.deepEqual(joined(wholes), displayed(log), "followed");
  assert.deepEqual(joined(await Promise.all(turnsOf(log, as).map(show))), displayed(log), "from the start");
  for (const [turn, whole] of wholes.entries()) {
    for (const { had, after } of cuts(turns[turn])) {
      const { frames } = log.sse({ as, after });
      assert.ok(whole.text.endsWith((await show(frames)).text), `with no state, after ${after}`);
      // The AI SDK cannot mark a part that an earlier response made.
      if (as === "ai-sdk" && frames.includes('"withdrawn":true')) continue;
      assert.deepEqual(shown(await read(respond(frames), await read(respond(had)))), whole, `after ${after}`);
    }
  }
  log.close();
}

const lines = (events, first = 0) =>
  events.map(([type, data], at) => `${JSON.stringify({ type, seq: first + at, time: at, data })}\n`).join("");
const say = (text, voice = "text") => ["assistant/chunk", { turn: 1, step: 1, chunk: { type: `${voice}-delta`, text } }];
const end = (kind, error) => ["turn/end", { reason: { kind, error } }];
const START = ["turn/start", { turn: 1 }];

const ODD_SHAPES = [
  ...[START, say("Hm", "reasoning"), say("Wrong"), ["llm/retry", {}], say("Right \ud83d"), say("\ude00\n\ndata: x")],
  ["tool/call", { callId: "a", name: "sh", arguments: "{}" }],
  ["tool/call", { callId: "a", name: "sh", arguments: "not JSON" }],
  ["approval/asked", { id: "q", callId: "a" }],
  ...[end("error", { message: "No quota" }), end("completed"), say("Outside a turn."), START, say(" In it.")],
  ...[end("interrupted"), START, end("max-tokens")],
];

for (const client of clients) {
  const { as, read, shown } = client;

  test(`${as}: the sample`, () => check(readFileSync(sample, "utf8"), "dsh", client));
  test(`${as}: a retry, a failure and events out of place`, () => check(lines(ODD_SHAPES), "dsh", client));

  for (const format of ["dsh", "claude-code", "codex"]) {
    const { dir, skip } = corpus(format);
    test(`${as}: every recorded ${format} log, from every point`, { skip }, async (t) => {
      const names = readdirSync(dir).filter((name) => name.endsWith(".jsonl"));
      assert.ok(names.length > 0);
      for (const name of names) await t.test(name, () => check(readFileSync(join(dir, name), "utf8"), format, client));
    });
  }

  test(`${as}: a response joins a long reply, and follows it to its end`, async () => {
    const log = new Log();
    const pieces = Array.from({ length: 20_000 }, (_, at) => `${at} `);
    log.append(lines([START, ...pieces.map((piece) => say(piece))]));
    const reading = read(log.sseResponse({ as }));
    setTimeout(() => log.append(lines([say("done"), end("completed")], pieces.length + 1)), 60);
    assert.equal(shown(await reading).text, `${pieces.join("")}done`);
  });
}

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
