// A side thread. The library builds each request, reads each reply and says what comes next; this file posts the bytes
// and runs the host's tools.
import type { Reader } from "./backend.js";
import { json, withLine } from "./call.js";
import { Endpoint, type Fetch } from "./endpoint.js";
import { AskError, serverError, SidelogError } from "./error.js";
import type { Log, LogFormat, LogSideRequest } from "./log.js";
import type { Provider, QuestionOptions } from "./provider.js";
import { asBytes, type Bytes, environment, warn } from "./runtime.js";
import { unrecorded } from "./scope.js";

export interface ThreadInfo {
  id: string;
  title: string;
  /** Null for a thread in memory. */
  path: string | null;
  parent: { format: LogFormat | null; id: string | null; path: string | null; cwd: string | null };
  /** What the host last gave as `route`. */
  route: unknown;
}

/** A function of the host's. It gets a call's arguments, and a result that is not a string is sent as JSON. */
export type Tool = (args: never) => unknown;

interface TurnOptions {
  /** Forks anew from where the parent is now, and carries the thread's turns over. */
  catchUp?: boolean;
  /** Any JSON of the host's, to store with the thread. Never a secret. */
  route?: unknown;
  /** Stands in for this process's environment, by which the parent's agent and its settings are found. */
  env?: Record<string, string | undefined>;
}

export interface ThreadRequestOptions extends TurnOptions, Omit<QuestionOptions, "question"> {
  /** By default, the one that the parent speaks. */
  provider?: Provider;
}

export interface ThreadAskOptions extends ThreadRequestOptions {
  /** The parent's tools that the model may have run, by name. What one throws is sent as a failed result. */
  tools?: Readonly<Record<string, Tool>>;
  /** For how many replies the tools are run, before the model must answer in words. The default is 8. */
  maxSteps?: number;
  /** The whole URL to post to. Nothing of the parent's request goes there but the conversation. */
  url?: string | URL;
  /** For `url`, such as its key. */
  headers?: Record<string, string>;
  fetch?: typeof globalThis.fetch;
  /** Cancels the question, as leaving the loop does. The words so far stay in the thread. */
  signal?: AbortSignal;
}

/** A request of a thread, and how to address it. */
export interface ThreadRequest
  extends Pick<
    LogSideRequest<never>,
    "provider" | "model" | "headers" | "profile" | "tokens" | "missing" | "repairs" | "server" | "atMaker"
  > {
  /** The base URL of the provider's maker. */
  makerUrl: string;
  /** What follows a base URL. Null if that would name Gemini's model, and cannot. */
  path: string | null;
  /** The key goes in this header, after `keyPrefix`. */
  keyHeader: string;
  keyPrefix: string;
  /** With a "wire" parent, the number of its request that the thread forked from. */
  parentExchange?: number;
  body: Bytes;
}

/** @internal What a tap adds to its threads. */
export interface ThreadOwner {
  readonly fetch: Fetch;
  /** Whether `endpointFor` has any to give. */
  readonly hasEndpoint: boolean;
  /** Called before the library reads the parent. */
  beforeFork(): void;
  /** Where `request` may go, with the parent's key. */
  endpointFor(thread: Thread, request: ThreadRequest, catchUp?: boolean): Endpoint | undefined;
}

/** @internal What keeps a thread whose lines the library cannot save itself. */
export interface ThreadKeeper {
  /** Reads what other workers have added, to the parent as well if `withParent`. */
  prepare(withParent: boolean): Promise<void>;
  /** Saves the lines so far, and those to come. */
  save(): Promise<void>;
  /** Returns a check that throws once another worker's question has taken the thread. */
  guard(): () => void;
}

interface Post extends ThreadRequest {
  exchange: number;
  done?: undefined;
}

interface Done {
  done: true;
  reason: string | null;
  message: string | null;
  status?: number;
  outcome: string;
}

interface Read {
  text: string;
  calls?: { name: string; arguments: object }[];
}

const LINE_FEED = 10;

