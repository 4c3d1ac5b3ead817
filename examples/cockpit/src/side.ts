// Side questions: the log forked as it is at this moment, and put to an OpenAI-compatible endpoint.
import { randomUUID } from "node:crypto";
import OpenAI from "openai";
import type {
  ChatCompletionChunk as Chunk,
  ChatCompletionCreateParamsStreaming as Request,
  ChatCompletionMessageParam as Message,
} from "openai/resources/chat/completions";
import { accumulateStream, type Log, type RepairedRequest, SidelogError, sideRequest } from "sidelog";
import type { Question, SideEvent } from "./protocol.js";

/** How many threads can be followed up. Each holds a copy of the conversation. */
const MAX_THREADS = 16;
const provider = "openai";

export interface SideOptions {
  endpoint?: string;
  apiKey?: string;
  model?: string;
}

function callsOf(message: Message): string[] {
  const calls = (message.role === "assistant" && message.tool_calls) || [];
  return calls.flatMap((call) => (call.type === "function" ? `${call.function.name} ${call.function.arguments}` : []));
}

/** The start of a message, for a list of them. */
function gist(message: Message): { role: string; text: string } {
  const { role, content } = message;
  const texts = Array.isArray(content)
    ? content.map((part) => ("text" in part ? part.text : `[${part.type}]`))
    : [content];
  return { role, text: [...texts, ...callsOf(message)].join(" ").trim().slice(0, 300) };
}

export class SideThreads {
  readonly #log: Log;
  readonly #model?: string;
  readonly #client?: OpenAI;
  /** Each thread's last request and answer, least recently used first. */
  readonly #threads = new Map<string, { request: Request; partial: Chunk[] }>();

  constructor(log: Log, { endpoint, apiKey, model }: SideOptions) {
    this.#log = log;
    this.#model = model;
    if (!endpoint) return;
    // Left unset, these would come from OPENAI_* variables, which are not meant for any endpoint but OpenAI's.
    this.#client = new OpenAI({ baseURL: endpoint, apiKey: apiKey || "none", organization: null, project: null });
  }

  async *ask({ question, thread }: Question, signal: AbortSignal): AsyncGenerator<SideEvent> {
    let request: Request;
    if (thread === undefined) {
      const side = this.#fork(question);
      request = side.request;
      // The last two messages are the thread's own: the boundary and the question.
      const inherited = request.messages.slice(0, -2);
      yield { t: "inherits", messages: inherited.length, last: inherited.slice(-4).map(gist), repairs: side.repairs };
    } else {
      const last = this.#threads.get(thread);
      if (!last) throw new Error("The host no longer has this thread. Start a new one.");
      request = sideRequest({ provider, ...last, question, followUp: true }).request;
    }
    yield { t: "request", request, sent: this.#client !== undefined };
    if (!this.#client) return;

    const partial: Chunk[] = [];
    const chunks = await this.#client.chat.completions.create(request, { signal }).catch((cause: Error) => {
      throw new Error(`The endpoint failed: ${cause.message}`, { cause });
    });
    for await (const chunk of chunks) {
      partial.push(chunk);
      const text = chunk.choices?.[0]?.delta?.content;
      if (text) yield { t: "text", text };
    }
    const { message, complete } = accumulateStream<Message | null>(provider, partial);
    yield { t: "done", thread: this.#keep(request, partial, thread), complete, calls: message ? callsOf(message) : [] };
  }

  #fork(question: string): RepairedRequest<Request> {
    try {
      return this.#log.sideRequest({ provider, question, base: { model: this.#model, stream: true } });
    } catch (error) {
      // The model is the only argument that can be missing.
      if (!(error instanceof SidelogError && error.code === "INVALID_ARGUMENT")) throw error;
      throw new Error("The log names no model yet. Start the host with --model.", { cause: error });
    }
  }

  #keep(request: Request, partial: Chunk[], thread: string = randomUUID()): string {
    this.#threads.delete(thread);
    this.#threads.set(thread, { request, partial });
    for (const old of [...this.#threads.keys()].slice(0, -MAX_THREADS)) this.#threads.delete(old);
    return thread;
  }
}
