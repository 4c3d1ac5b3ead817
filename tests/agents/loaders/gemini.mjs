// gemini.mjs AGENTS FOLDER COUNT: has the CLI's own GeminiChat and its recorder write COUNT seeded chats in FOLDER,
// and lists each in FOLDER/chats.json with the history that its loader makes of it.

import fs from "node:fs";
import path from "node:path";

const [agents, folder, count] = process.argv.slice(2);
const bundle = path.join(agents, "node_modules/@google/gemini-cli/bundle");
const definesLoader = (file) => fs.readFileSync(file, "utf8").includes("function convertSessionToClientHistory(");
const chunks = fs.readdirSync(bundle).filter((name) => name.startsWith("chunk-"));
const { GeminiChat, loadConversationRecord, convertSessionToClientHistory } = await import(
  chunks.map((name) => path.join(bundle, name)).find(definesLoader)
);

async function play(seed) {
  let state = seed * 2654435761 + 1;
  const below = (limit) => ((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) >>> 8) % limit;
  const pick = (items) => items[below(items.length)];
  let words = 0;
  const word = () => `w${++words}.`;
  const text = (role, words) => ({ role, parts: [{ text: words }] });
  const answer = ({ id, name }) => ({ functionResponse: { id, name, response: { output: word() } } });

  const config = { getProjectRoot: () => folder, storage: { getProjectTempDir: () => path.join(folder, `${seed}`) } };
  const context = { promptId: `session-${seed}`, config, toolRegistry: { getTool() {} } };
  let chat, recorder, file;
  const turns = () => [...chat.agentHistory.get()];
  const load = () => loadConversationRecord(file);
  const append = (record) => fs.appendFileSync(file, `${JSON.stringify(record)}\n`);

  async function start(history) {
    const resumed = file && { filePath: file, conversation: await load() };
    const introduction = { id: "introduction", content: text("user", "<session_context></session_context>") };
    chat = new GeminiChat(context, "", [], [introduction, ...history], resumed);
    await chat.initialize(resumed);
    recorder = chat.getChatRecordingService();
    file = recorder.getConversationFilePath();
  }

  const prompt = () => chat.addHistory(text("user", word()));
  const notice = (type = pick(["info", "warning", "error"]), content = "A notice.") =>
    recorder.recordMessage({ type, content });

  function reply(callCount) {
    const calls = Array.from({ length: callCount }, () => ({ id: word(), name: "run", args: { input: word() } }));
    const said = callCount && below(2) ? "" : word();
    if (below(2)) recorder.recordThought({ subject: "Plan", description: "Think." });
    const id = recorder.recordMessage({ type: "gemini", model: "m", content: said });
    if (callCount) recorder.recordToolCalls("m", calls.map((call) => ({ ...call, status: "scheduled" })));
    const parts = [...(said ? [{ text: `${said}\n` }] : []), ...calls.map((functionCall) => ({ functionCall }))];
    chat.agentHistory.push({ id, content: { role: "model", parts } });
    return calls;
  }

  function finish(calls, status) {
    const parts = calls.map(answer);
    recorder.recordToolCalls("m", calls.map((call, nth) => ({ ...call, status, result: [parts[nth]] })));
    return parts;
  }

  function work() {
    prompt();
    const parts = finish(reply(1 + below(3)), pick(["success", "error"]));
    chat.addHistory({ role: "user", parts: below(4) ? parts : [{ text: word() }, ...parts] });
  }

  const edited = (it) => (it.functionResponse ? answer(it.functionResponse) : it.text ? { text: word() } : it);
  const spoken = () => turns().filter((turn) => turn.id !== "introduction");
  const isPrompt = ({ content }) => content.role === "user" && content.parts.every((part) => part.text);

  const actions = {
    turn: () => (prompt(), reply(0)),
    work: () => (work(), reply(0)),
    notice,
    cancelPrompt() {
      const before = turns();
      pick([prompt, work])();
      notice("info", "Request cancelled.");
      chat.setHistory(before);
    },
    cancelCall() {
      prompt();
      const calls = reply(2);
      notice("info", "Request cancelled.");
      chat.addHistory({ role: "user", parts: finish(calls, "cancelled") });
    },
    decline() {
      prompt();
      finish(reply(1), "cancelled");
      chat.discardTrailingUnansweredToolCallTurn();
    },
    resume: async () => start(convertSessionToClientHistory((await load()).messages)),
    async crash() {
      prompt();
      const calls = reply(2);
      finish(calls.slice(below(2)), "success");
      await actions.resume();
    },
    rewind() {
      const target = pick(spoken().filter(isPrompt));
      if (target) chat.setHistory(convertSessionToClientHistory(recorder.rewindTo(target.id).messages));
    },
    compact() {
      const history = spoken();
      const from = pick([history.length, ...history.flatMap((turn, nth) => (nth && isPrompt(turn) ? [nth] : []))]);
      const cut = (part) => (part.functionResponse && below(2) ? edited(part) : part);
      const kept = history.slice(from).map(({ content }) => ({ ...content, parts: content.parts.map(cut) }));
      const compacted = [text("user", word()), text("model", "Got it. Thanks for the additional context!"), ...kept];
      return below(3) ? start(compacted) : chat.setHistory(compacted);
    },
    restore: () => chat.setHistory(spoken().map((turn) => turn.content)),
    edit() {
      const edit = ({ id, content }) => ({ id, content: { ...content, parts: content.parts.map(edited) } });
      chat.setHistory(spoken().map((turn) => (below(3) ? turn : edit(turn))));
    },
    // These move or drop whole turns, so that each call keeps its result.
    rearrange() {
      const groups = [[]];
      spoken().forEach((turn) => (isPrompt(turn) ? groups.push([turn]) : groups.at(-1).push(turn)));
      const moved = groups.splice(below(groups.length), 1);
      if (below(2)) groups.splice(below(groups.length + 1), 0, ...moved);
      chat.setHistory(groups.flat());
    },
    // Earlier releases write the whole list where this one writes a patch.
    async setMessages() {
      const { messages } = await load();
      const first = pick(messages.filter((it) => it.type === "user" && it.content.every((part) => part.text)));
      append({ $set: { messages: messages.slice(below(2) && messages.indexOf(first)) } });
      await actions.resume();
    },
    async repeat() {
      const message = pick((await load()).messages.filter((it) => typeof it.content === "string"));
      if (message) append({ ...message, content: word() });
    },
  };

  await start([]);
  const played = Array.from({ length: 2 + below(14) }, () => pick(below(3) ? Object.keys(actions) : ["turn", "work"]));
  for (const action of played) await actions[action]();
  const record = await load();
  const document = file.replace(/l$/, "");
  fs.writeFileSync(document, JSON.stringify(record, null, 2));
  return { file, document, played, history: convertSessionToClientHistory(record.messages).map((it) => it.content) };
}

const chats = [];
for (let seed = 1; seed <= count; seed++) chats.push(await play(seed));
fs.writeFileSync(path.join(folder, "chats.json"), JSON.stringify(chats));
process.exit();
