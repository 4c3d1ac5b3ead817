// Side threads: the log forked as it is at this moment. They live here, so that a page can reload in mid-answer.
import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { AskError, type Log, type Provider, SidelogError, type Thread } from "sidelog";
import type { SideEvent } from "./protocol.js";

/** How many threads are kept. Each holds a copy of the conversation. */
const MAX_THREADS = 16;
const REQUEST_END_CHARS = 20_000;
const NO_MODEL = "The log names no model for this provider. Start the host with --model.";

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
  #thread?: Thread;
  #isAnswered = false;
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
        this.#isAnswered ||= outcome.answered;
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
    this.#thread?.close();
  }

  async #answer(parent: Log, question: string, asking: AbortController) {
    const { provider, endpoint, apiKey, model, timeout } = this.#options;
    if (!this.#thread || !this.#isAnswered) {
      this.#thread?.close();
      this.#thread = parent.thread();
    }
    const thread = this.#thread;
    const options = { provider, base: { stream: true, model } };
    const { body, path, keyHeader, keyPrefix, missing, repairs } = thread.sideRequest(question, options);
    if (!this.#isAnswered) {
      const notes = [...missing, ...repairs.map((repair) => `Repaired: ${repair.message}.`)];
      this.#add({ t: "forked", at: Date.now(), messages: parent.messages().length, notes });
    }
    const end = JSON.stringify(JSON.parse(body.toString()), null, 2).slice(-REQUEST_END_CHARS);
    this.#add({ t: "request", end, sent: !!endpoint });
    if (!endpoint) return { answered: false, note: "Nothing was sent. Start the host with --endpoint for answers." };
    if (path === null) return { answered: false, note: NO_MODEL };

    // --endpoint ends with the API's version, which Anthropic's and Gemini's paths begin with.
    const url = endpoint.replace(/\/$/, "") + path.replace(/^\/v\d\w*/, "");
    const headers = { [keyHeader]: keyPrefix + (apiKey || "none") };
    const silence = setTimeout(() => asking.abort(new Error(`No text came for ${timeout} seconds.`)), timeout * 1000);
    try {
      for await (const text of thread.ask(question, { ...options, url, headers, signal: asking.signal })) {
        silence.refresh();
        this.#add({ t: "text", text });
      }
      return { answered: true };
    } catch (error) {
      if (!(error instanceof AskError && error.reason === "cut-off")) throw error;
      // The words of an answer that was cut off have all come, and a follow-up can ask for the rest.
      const how = error.outcome === "max-tokens" ? "at the model's limit of tokens" : "by the server";
      return { answered: true, note: `The answer was cut off ${how}.` };
    } finally {
      clearTimeout(silence);
    }
  }

  #explain(error: Error): string {
    if (!(error instanceof SidelogError)) return error.message;
    if (error.reason === "no-model") return NO_MODEL;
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
