// Sessions written through pi's own SessionManager, and what pi would send for them.
//
//   node pi.mjs write FOLDER COUNT   prints [{path, api, request, context}], for the seeds 0 to COUNT - 1
//   node pi.mjs load FILE...         prints the context of each
const packages = `${process.env.SIDELOG_AGENTS}/node_modules/@earendil-works`;
const { SessionManager } = await import(`${packages}/pi-coding-agent/dist/core/session-manager.js`);
const { convertToLlm } = await import(`${packages}/pi-coding-agent/dist/core/messages.js`);
const { transformMessages } = await import(`${packages}/pi-ai/dist/api/transform-messages.js`);

const APIS = ["anthropic-messages", "openai-completions", "openai-responses"];
const COST = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
const IMAGE = { type: "image", mimeType: "image/png", data: "AAAA" };

function modelOf(api) {
  const limits = { contextWindow: 1e6, maxTokens: 16384 };
  return { id: "m", provider: "mine", api, baseUrl: "http://127.0.0.1:1", input: ["text", "image"], cost: COST, ...limits };
}

function write(folder, seed, api) {
  let state = seed;
  const below = (limit) => {
    state = (Math.imul(state ^ (state >>> 15), 2246822519) + 3266489917) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  const pick = (items) => items[below(items.length)];
  const session = SessionManager.create(folder, folder);
  let count = 0;
  const word = () => `w${++count}`;
  const text = () => ({ type: "text", text: word() });
  const content = () => pick([() => [text()], () => [text()], () => [text(), text()], () => [text(), IMAGE], () => [IMAGE]])();
  const tool = (name) => ({ name, description: `Tool ${++count}.`, parameters: { type: "object", properties: {} } });
  const add = (message) => session.appendMessage({ ...message, timestamp: 1 });
  const reply = (content, stopReason, more) => {
    const usage = { ...COST, totalTokens: 0, cost: { ...COST, total: 0 } };
    return add({ role: "assistant", content, api, provider: "mine", model: "m", usage, stopReason, ...more });
  };
  const call = () => ({ type: "toolCall", id: `c${++count}`, name: "bash", arguments: { command: word() } });
  const seen = () => session.buildContextEntries();
  const withRole = (...roles) => seen().filter((entry) => roles.includes(entry.message?.role));
  const edit = (entry, replacement) => entry && session.appendContextEdit(entry.id, replacement);
  // A result stays with its call, so after an edit amid results, a branch from that step would have the later ones too.
  const amidResults = new Set();
  const anyEntry = () => pick(session.getEntries().filter((entry) => !amidResults.has(entry.id))).id;

  const settings = [
    () => session.appendThinkingLevelChange("off"),
    () => session.appendModelChange("mine", "m"),
    () => session.appendCustomEntry("state", { saved: true }),
    () => session.appendSessionInfo("A name"),
    () => session.appendLabelChange(session.getLeafId(), "a label"),
    () => session.appendUsage("cache_warm", "mine", "m", COST),
    () => add({ role: "system", content: "", sections: { [pick(["a", "b", "c"])]: pick([null, `Rule ${++count}.`]) } }),
    () => add({ role: "system", content: `Note ${++count}.`, toolsAdded: [tool(pick(["read", "edit"]))] }),
    () => add({ role: "system", content: "", toolsRemoved: [{ name: pick(["read", "edit"]) }] }),
    () => edit(pick(withRole("user", "toolResult")), { content: pick([word, content])() }),
    () => edit(pick(withRole("user", "toolResult")), null),
  ];
  const step = () => {
    const calls = Array.from({ length: 1 + below(3) }, call);
    reply([text(), ...calls], "toolUse");
    const start = session.getEntryCount();
    // A crash leaves the last calls unanswered.
    for (const { id } of calls.slice(0, below(6) ? 3 : 1)) {
      if (below(8) === 0) pick(settings)();
      add({ role: "toolResult", toolCallId: id, toolName: "bash", content: content(), isError: below(4) === 0 });
    }
    const entries = session.getEntries().slice(start - 1, -1);
    if (entries.some((entry) => entry.type === "context_edit")) entries.forEach((entry) => amidResults.add(entry.id));
    if (below(5) === 0) add({ role: "user", content: [text()] });
  };
  const turn = () => {
    add({ role: "user", content: pick([word, content])() });
    for (let steps = below(3); steps > 0; steps--) step();
    if (below(4)) return reply([text()], pick(["stop", "stop", "length"]));
    // pi leaves this text out. The events keep it for a person to read, so it holds no word to compare.
    const id = reply([{ type: "text", text: "Broken off." }, call()], pick(["aborted", "error"]), { errorMessage: "529" });
    if (below(2)) session.appendContextEdit(id, null);
  };
  const others = [
    () => {
      const ending = pick([{ exitCode: 0 }, { exitCode: 2 }, { cancelled: true }, { excludeFromContext: true }]);
      const cut = pick([{}, { truncated: true }, { truncated: true, fullOutputPath: "/o" }, { truncated: true, fullOutputError: "full" }]);
      add({ role: "bashExecution", command: word(), output: pick([word(), ""]), ...ending, ...cut });
    },
    () => session.appendCustomMessageEntry("note", pick([word, content])(), true),
    () => (session.branch(anyEntry()), pick([turn, ...settings])()),
    () => session.branchWithSummary(anyEntry(), pick([word(), ""])),
    () => session.appendCompaction(word(), pick([null, ...withRole("user", "assistant").slice(1)])?.id, 100),
    () => edit(pick(withRole("assistant").filter((entry) => entry.message.stopReason === "stop")), pick([null, { content: word() }])),
    () => edit(pick(seen().filter((entry) => entry.type === "custom_message")), pick([null, { content: word() }])),
  ];

  add({ role: "system", content: "You help.", sections: { a: "First rule." }, toolsAdded: [tool("bash"), tool("read")] });
  turn();
  for (let actions = below(12); actions > 0; actions--) pick(pick([[turn], settings, others, others]))();
  // A message after unanswered calls enters the events only when their step ends, as it does at the next prompt.
  const roles = convertToLlm(session.buildSessionContext().messages).map((it) => it.stopReason ?? it.role);
  if (/toolUse(,toolResult|,system)*(,user|,system)+$/.test(roles.join())) add({ role: "user", content: [text()] });
  // Only what comes before the last answer has been sent, and has to be spelled as pi does.
  const isAnswered = seed % 2 === 0;
  if (isAnswered) add({ role: "user", content: [text()] });
  const sent = convertToLlm(session.buildSessionContext().messages);
  if (isAnswered) reply([text()], "stop");
  return { path: session.getSessionFile(), sent: isAnswered ? sent : null };
}

/** The body that pi would post. */
async function request(messages, api) {
  const { stream } = await import(`${packages}/pi-ai/dist/api/${api}.js`);
  let body;
  const onPayload = (payload) => {
    body = payload;
    throw new Error("not sent");
  };
  const { errorMessage } = await stream(modelOf(api), { messages }, { apiKey: "made-up", onPayload }).result();
  if (!body) throw new Error(errorMessage);
  return body;
}

function load(path) {
  const messages = convertToLlm(SessionManager.open(path).buildSessionContext().messages);
  return transformMessages(messages, modelOf(APIS[0])).filter((message) => message.role !== "system");
}

const [command, ...rest] = process.argv.slice(2);
const printed = command === "load" ? rest.map(load) : [];
for (let seed = 0; command === "write" && seed < Number(rest[1]); seed++) {
  const api = APIS[seed % APIS.length];
  const { path, sent } = write(rest[0], seed, api);
  printed.push({ path, api, request: sent && (await request(sent, api)), context: load(path) });
}
console.log(JSON.stringify(printed));
