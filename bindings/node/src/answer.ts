// A side request's answer, read by a `wire` log of its own. That log is also what a follow-up builds on.
import type { Endpoint } from "./endpoint.js";
import { AskError } from "./error.js";
import { Log, type LogSideRequest, type WireReply } from "./log.js";
import type { Profile } from "./provider.js";

/** How servers refuse a request's shape. llama.cpp answers 500 when a chat template does. */
const SHAPE_REFUSED = [400, 422, 500];

export class Answer {
  readonly log = new Log({ format: "wire" });
  readonly endpoint: Endpoint;
  readonly profile: Profile;
  hasText = false;
  readonly #body: string;
  readonly #exchange: number;
  #next: number;
  #status = 200;
  #error?: string;
  #tool?: string;
  #ending?: WireReply;

  constructor({ request, provider, profile }: LogSideRequest<object>, endpoint: Endpoint) {
    this.endpoint = endpoint;
    this.profile = profile;
    this.#body = JSON.stringify(request);
    // A side request is a model call, so it has a number.
    this.#exchange = this.log.wireRequest(this.#body, { provider }).exchange as number;
    this.#next = this.log.view({ as: "web" }).next;
  }

  get shapeWasRefused(): boolean {
    return SHAPE_REFUSED.includes(this.#status);
  }

  /** Whether the model stopped at its limit of tokens. */
  get isCutShort(): boolean {
    return this.#ending?.outcome === "max-tokens";
  }

  /** Sends the request, and yields the text of its reply. */
  async *pieces(signal?: AbortSignal): AsyncGenerator<string> {
    for await (const [status, bytes] of this.endpoint.post(this.#body, signal)) {
      this.#status = status;
      yield* this.#read(bytes, false);
    }
    yield* this.#read(new Uint8Array(), true);
  }

  /** Throws unless the reply, which has ended, was an answer in words. */
  check(): void {
    const status = this.#status;
    if (this.#error !== undefined || status >= 300) {
      const message = `the server answered with an error (status ${status}): ${this.#error || "no message"}`;
      throw new AskError("server-error", message, { status });
    }
    const { outcome, stopReason } = this.#ending ?? {};
    if (outcome === "blocked") throw new AskError("blocked", "the model or its provider declined to answer");
    if (this.isCutShort)
      throw new AskError("cut-off", "the answer stopped at its limit of tokens; raise that with `maxTokens`");
    if (stopReason !== undefined)
      throw new AskError("cut-off", `the server ended the answer early, for the reason ${JSON.stringify(stopReason)}`);
    if (outcome !== "completed") throw new AskError("interrupted", "the stream ended before the answer was whole");
    if (this.hasText) return;
    if (this.#tool)
      throw new AskError("no-text", `the model only called \`${this.#tool}\`; ask with \`useTools: false\``);
    throw new AskError("no-text", "the model's answer has no text");
  }

  #read(bytes: Uint8Array, end: boolean): string[] {
    this.#ending = this.log.wireReply(this.#exchange, bytes, { status: this.#status, end });
    const { items, next } = this.log.view({ as: "web", from: this.#next });
    this.#next = next;
    const pieces = [];
    for (const item of items) {
      if (item.t === "chunk") pieces.push(item.text);
      else if (item.t === "tool") this.#tool ??= item.name;
      else if (item.t === "error") this.#error = item.text;
    }
    this.hasText ||= pieces.some((piece) => piece.trim());
    return pieces;
  }
}