/** A JSON line, and the body that follows it unless the line is a `Done`. */
const readStep: Reader<Post | Done> = (output) => {
  const bytes = output.bytes();
  const end = bytes.indexOf(LINE_FEED);
  const line = JSON.parse(new TextDecoder().decode(end < 0 ? bytes : bytes.subarray(0, end))) as Post | Done;
  return line.done ? line : { ...line, body: asBytes(bytes.subarray(end + 1)) };
};

function noEndpoint(): AskError {
  const message = "this process has not seen where the parent's request went; give `url` and `headers`";
  return new AskError("no-request", message);
}

const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

async function resultOf(tool: Tool, args: object): Promise<{ content: string; isError?: boolean }> {
  try {
    const value: unknown = await unrecorded(() => tool(args as never));
    return { content: typeof value === "string" ? value : json(value) };
  } catch (error) {
    return { content: messageOf(error), isError: true };
  }
}

/** Questions and answers beside a parent's conversation. A `Log` or a `Tap` starts one. */
export class Thread implements Disposable {
  readonly id: string;
  /** Its own words, for views, and for `child` and `saveChild`, which put the parent's history before them. */
  readonly log: Log;
  /** @internal Held so that the garbage collector does not close a parent that has no file to be read from. */
  parent?: Log;
  /** @internal */
  owner?: ThreadOwner;
  /** @internal */
  keeper?: ThreadKeeper;
  /** @internal Whether any words of an answer have come through this object. */
  hasAnswer = false;

  /** Takes over a log of the format "thread", such as one of an imported context. */
  constructor(log: Log) {
    this.log = log;
    this.id = this.#info().id;
  }

  get title(): string {
    return this.#info().title;
  }

  /**
   * Asks the first question or a follow-up, and yields the answer in pieces. The request is built at once, so a refusal
   * is thrown from this call. If the reply is no whole answer in words, the loop throws an `AskError` after what came.
   * On Redis, the thread is read first, so the loop throws refusals too.
   */
  ask(question: string, options: ThreadAskOptions = {}): AsyncGenerator<string, void> {
    return this.keeper ? this.#askKept(this.keeper, question, options) : this.#ask(question, options);
  }

