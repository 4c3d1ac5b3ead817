// Side threads: the log forked as it is at this moment. They live here, so that a page can reload in mid-answer.
import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { AskError, type Log, type LogSideRequest, postSideRequest, type Provider, SidelogError } from "sidelog";
import type { SideEvent } from "./protocol.js";
import { APIS } from "./providers.js";

/** How many threads are kept. Each holds a copy of the conversation. */
const MAX_THREADS = 16;
const REQUEST_END_CHARS = 20_000;

export interface SideOptions {
  provider: Provider;
  endpoint?: string;
  apiKey?: string;
  model?: string;
  /** How many seconds the endpoint may be silent. */
  timeout: number;
}

export class SideThread {
  readonly id = randomUUID();
  readonly #options: SideOptions;
  readonly #events: SideEvent[] = [];
  readonly #added = new EventEmitter().setMaxListeners(0);
  /** The last request that was answered, with its answer. */
  #log?: Log;
  #asking?: AbortController;

  constructor(options: SideOptions) {
    this.#options = options;
  }

  get isBusy(): boolean {
    return this.#asking !== undefined;
  }

  /** Starts on a question, and returns the index of its first event. Until one is answered, each forks `parent`. */
  ask(parent: Log, question: string): number {
    const first = this.#events.length;
    const asking = (this.#asking = new AbortController());
    this.#add({ t: "question", thread: this.id, text: question });
    void this.#answer(parent, question, asking)
      .catch((error: Error) => ({ answered: false, note: this.#explain(error) }))
      .then((outcome) => {
        this.#asking = undefined;
        this.#add({ t: "done", ...outcome });
      });
    return first;
  }

  stop(): void {
    this.#asking?.abort(new Error("Stopped."));
  }

  /** The events from the index `from`, until no question is waiting. */
  async *events(from = 0): AsyncGenerator<SideEvent> {
    while (from < this.#events.length || this.isBusy) {
      const event = this.#events[from];
      if (event) yield (from++, event);
      else await once(this.#added, "event");
    }
  }

  close(): void {
    this.stop();
    this.#log?.close();
  }

  async #answer(parent: Log, question: string, asking: AbortController) {
    const { provider, endpoint, apiKey, timeout } = this.#options;
    const side = this.#request(parent, question);
    this.#add({ t: "request", end: JSON.stringify(side.request, null, 2).slice(-REQUEST_END_CHARS), sent: !!endpoint });
    if (!endpoint) return { answered: false, note: "Nothing was sent. Start the host with --endpoint for answers." };

    const api = APIS[provider];
    const url = endpoint.replace(/\/$/, "") + api.path(side.model ?? "");
    const silence = setTimeout(() => asking.abort(new Error(`No text came for ${timeout} seconds.`)), timeout * 1000);
    const answer = postSideRequest(side, url, { headers: api.headers(apiKey || "none"), signal: asking.signal });
    let isCutOff = false;
    try {
      for await (const text of answer.text) {
        silence.refresh();
        this.#add({ t: "text", text });
      }
    } catch (error) {
      // The words of an answer that was cut off have all come, and a follow-up can ask for the rest.
      isCutOff = error instanceof AskError && error.reason === "cut-off";
      if (!isCutOff) {
        answer.log.close();
        throw error;
      }
    } finally {
      clearTimeout(silence);
    }
    this.#log?.close();
    this.#log = answer.log;
    if (answer.isCutShort) return { answered: true, note: "The answer was cut off at the model's limit of tokens." };
    return { answered: true, note: isCutOff ? "The answer was cut off by the server." : undefined };
  }

  #request(parent: Log, question: string): LogSideRequest<object> {
    const { provider, model } = this.#options;
    const options = { provider, question, base: { ...APIS[provider].streaming, model } };
    if (this.#log) return this.#log.sideRequest({ ...options, followUp: true });
    const side = parent.sideRequest(options);
    const notes = [...side.missing, ...side.repairs.map((repair) => `Repaired: ${repair.message}.`)];
    this.#add({ t: "forked", at: Date.now(), messages: parent.messages().length, notes });
    return side;
  }

  #explain(error: Error): string {
    if (!(error instanceof SidelogError)) return error.message;
    if (error.reason === "no-model") return "The log names no model for this provider. Start the host with --model.";
    if (error.reason === "interrupted") return "The connection to the endpoint failed before the answer was whole.";
    const { apiKey = "" } = this.#options;
    // Some servers quote the key in their errors. A short one stands in for a local server's, and may be any word.
    const cause = apiKey.length >= 8 ? error.message.replaceAll(apiKey, "$COCKPIT_API_KEY") : error.message;
    const isLimited = error instanceof AskError && error.status === 429;
    return `${isLimited ? "The endpoint is limiting requests, so try again in a while" : "No answer"}: ${cause}`;
  }

  #add(event: SideEvent): void {
    this.#events.push(event);
    this.#added.emit("event");
  }
}

export class SideThreads {
  readonly #options: SideOptions;
  /** The least recently used first. */
  readonly #threads = new Map<string, SideThread>();

  constructor(options: SideOptions) {
    this.#options = options;
  }

  /** The thread `id` if it is still kept, or with no `id` a new one. */
  get(id?: string): SideThread | undefined {
    const thread = id === undefined ? new SideThread(this.#options) : this.#threads.get(id);
    if (!thread) return undefined;
    this.#threads.delete(thread.id);
    this.#threads.set(thread.id, thread);
    for (const old of [...this.#threads.values()].slice(0, -MAX_THREADS)) {
      this.#threads.delete(old.id);
      old.close();
    }
    return thread;
  }
}
