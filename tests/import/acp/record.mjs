// Runs a scripted agent and client on the ACP SDK, and prints every line that passes between them.
// `npm run record` writes traffic.jsonl; `npm run check` fails if that file is not what the SDK produces.

import process from "node:process";
import { TransformStream } from "node:stream/web";
import { setImmediate } from "node:timers/promises";

import * as acp from "@agentclientprotocol/sdk";

const sessionId = "session-1";
const text = (text) => ({ type: "text", text });
const shown = (words) => [{ type: "content", content: text(words) }];
const model = (currentValue) => ({
  id: "model",
  name: "Model",
  category: "model",
  type: "select",
  currentValue,
  options: ["small", "large"].map((value) => ({ value, name: value })),
});
const options = [
  { optionId: "yes", name: "Allow", kind: "allow_once" },
  { optionId: "no", name: "Reject", kind: "reject_once" },
];
let onCancel;

/** What the agent does for each prompt. */
const turns = {
  async "Fix the typo."({ update, request }) {
    await update("agent_thought_chunk", { content: text("Find it ") });
    await update("agent_thought_chunk", { content: text("first.") });
    await update("agent_message_chunk", { content: text("Looking \ud83d") });
    await update("agent_message_chunk", { content: text("\udc40") });
    await update("plan", { entries: [{ content: "Fix it", priority: "high", status: "in_progress" }] });
    await update("tool_call", { toolCallId: "read", title: "Read", kind: "read", status: "pending" });
    await update("tool_call", { toolCallId: "grep", title: "Search", name: "grep", rawInput: { pattern: "teh" } });
    await update("tool_call_update", { toolCallId: "read", status: "in_progress", rawInput: { path: "/app/a.txt" } });
    // The agent numbers its own requests, so one of these failures has the id of the prompt.
    for (let tries = 0; tries < 3; tries++) {
      await request("fs/read_text_file", { path: "/app/missing.txt" }).catch(() => {});
    }
    await update("tool_call_update", { toolCallId: "grep", status: "completed", rawOutput: { matches: 1 } });
    await update("tool_call_update", { toolCallId: "read", content: shown("te") });
    await update("tool_call_update", { toolCallId: "read", content: shown("teh end") });
    await update("tool_call_update", { toolCallId: "read", status: "completed" });
    const toolCall = { toolCallId: "edit", title: "Edit a.txt", kind: "edit" };
    await request("session/request_permission", { toolCall, options });
    const diff = { type: "diff", path: "/app/a.txt", oldText: "teh end", newText: "the end" };
    await update("tool_call_update", { toolCallId: "edit", status: "completed", content: [diff] });
    await update("usage_update", { used: 100, size: 1000 });
    await update("agent_message_chunk", { content: text("Fixed.") });
    return "end_turn";
  },
  async "Deploy it."({ update, request }) {
    await update("config_option_update", { configOptions: [model("large")] });
    const toolCall = { toolCallId: "push", title: "Push", kind: "execute" };
    await update("tool_call", toolCall);
    await request("session/request_permission", { toolCall, options });
    await update("tool_call_update", { toolCallId: "push", status: "failed", content: shown("Not allowed") });
    const cancelled = new Promise((resolve) => (onCancel = resolve));
    await update("tool_call", { toolCallId: "test", title: "Test", kind: "execute", status: "in_progress" });
    await cancelled;
    return "cancelled";
  },
  async "Try again."() {
    throw new acp.RequestError(-32000, "Out of credit");
  },
};

function peer(client) {
  return {
    update: (sessionUpdate, fields) =>
      client.notify("session/update", { sessionId, update: { sessionUpdate, ...fields } }),
    request: (method, params) => client.request(method, { sessionId, ...params }),
  };
}

const agent = acp
  .agent({ name: "scripted-agent" })
  .onRequest("initialize", () => ({
    protocolVersion: acp.PROTOCOL_VERSION,
    agentInfo: { name: "scripted-agent", version: "1.0.0" },
    agentCapabilities: { loadSession: true },
  }))
  .onRequest("session/new", () => ({ sessionId, configOptions: [model("small")] }))
  .onRequest("session/prompt", async ({ params, client }) => ({
    stopReason: await turns[params.prompt[0].text](peer(client)),
  }))
  .onNotification("session/cancel", () => onCancel())
  .onRequest("session/load", async ({ client }) => {
    const { update } = peer(client);
    await update("user_message_chunk", { content: text("Fix the ") });
    await update("user_message_chunk", { content: text("typo.") });
    await update("agent_message_chunk", { content: text("Fixed.") });
    await update("user_message_chunk", { content: text("Thanks.") });
    await update("agent_message_chunk", { content: text("Welcome."), messageId: "a" });
    await update("agent_message_chunk", { content: text("Anything else?"), messageId: "b" });
    return {};
  });

const client = acp
  .client({ name: "scripted-client" })
  .onRequest("fs/read_text_file", ({ params }) => {
    throw acp.RequestError.resourceNotFound(params.path);
  })
  .onRequest("session/request_permission", ({ params }) => ({
    outcome: { outcome: "selected", optionId: params.toolCall.kind === "edit" ? "yes" : "no" },
  }))
  .onNotification("session/update", () => {});

function wire() {
  const transform = (bytes, controller) => {
    process.stdout.write(bytes);
    controller.enqueue(bytes);
  };
  return new TransformStream({ transform });
}

const [toAgent, toClient] = [wire(), wire()];
agent.connect(acp.ndJsonStream(toClient.writable, toAgent.readable));
await client.connectWith(acp.ndJsonStream(toAgent.writable, toClient.readable), async (agent) => {
  const prompt = (...prompt) => agent.request("session/prompt", { sessionId, prompt });
  await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION });
  await agent.request("session/new", { cwd: "/app", mcpServers: [] });
  await prompt(
    text("Fix the typo."),
    { type: "image", mimeType: "image/png", data: "AAAA" },
    { type: "resource", resource: { uri: "file:///app/a.txt", text: "teh end" } },
  );
  const deploying = prompt(text("Deploy it."));
  while (!onCancel) await setImmediate();
  await agent.notify("session/cancel", { sessionId });
  await deploying;
  await prompt(text("Try again.")).catch(() => {});
  await agent.request("session/load", { sessionId, cwd: "/app", mcpServers: [] });
});