  async *#askKept(keeper: ThreadKeeper, question: string, options: ThreadAskOptions): AsyncGenerator<string, void> {
    const release = this.log.hold();
    let pieces: AsyncGenerator<string, void> | undefined;
    try {
      await keeper.prepare(options.catchUp === true);
      const check = keeper.guard();
      pieces = this.#ask(question, options, check);
      await keeper.save();
      check();
      yield* pieces;
      await keeper.save();
      check();
    } finally {
      await pieces?.return();
      if (pieces) await keeper.save();
      release();
    }
  }

  #ask(question: string, options: ThreadAskOptions, check = () => {}): AsyncGenerator<string, void> {
    const { tools = {}, url, headers, fetch, signal, ...rest } = options;
    if (headers && url === undefined) {
      throw new SidelogError("INVALID_ARGUMENT", { message: "`headers` needs the `url` that they are for" });
    }
    if (url === undefined && !this.owner?.hasEndpoint) {
      // A dry run leaves no question in the thread, and a tap's log may have a better reason to refuse.
      if (this.owner) this.sideRequest(question, rest);
      throw noEndpoint();
    }
    const input = this.#turn({ ...rest, question, tools: Object.keys(tools) });
    const post = this.log.call("thread_ask", input, readStep) as Post;
    let endpoint: Endpoint | undefined;
    try {
      endpoint = this.owner?.endpointFor(this, post, rest.catchUp)?.through(fetch);
      if (url !== undefined) endpoint = Endpoint.at(url, [post.headers, headers], fetch ?? this.owner?.fetch);
      if (!endpoint) throw noEndpoint();
    } catch (error) {
      this.#cancel(post.exchange);
      throw error;
    }
    const pieces = this.#answer(post, endpoint, tools, check, signal);
    // A generator that has not started skips its `finally` when it is closed, which would leave the turn open.
    void pieces.next();
    return pieces;
  }

  /** What `ask` would post first, with its path and the name of its key's header. The thread stays as it is. */
  sideRequest(question: string, options: ThreadRequestOptions = {}): ThreadRequest {
    return this.log.call("thread_ask", this.#turn({ ...options, question, dryRun: true }), readStep) as Post;
  }

  /** Keeps an answer that comes another way, as it comes. If `answer` throws, the turn ends as failed. */
  async record(question: string, answer: string | AsyncIterable<string>, options: TurnOptions = {}): Promise<void> {
    if (this.keeper) await this.keeper.prepare(options.catchUp === true);
    const check = this.keeper?.guard();
    const { exchange } = this.log.call<{ exchange: number }>("thread_record", this.#turn({ ...options, question }));
    const add = (more: object) => {
      check?.();
      this.log.call("thread_record", json({ ...more, exchange }));
    };
    const release = this.log.hold();
    try {
      if (this.keeper) await this.keeper.save();
      for await (const text of typeof answer === "string" ? [answer] : answer) add({ text });
      add({ end: true });
    } catch (error) {
      add({ end: true, error: messageOf(error) });
      throw error;
    } finally {
      if (this.keeper) await this.keeper.save();
      release();
    }
    check?.();
  }

  /** Closes `log`, once an answer in flight has ended. A saved thread can be opened again. */
  close(): void {
    this.log.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #info(): ThreadInfo {
    const { thread } = this.log.info({ lasting: true });
    if (!thread) throw new TypeError('a Thread needs a log of the format "thread"');
    return thread;
  }

  /** The input that begins a turn. A tap's parent is no coding agent, so the environment has nothing for it. */
  #turn({ env = this.owner ? {} : environment(), ...input }: TurnOptions & Record<string, unknown>): string {
    if (input.catchUp) this.owner?.beforeFork();
    return json({ ...input, env });
  }

  async *#answer(
    post: Post,
    endpoint: Endpoint,
    tools: Readonly<Record<string, Tool>>,
    check: () => void,
    signal?: AbortSignal,
  ): AsyncGenerator<string, void> {
    let onAbort!: () => void;
    const aborted = new Promise<void>((resolve) => (onAbort = () => resolve(this.#cancel(post.exchange, check))));
    signal?.addEventListener("abort", onAbort);
    // The retry as "portable" is made from the parent, and a tap may be reset before the server has refused.
    const releases = [this.log.hold(), this.owner && this.parent?.hold()];
    try {
      // `ask` takes this piece.
      yield "";
      for (;;) {
        const results = [];
        let failure: AskError | undefined;
        for await (const { status, end, bytes, ...piece } of endpoint.post(post.body, signal)) {
          check();
          const line = { exchange: post.exchange, status, end, headers: endpoint.secretsFor(status) };
          const { text, calls = [] } = this.log.call<Read>("thread_read", withLine(line, bytes));
          failure = piece.failure;
          this.hasAnswer ||= text.trim() !== "";
          if (text) yield text;
          for (const call of calls) {
            signal?.throwIfAborted();
            results.push(await Promise.race([resultOf(tools[call.name] as Tool, call.arguments), aborted]));
          }
        }
        signal?.throwIfAborted();
        check();
        const next = this.log.call("thread_next", json({ exchange: post.exchange, results }), readStep);
        if (!next.done) post = next;
        else if (next.reason === null) return;
        else if (next.reason === "server-error") throw serverError(next.status, next.message);
        else if (next.reason === "interrupted" && failure) throw failure;
        else throw new AskError(next.reason, next.message ?? next.reason, { outcome: next.outcome });
      }
    } finally {
      signal?.removeEventListener("abort", onAbort);
      this.#cancel(post.exchange, check);
      for (const release of releases) release?.();
    }
  }

  /** Harmless once the turn has ended. It runs in listeners and in `finally`, where a throw would hide the cause. */
  #cancel(exchange: number, check?: () => void): void {
    try {
      // The question that has taken the thread may have this one's number.
      check?.();
      this.log.call("thread_next", json({ exchange, cancel: true }));
    } catch (error) {
      if (!(error instanceof AskError)) warn(error);
    }
  }
}
