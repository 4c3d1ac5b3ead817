// The agent. It runs to its end whether or not a page is listening, and writes to none: pages read its log.
import OpenAI from "openai";
import type { ChatCompletionMessageParam as Message, ChatCompletionTool as Tool } from "openai/resources";
import { type Log, Taps } from "sidelog";
import { FOLDER, MODEL } from "./settings.js";

const SYSTEM: Message = { role: "system", content: "You are a helpful assistant. Answer in plain text." };
const TOOLS: Tool[] = [
  {
    type: "function",
    function: { name: "clock", description: "The current time", parameters: { type: "object", properties: {} } },
  },
];
const MAX_STEPS = 10;

export const taps = new Taps({ store: FOLDER });
const client = new OpenAI({ fetch: taps.fetch });

/** The replies that this process is running, by conversation. */
const running = new Map<string, AbortController>();

function runTool(name: string): string {
  return name === "clock" ? new Date().toUTCString() : `There is no tool called ${name}.`;
}

/** What the model was last sent, what it answered, and then `prompt`. */
function history(log: Log, prompt: string): Message[] {
  if (log.messages().length === 0) return [SYSTEM, { role: "user", content: prompt }];
  // As a follow-up, the prompt comes without the boundary that would make it a side question.
  return log.sideRequest<{ messages: Message[] }>({ question: prompt, followUp: true }).request.messages;
}

async function reply(messages: Message[], signal: AbortSignal): Promise<void> {
  for (let step = 0; step < MAX_STEPS; step++) {
    const stream = client.chat.completions.stream({ model: MODEL, messages, tools: TOOLS }, { signal });
    const { content, tool_calls } = await stream.finalMessage();
    if (!tool_calls?.length) return;
    messages.push({ role: "assistant", content, tool_calls });
    for (const call of tool_calls) {
      const name = call.type === "function" ? call.function.name : call.custom.name;
      messages.push({ role: "tool", tool_call_id: call.id, content: runTool(name) });
    }
  }
  throw new RangeError(`no answer after ${MAX_STEPS} steps`);
}

/** Settles once the turn has begun. While another is running, in any process, it fails as `conversation-busy`. */
export function start(id: string, prompt: string): Promise<void> {
  return new Promise((begun, refused) => {
    const turn = taps.turn(id, async ({ log }) => {
      const messages = history(log, prompt);
      const stopper = new AbortController();
      running.set(id, stopper);
      begun();
      try {
        await reply(messages, stopper.signal);
      } catch (error) {
        // The SDK has an error of its own for this. An `AbortError` ends the turn as interrupted, not as failed.
        stopper.signal.throwIfAborted();
        console.error(`The reply in ${id} failed: ${String(error)}`);
        throw error;
      } finally {
        running.delete(id);
      }
    });
    turn.catch(refused);
  });
}

/** Whether this process had a reply to stop. */
export function stop(id: string): boolean {
  const stopper = running.get(id);
  stopper?.abort();
  return stopper !== undefined;
}

/** The answer to a side question, which neither waits for the reply nor enters the conversation. */
export function askAside(id: string, question: string, signal: AbortSignal): AsyncIterable<string> {
  // A log holds no URL and no key, so a process that has just started has to be told them.
  const url = `${client.baseURL.replace(/\/$/, "")}/chat/completions`;
  const headers = { authorization: `Bearer ${client.apiKey}` };
  return taps.get(id).ask(question, { url, headers, useTools: false, signal });
}
