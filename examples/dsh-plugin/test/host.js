// DeepSeek Harness in process, with its invariant checks on and a scripted model.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { Context } from "@deepseek-ai/cordis";
import Agents from "@deepseek-ai/dsh-agent";
import AgentLoop from "@deepseek-ai/dsh-agent-loop";
import * as loopInvariant from "@deepseek-ai/dsh-agent-loop/invariant";
import * as agentInvariant from "@deepseek-ai/dsh-agent/invariant";
import Invariants from "@deepseek-ai/dsh-invariants";
import Llm, { createUserMessage, LlmAdapter } from "@deepseek-ai/dsh-llm";
import Sessions from "@deepseek-ai/dsh-session";
import Storage from "@deepseek-ai/dsh-session-persistence-jsonl";
import * as sessionInvariant from "@deepseek-ai/dsh-session/invariant";
import SystemPrompt from "@deepseek-ai/dsh-system-prompt";
import Tools from "@deepseek-ai/dsh-tools";
import { scratch } from "../../../bindings/node/test/support.js";

export const agentOptions = { provider: "scripted", model: "scripted" };

export const said = (text) => createUserMessage({ content: [{ type: "text", text }], source: { kind: "user" } });

/** Streams a reply of whole blocks. A `text` may be a list of deltas, with functions to await between them. */
export async function* reply(...blocks) {
  for (const [index, block] of blocks.entries()) {
    yield { type: "block-start", index, blockType: block.text ? "text" : "tool-call" };
    let text = "";
    for (const piece of [block.text ?? []].flat()) {
      if (typeof piece === "function") await piece();
      else yield { type: "text-delta", index, text: piece };
      if (typeof piece === "string") text += piece;
    }
    yield { type: "block-end", index, block: block.text ? { type: "text", text } : { type: "tool-call", ...block } };
  }
  yield { type: "finish", reason: { kind: blocks.every(({ text }) => text) ? "stop" : "tool-calls" } };
}

/** A host that stops when the test `t` ends. `model` answers each request, and `requests` records them. */
export async function startHost(t, model = () => reply({ text: "Answered." })) {
  const ctx = new Context();
  t.after(() => ctx.fiber.dispose());
  for (const plugin of [Invariants, Llm, Sessions, SystemPrompt, Tools, Agents]) await ctx.plugin(plugin);
  await ctx.plugin(AgentLoop, { agents: [] });
  for (const invariant of [sessionInvariant, agentInvariant, loopInvariant]) await ctx.plugin(invariant);

  const requests = [];
  class Scripted extends LlmAdapter {
    stream(request) {
      requests.push(request);
      return model(request);
    }
  }
  ctx.llm.registerAdapter(["scripted"], new Scripted());
  return { ctx, requests };
}

/** Gives the host its own file storage, and returns a function that puts a log file where that will look for it. */
export async function addStorage(t, ctx) {
  await ctx.plugin(Storage, { root: scratch(t), compression: "none" });
  return (file) => {
    const header = JSON.parse(file.subarray(0, file.indexOf("\n")));
    const { path } = ctx.sessionPersistence.locate(header);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, file);
    return header.id;
  };
}

/** The ids of the calls among `messages` that no later message answers. */
export function unanswered(messages) {
  const open = new Set();
  for (const block of messages.flatMap(({ content }) => content)) {
    if (block.type === "tool-call") open.add(block.id);
    if (block.type === "tool-result") open.delete(block.toolCallId);
  }
  return [...open];
}
