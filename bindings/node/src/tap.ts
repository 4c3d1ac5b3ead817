// Side questions for any agent whose SDK takes a `fetch`.
import { Answer } from "./answer.js";
import { AskError, SidelogError } from "./error.js";
import type { Log, LogSideRequest } from "./log.js";
import type { Profile, QuestionOptions } from "./provider.js";
import { Recording } from "./recording.js";
import { pathOf } from "./runtime.js";
import { tappedFetch } from "./tapped-fetch.js";

export interface TapOptions {
  /** What sends the parent's requests and the questions. The default is the global one. */
  fetch?: typeof globalThis.fetch;
  /** The conversation is saved here as it grows, after what the file already holds. URLs and credentials never are. */
  path?: string | URL;
}

export interface AskOptions extends Omit<QuestionOptions, "question"> {
  /** Continues the last side thread, instead of starting afresh from the parent. */
  followUp?: boolean;
  /** Cancels the question, as leaving the loop does. */
  signal?: AbortSignal;
}

/** All that `reset` replaces. A question in flight keeps to the one that it began in. */
interface Conversation {
  recording: Recording;
  lastAnswer?: Answer;
}

function conversationAt(path?: string | URL): Conversation {
  return { recording: new Recording(path instanceof URL ? pathOf(path) : path) };
}

/** The text of an answer. If the server refuses the request's shape, that of `fallback` takes its place. */
async function* pieces(
  conversation: Conversation,
  answer: Answer,
  signal?: AbortSignal,
  fallback?: Answer,
): AsyncGenerator<string, void> {
  try {
    for await (const piece of answer.pieces(signal)) {
      if (answer.hasText) conversation.lastAnswer = answer;
      signal?.throwIfAborted();
      yield piece;
    }
    if (fallback && answer.shapeWasRefused) yield* pieces(conversation, fallback, signal);
    else answer.check();
  } finally {
    // Only an answer with text can be followed up.
    for (const tried of [answer, fallback]) if (!tried?.hasText) tried?.log.close();
  }
}

/** Follows one conversation through an SDK's `fetch`, and asks side questions about it. */
export class Tap implements Disposable {
  /** Give this to the SDK. */
  readonly fetch: typeof globalThis.fetch;
  #conversation: Conversation;

  constructor({ fetch = globalThis.fetch, path }: TapOptions = {}) {
    this.#conversation = conversationAt(path);
    this.fetch = (input, init) => tappedFetch(this.#conversation.recording, fetch, input, init);
  }

  /** The conversation. Each call on it sees all that the parent has read by then. */
  get log(): Log {
    return this.#conversation.recording;
  }

  /**
   * Asks the parent's model, and yields the answer in pieces. The request is built at once, so a refusal is thrown from
   * this call. If no `profile` is given and the server refuses the request, "portable" is tried once. An answer that
   * the server cuts off is yielded as far as it came, and then throws an `AskError` with the reason "cut-off".
   */
  ask(question: string, { followUp, signal, ...options }: AskOptions = {}): AsyncGenerator<string, void> {
    const conversation = this.#conversation;
    const earlier = followUp ? conversation.lastAnswer : undefined;
    if (followUp) {
      // Whatever bars a new question, such as a second conversation, bars a follow-up too.
      conversation.recording.question({ question });
      if (!earlier) throw new AskError("no-request", "there is no answer to follow up");
    }
    const prepare = (profile?: Profile): Answer => {
      const asked = { ...options, question, profile };
      if (earlier) return new Answer(earlier.log.sideRequest({ ...asked, followUp }), earlier.endpoint);
      const [side, endpoint] = conversation.recording.question(asked);
      if (endpoint) return new Answer(side, endpoint);
      throw new AskError("no-request", "a file holds no URL or key, so the parent must send a request first");
    };
    const first = prepare(options.profile ?? earlier?.profile);
    conversation.lastAnswer = earlier;
    let fallback: Answer | undefined;
    try {
      // Built now too: by the time of a refusal, the tap may follow another conversation.
      if (!options.profile && first.profile !== "portable") fallback = prepare("portable");
    } catch (error) {
      // A fallback that cannot be built, as when it is over the budget, must not bar the question.
      if (!(error instanceof SidelogError)) throw error;
    }
    return pieces(conversation, first, signal, fallback);
  }

  /** The request that `ask` would send, for a host that sends it itself. */
  sideRequest<Request extends object = Record<string, unknown>>(
    question: string,
    options: Omit<AskOptions, "followUp" | "signal"> = {},
  ): LogSideRequest<Request> {
    return this.#conversation.recording.question<Request>({ ...options, question })[0];
  }

  /** Tells of a finished call, which the tap would otherwise take to be running until the next request. */
  toolResult(callId: string, content: string, options?: { isError?: boolean }): void {
    this.log.wireResult(callId, content, options);
  }

  /** Closes `log` and follows a new conversation, through the same `fetch`. A tap with a file needs a new one. */
  reset(path?: string | URL): void {
    if (path === undefined && this.#conversation.recording.hasFile) {
      const message = "this tap saves its conversation, so `reset` needs a `path` for the next one";
      throw new SidelogError("INVALID_ARGUMENT", { message });
    }
    const next = conversationAt(path);
    this.close();
    this.#conversation = next;
  }

  /** Closes `log` and forgets the keys. `fetch` goes on passing the parent's traffic. */
  close(): void {
    this.#conversation.recording.close();
    this.#conversation.lastAnswer = undefined;
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
