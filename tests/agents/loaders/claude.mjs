// Transcripts in the shapes that Claude Code writes, and what its Agent SDK loads from them.
//
//   node claude.mjs write FOLDER COUNT   prints [{path, context}], for the seeds 0 to COUNT - 1
//   node claude.mjs load FILE...         prints the context of each
//
// FOLDER and each FILE are under ~/.claude/projects. The SDK shows neither `isMeta` lines nor attachments other than
// queued prompts, so those hold no word to compare. All words of one response and its results have the same number.
import { writeFileSync } from "node:fs";
import { basename } from "node:path";

const sdk = `${process.env.SIDELOG_AGENTS}/node_modules/@anthropic-ai/claude-agent-sdk/sdk.mjs`;
const { getSessionMessages } = await import(sdk);

const uuidOf = (number) => `00000000-0000-4000-8000-${String(number).padStart(12, "0")}`;
const text = (text) => ({ type: "text", text });

function write(folder, seed) {
  let state = seed;
  const below = (limit) => {
    state = (Math.imul(state ^ (state >>> 15), 2246822519) + 3266489917) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  const pick = (items) => items[below(items.length)];
  const sessionId = uuidOf(1e9 + seed);
  const lines = [];
  let count = 0;
  const word = () => `w${++count}`;

  // The conversation as the client holds it, and the line that it chains the next one to.
  let held = [];
  let leaf = null;
  const log = (line, parentUuid) => {
    const timestamp = new Date(1e12 + ++count * 1000).toISOString();
    lines.push({ parentUuid, isSidechain: false, uuid: uuidOf(count), timestamp, sessionId, cwd: process.cwd(), ...line });
    return lines.at(-1);
  };
  const add = (line, parent = leaf) => {
    held.push(log(line, parent));
    return (leaf = held.at(-1).uuid);
  };
  const user = (content, more) => ({ type: "user", message: { role: "user", content }, ...more });
  const assistant = (id, block, stop_reason = null) => {
    return { type: "assistant", madeBy: "model", message: { id: `msg_${id}`, role: "assistant", model: "m", content: [block], stop_reason } };
  };
  const attachment = () => ({ type: "attachment", attachment: { type: "date" }, rendered: [{ content: "A date." }] });
  const prompt = () => add(user(pick([word(), [text(word())]]), { promptSource: "typed" }));
  const interrupt = () => add(user([text("[Request interrupted by user]")], { rowSource: "harness" }));
  const note = () => pick([
    () => add(attachment()),
    () => add(user("A reminder.", { isMeta: true })),
    () => add({ type: "system", subtype: "informational", content: "A notice." }),
    () => log({ type: "progress", data: {} }, leaf),
    () => log(user(word(), { isSidechain: true }), null),
    () => lines.push({ type: "last-prompt", leafUuid: leaf, sessionId }),
    () => lines.push({ type: "last-prompt", leafUuid: "00000000-0000-0000-0000-000000000000", explicit: true, sessionId }),
    () => lines.push({ type: "file-history-delta", messageId: leaf }),
  ])();

  /** Logs a response with calls, and returns a function for each that logs its result. */
  const calls = (hasNotes = true) => {
    const id = word();
    add(assistant(id, text(id)));
    return Array.from({ length: 1 + below(3) }, (_, nth) => {
      const tool_use_id = `c${++count}`;
      const from = add(assistant(id, { type: "tool_use", id: tool_use_id, name: "Bash", input: { command: `${id}c${nth}` } }));
      const result = { type: "tool_result", tool_use_id, content: `${id}r${nth}` };
      const approval = hasNotes && below(5) === 0 ? [text(`${id}n${nth}`)] : [];
      return (to = add) => to(user([result, ...approval], { sourceToolAssistantUUID: from }), from);
    });
  };
  const answer = () => {
    const id = word();
    add(assistant(id, { type: "thinking", thinking: "Hm.", signature: "s" }));
    add(assistant(id, text(id), "end_turn"));
    if (below(2)) add({ type: "system", subtype: "turn_duration" });
  };
  const step = () => {
    const results = calls();
    while (results.length > 0) results.splice(below(results.length), 1)[0]();
    if (below(4) === 0) note();
  };
  const turn = () => {
    prompt();
    if (below(3) === 0) note();
    for (let steps = below(3); steps > 0; steps--) {
      step();
      if (below(8) === 0) compact();
    }
    pick([answer, answer, answer, interrupt, steer])();
  };
  const steer = () => {
    step();
    add({ type: "attachment", attachment: { type: "queued_command", prompt: word(), commandMode: "prompt" } });
    answer();
  };
  const places = (isWanted) => held.flatMap((line, place) => (isWanted(line, held[place - 1]) ? [place] : []));
  // The SDK cannot load a rewind to the first prompt that is kept before a summary: it brings all of them back.
  const prompts = () => places((line, before) => line.promptSource && before?.subtype !== "compact_boundary");
  const rewind = () => {
    held = held.slice(0, pick(prompts()) ?? held.length);
    leaf = held.at(-1)?.uuid ?? null;
  };
  const compact = () => {
    const history = held;
    const startsResponse = (line, before) => line.type === "assistant" && line.message.id !== before.message?.id;
    const start = history.findLastIndex((line) => line.isCompactSummary) + 1;
    const cut = pick(places((line, before) => line.promptSource || startsResponse(line, before)).filter((it) => it > start));
    const keeping = ["keeps the end", history[cut]?.promptSource ? "keeps the start" : "keeps the end"];
    const kind = cut === undefined ? "all" : pick(["all", ...keeping]);
    const before = history.slice(0, cut).filter((line) => line.subtype !== "compact_boundary");
    const kept = { all: [], "keeps the end": history.slice(cut), "keeps the start": before }[kind];
    const uuids = kept.map((line) => line.uuid);
    const logicalParentUuid = kind === "keeps the start" ? uuids.at(-1) : leaf;
    const boundary = log({ type: "system", subtype: "compact_boundary", logicalParentUuid, compactMetadata: {} }, null);
    const summary = log(user(word(), { isCompactSummary: true }), boundary.uuid);
    const anchorUuid = (kind === "keeps the start" ? boundary : summary).uuid;
    if (kind !== "all") {
      boundary.compactMetadata.preservedSegment = { anchorUuid, headUuid: uuids[0], tailUuid: uuids.at(-1) };
      boundary.compactMetadata.preservedMessages = { anchorUuid, uuids };
    }
    held = kind === "keeps the start" ? [boundary, ...kept, summary] : [boundary, summary, ...kept];
    leaf = summary.uuid;
    add(attachment());
  };
  const actions = [
    turn,
    turn,
    () => held.length > 0 && compact(),
    () => (rewind(), turn()),
    () => (rewind(), held.length > 0 ? compact() : turn()),
    () => (add(user(`<task-notification>${word()}</task-notification>`)), answer()),
    // A tool ends after the person has rewound past its call.
    () => {
      const before = { held: [...held], leaf };
      prompt();
      const results = calls();
      ({ held, leaf } = before);
      turn();
      log(attachment(), results.at(-1)(log).uuid);
    },
    // A second terminal has the same session open.
    () => {
      const first = { held: [...held], leaf };
      turn();
      ({ held, leaf } = first);
      turn();
    },
  ];

  turn();
  for (let left = below(7); left > 0; left--) pick(actions)();
  // A note enters the events only when all the calls of its step are answered.
  if (below(4) === 0) (prompt(), calls(false).slice(1).forEach((result) => result()));
  const path = `${folder}/${sessionId}.jsonl`;
  writeFileSync(path, lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  return path;
}

async function load(path) {
  return (await getSessionMessages(basename(path, ".jsonl"))).map((line) => line.message);
}

const [command, ...rest] = process.argv.slice(2);
const printed = command === "load" ? await Promise.all(rest.map(load)) : [];
for (let seed = 0; command === "write" && seed < Number(rest[1]); seed++) {
  const path = write(rest[0], seed);
  printed.push({ path, context: await load(path) });
}
console.log(JSON.stringify(printed));
