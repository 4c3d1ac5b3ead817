// The host accepts seeds that a provider would refuse, so these tests judge the request that reaches the model.
import assert from "node:assert/strict";
import { test } from "node:test";
import { defineTool } from "@deepseek-ai/dsh-tools";
import { isContextInjectionMessage, SIDE_BOUNDARY_PROMPT } from "sidelog";
import SideChat from "sidelog-dsh-plugin";
import { agentOptions, reply, said, startHost, unanswered } from "./host.js";

const textOf = ({ content }) => content.map(({ text }) => text).join("");

/**
 * Runs a parent through a finished turn, a turn with two calls, and a follow-up queued during that turn.
 * `visit(moment, ctx, parent)` is called as it goes, and is awaited wherever the host can be made to wait.
 */
async function runParent(t, visit) {
  const at = (moment) => visit(moment, ctx, parent);
  const call = (id) => ({ id, name: "check", arguments: JSON.stringify({ suite: id }) });
  const script = [
    () => reply({ text: "Hello there." }),
    () => {
      parent.followup(said("QUEUED work"));
      return reply({ text: ["Let me run", () => at("mid-text"), " the suites."] }, call("unit"), call("e2e"));
    },
    () => reply({ text: ["Both suites", () => at("mid-text after tools"), " pass."] }),
    () => reply({ text: "Did that too." }),
  ];
  const { ctx, requests } = await startHost(t, ({ sessionId }) =>
    sessionId === "parent" ? script.shift()() : reply({ text: "SIDE answer" }),
  );
  // Registered before the plugin, which therefore has not seen the event yet when it is asked to fork.
  ctx.on("session/event", (session, { type, data }) => {
    if (session.id === "parent" && type === "assistant/message" && data.message.content.length > 1) at("announced");
  });
  await ctx.plugin(SideChat);
  ctx.tools.register(
    defineTool({
      name: "check",
      description: "Runs a suite.",
      parameters: { suite: { type: "string", required: true } },
      output: { schema: { type: "string" }, render: (_args, text) => [{ type: "text", text }] },
      async execute({ suite }) {
        await at(`mid-tool ${suite}`);
        return `${suite} is green`;
      },
    }),
  );

  const meta = { cwd: "/project", agentPreset: "coder" };
  const { agent: parent } = await ctx.agents.create({ sessionId: "parent", agentOptions, meta });
  for (const text of ["Hello.", "Do the tests pass?"]) {
    parent.followup(said(text));
    await parent.whenIdle();
  }
  return { ctx, parent, requestsOf: (agent) => requests.filter(({ sessionId }) => sessionId === agent.id) };
}

/** A session's events without the ids and times that differ from run to run. */
const outline = ({ session }) =>
  session.events.map(({ type, data }) => JSON.stringify([type, data]).replace(/[0-9a-f-]{36}/g, "id"));

for (const [moment, present, absent] of [
  ["mid-text", ["Let me run"], ["the suites."]],
  ["announced", ["Let me run the suites.", "(not started)"], ["(executing)"]],
  ["mid-tool unit", ["Let me run the suites.", "(executing)", "(not started)"], ["is green"]],
  ["mid-tool e2e", ["Let me run the suites.", "unit is green", "(executing)"], ["e2e is green"]],
  ["mid-text after tools", ["e2e is green", "Both suites"], ["suites pass."]],
]) {
  test(`a fork ${moment} gives a valid request, and leaves the parent undisturbed`, async (t) => {
    let asking;
    const ask = async (ctx, parent) => {
      assert.deepEqual(parent.inbox.nextTurn.map(textOf), ["QUEUED work"]);
      const thread = await ctx.sideChat.open(parent, "What is left?");
      await thread.agent.whenIdle();
      return thread;
    };
    const { parent, requestsOf } = await runParent(t, (now, ...host) => now === moment && (asking = ask(...host)));
    const { agent: child } = await asking;

    const [{ messages }, ...later] = requestsOf(child);
    assert.deepEqual([unanswered(messages), later], [[], []]);
    const sent = JSON.stringify(messages);
    for (const text of ["Hello there.", "Do the tests pass?", ...present]) assert.ok(sent.includes(text), text);
    for (const text of ["QUEUED", ...absent]) assert.ok(!sent.includes(text), text);
    const [boundary, question] = messages.slice(-2);
    assert.ok(textOf(boundary).startsWith(SIDE_BOUNDARY_PROMPT) && isContextInjectionMessage(boundary));
    assert.equal(textOf(question), "What is left?");
    assert.equal(textOf(child.session.deriveMessages().at(-1)), "SIDE answer");

    const alone = await runParent(t, () => {});
    assert.deepEqual(outline(parent), outline(alone.parent));
    assert.equal(textOf(parent.session.deriveMessages().at(-1)), "Did that too.");
  });
}

test("a thread opened with no question keeps its snapshot until one comes, and has one boundary", async (t) => {
  let opening;
  const open = (now, ctx, parent) => now === "mid-text" && (opening = ctx.sideChat.open(parent));
  const { requestsOf } = await runParent(t, open);
  const thread = await opening;
  assert.deepEqual(requestsOf(thread.agent), []);

  thread.ask("First?");
  thread.ask("Second?");
  await thread.agent.whenIdle();
  const [boundary, ...own] = requestsOf(thread.agent).at(-1).messages.slice(3).map(textOf);
  assert.match(boundary, /^Side conversation boundary.*Let me run$/s);
  assert.deepEqual(own, ["First?", "SIDE answer", "Second?"]);
});

test("a thread is its parent's child, and can be forked in turn", async (t) => {
  const { ctx, parent, requestsOf } = await runParent(t, () => {});
  const thread = await ctx.sideChat.open(parent, "Why?");
  await thread.agent.whenIdle();
  const nested = await ctx.sideChat.open(thread.agent, "Really?");
  await nested.agent.whenIdle();

  const { header, events } = nested.agent.session;
  assert.deepEqual(
    [header.origin, header.parentSession, header.delegationDepth, header.cwd, header.agentPreset],
    ["subagent", thread.agent.id, 2, "/project", "coder"],
  );
  assert.equal(events[header.seedLength - 1].data.label, "Side: Really?");
  assert.deepEqual(requestsOf(nested.agent)[0].messages.slice(-4).map(textOf), [
    "Why?",
    "SIDE answer",
    SIDE_BOUNDARY_PROMPT,
    "Really?",
  ]);
  await nested.dispose();
  assert.equal(ctx.agents.get(nested.agent.id), undefined);
});
