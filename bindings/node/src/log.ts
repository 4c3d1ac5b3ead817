// `Log`: a session's log, held in the library, with the types of its options and results. Most methods are one call of
// the C function of the same name, which `sidelog.h` describes in full.

import type { Input, Reader } from "./backend.js";
import { concat, json, readBytes, withLine } from "./call.js";
import type { DisplayBlock, DisplayGapBlock } from "./display.js";
import { SidelogError } from "./error.js";
import { Handle, type HandleOptions, openNow, openOffThread } from "./handle.js";
import type { HistoryRecord } from "./history-record.js";
import type { AssistantLiveChunk } from "./live.js";
import type { Provider, QuestionOptions, SideRequest } from "./provider.js";
import { absolute, type Bytes, encode, environment, pathOf, watchFile } from "./runtime.js";
import type { SessionStatus } from "./sessions.js";
import type { Fork, SeedEvent } from "./side.js";
import { type Sse, type SseOptions, sseResponse, type SseResponseOptions } from "./sse.js";
import { Thread, type ThreadInfo } from "./thread.js";
import type { TranscriptEvent } from "./transcript.js";
import { type Source, Watcher } from "./watcher.js";
import type { Emitted } from "./web-event.js";

export type LogFormat = "dsh" | "claude-code" | "codex" | "acp" | "pi" | "gemini-cli" | "opencode" | "copilot" | "qwen-code" | "wire" | "thread";

export interface LogOptions extends HandleOptions {
  /** Left out, it is "dsh" for an empty log, and recognised for a file. */
  format?: LogFormat;
  /** Makes the file of a "wire" log if it is missing. With "on-write", it is an empty log until a line is written. */
  create?: boolean | "on-write";
  /** Reads a file from a compaction on: the last for "context", and one at least 16 MB before the end for "tail". */
  from?: "context" | "tail";
  /** The byte at which to stop reading. With the `skippedBytes` of one part, this gives the part before it. */
  until?: number;
}

/** A log after it has taken in more bytes. */
export interface LogGrowth {
  /** How many events it has now. */
  events: number;
  /** How many of the first are as they were. Fewer than before means that the host rewrote its past. */
  kept: number;
}

export interface LogInfo {
  format: LogFormat;
  header: Record<string, unknown> | null;
  /** How many events there are. */
  events: number;
  /** The number of the turn in progress. */
  openTurn: number | null;
  /** Whether a turn of a "wire" log is being recorded, by any process. */
  busy?: boolean;
  /** The seq at which a side thread's own events start. */
  ownFrom: number;
  boundaryDelivered: boolean;
  warnings: string[];
  /** How much of the file `from` has left out, if any. */
  skippedBytes?: number;
  /** Only for the format "thread". */
  thread?: ThreadInfo;
}

/** A message as a model sees it. */
export interface LogMessage {
  id: string;
  role: string;
  source: { kind: string; [key: string]: unknown };
  content: { type: string; [key: string]: unknown }[];
}

export interface ForkOptions {
  /** Acts as if the log had only this many events. */
  at?: number;
  /** The reply that is streaming outside the log. */
  live?: readonly AssistantLiveChunk[];
}

export interface ThreadOptions extends ForkOptions {
  /** The folder to save it in. With neither this nor `save`, it lives in memory. */
  dir?: string | URL;
  /** Saves it in the user's state folder, where `sidelog btw` keeps its own. */
  save?: boolean;
  /** In place of this process's environment, which says where that folder is and what the parent is doing. */
  env?: Record<string, string | undefined>;
}

/** The coding agents that can resume a fork. */
export type Agent = "claude-code" | "codex" | "pi" | "opencode" | "copilot" | "qwen-code";

export interface ChildOptions {
  /** The agent that is to resume it. Left out, the file is for DeepSeek Harness. */
  as?: Agent;
  at?: number;
  /** For an agent, a UUID. */
  id?: string;
  question?: string;
  /** For an agent, the session's title. */
  title?: string;
  /** The agent takes the work over: the session has no boundary, and keeps the parent's title. */
  handOver?: boolean;
  /** The tokens that a hand-over is cut to. Left out, it is three quarters of what the agent's model takes. */
  budget?: number;
  /** The agent's working directory. Left out, it is the parent's if that exists, and else this process's. */
  cwd?: string;
}

export interface SaveChildOptions extends ChildOptions {
  as: Agent;
  /** Left out, it is `process.env`. */
  env?: Readonly<Record<string, string | undefined>>;
}

export interface SavedChild {
  id: string;
  path: string;
  cwd: string;
  /** The program and the arguments that resume the session, when run in `cwd`. */
  command: [string, ...string[]];
  /** For OpenCode: run this in `cwd` first, and then delete `path`. */
  import?: [string, ...string[]];
  /** What a hand-over lost to fit: how many results were shortened, and how many messages left out. */
  cut?: { budget: number; tokens: number; shortened: number; leftOut: number };
}

export interface LogSideRequestOptions extends ForkOptions, QuestionOptions {
  /** By default, the one that the log's agent speaks. */
  provider?: Provider;
  /** The log is the side thread's own, and already has its boundary. */
  followUp?: boolean;
  /** Stands in for this process's environment, by which the agent's settings are found for `atMaker`. */
  env?: Record<string, string | undefined>;
}

export interface LogSideRequest<Request> extends SideRequest<Request> {
  provider: Provider;
  /** Null only for Gemini, which takes its model in the URL. */
  model: string | null;
  /** The HTTP headers to send with the request. */
  headers: Record<string, string>;
  /** A sentence for each thing that the log could not give. */
  missing: string[];
  /** From a "wire" log, the number of the request whose URL and headers to use. */
  exchange?: number;
  /** The agent's name for the server that it used, if the log has one. */
  server: string | null;
  /** The conversation has been to the server of `provider`'s maker. If not, post it only where the user has chosen. */
  atMaker: boolean;
}

export interface WireExchange {
  /** Null if the request is no model call of the followed conversation. */
  exchange: number | null;
  provider: Provider | null;
  /** As in `LogGrowth`. A retry or an edit takes events back. */
  kept: number;
  /** A second conversation has ended the recording. */
  stopped?: true;
}

export interface WireReply extends LogGrowth {
  /** How the reply ended, once it has. Only "completed" is a whole answer. */
  outcome?: "completed" | "max-tokens" | "blocked" | "paused" | "cut-off" | "interrupted" | "error";
  /** The server's own word for "paused" or "cut-off". */
  stopReason?: string;
}

export interface WireReplyOptions {
  status?: number;
  /** No more will come, even if that is because the stream broke. */
  end?: boolean;
  /** With an error's `status`: the request's headers, so that a key which the error quotes is masked. */
  headers?: Record<string, string>;
  /** With `end`: the header `retry-after`, as it came. */
  retryAfter?: string;
  /** With `end`: the header `retry-after-ms`, as it came. */
  retryAfterMs?: string;
}

export interface WireEndOptions {
  outcome?: "completed" | "error" | "interrupted";
  /** It is stored, and shown on pages, so give an error's name and not its message. */
  error?: string;
}

/** An event of the AI SDK's UI message stream or of AG-UI, and its place. */
export interface ProtocolItem {
  offset: number;
  event: { type: string; [key: string]: unknown };
}

/** The items of each view, ready for a display, a bus, a history or a chat page. */
export interface ViewItems {
  transcript: TranscriptEvent;
  web: Emitted & { offset: number };
  history: HistoryRecord & { offset: number; headline?: string; output?: string; diff?: string };
  "ai-sdk": ProtocolItem;
  "ag-ui": ProtocolItem;
  blocks: LogBlock;
}

/** A picture as data or as a URL. One that the log only refers to has neither. */
export interface BlockImage {
  mediaType?: string;
  data?: string;
  url?: string;
}

/** A display block, whole. It takes the place of any earlier one that has its `id`. */
export type LogBlock = Exclude<DisplayBlock, DisplayGapBlock> & { images?: BlockImage[]; compaction?: true };

export interface ViewOptions<As extends keyof ViewItems> {
  as: As;
  /** The `next` of the previous call. */
  from?: number;
  /** In place of `from`, after a refresh that rewrote the past: its `kept`. */
  kept?: number;
  live?: readonly AssistantLiveChunk[];
  /** With "blocks": adds the pictures of results, and blocks whose `messageId` starts with "instructions:". */
  full?: boolean;
}

export interface LogView<As extends keyof ViewItems> {
  items: ViewItems[As][];
  next: number;
  /** With `kept`: the offset from which earlier items are void. */
  from?: number;
}

/** `lines` as bytes. UTF-8 cannot encode a lone surrogate, so one is written as a JSON `\u` escape. */
function utf8(lines: string | Uint8Array): Uint8Array {
  if (lines instanceof Uint8Array) return lines;
  if (typeof lines !== "string") {
    throw new SidelogError("INVALID_ARGUMENT", {
      message: "`lines` must be text or bytes; for an object, use `appendEvent`",
    });
  }
  const escape = (half: string) => `\\u${half.charCodeAt(0).toString(16)}`;
  return encode(lines.isWellFormed() ? lines : lines.replace(/\p{Surrogate}/gu, escape));
}

/** The result of `log_lines`. */
const readLines: Reader<{ lines: number; text: string }> = (output) => {
  const text = output.text();
  const end = text.indexOf("\n");
  return { ...(JSON.parse(text.slice(0, end)) as { lines: number }), text: text.slice(end + 1) };
};

/** The calls that can change a log. */
const WRITES = /^(wire_|thread_|log_append$)/;

/** A session's log, kept in the library so that a call carries only its answer across. */
export class Log extends Handle {
  /** @internal What this log's streams wait on. */
  readonly watcher = new Watcher(() => this.source());
  /** @internal Whether other processes write it too, so that its streams follow them without being told to. */
  isShared = false;
  /** @internal The file that it was opened on. */
  path?: string;

  /** An empty log, to mirror a running session into. */
  constructor(options: LogOptions = {}) {
    super("log_open", options);
  }

  /** Reads a log file, plain or compressed, off the event loop. */
  static async open(path: string | URL, options: Omit<LogOptions, "id"> = {}): Promise<Log> {
    // A missing path would open an empty log.
    const input = { ...options, path: pathOf(path) };
    return Object.assign(new Log(await openOffThread("log_open", input)), { path: absolute(input.path) });
  }

  /** Adds the format's lines, cut anywhere. A line counts once its newline has arrived. */
  append(lines: string | Uint8Array): LogGrowth {
    return this.call("log_append", utf8(lines));
  }

  /** Adds one event, or the header, as a line. */
  appendEvent(event: object): LogGrowth {
    return this.call("log_append", `${JSON.stringify(event)}\n`);
  }

  /** Reads what the file has gained, off the event loop. Await it before other calls, which would block until it ends. */
  async refresh(): Promise<LogGrowth> {
    const growth = await this.callOffThread<LogGrowth>("log_refresh");
    this.watcher.saw(growth);
    return growth;
  }

  /** The lines of a "wire" log or a thread without a file, from the index `from` on, and how many it has in all. */
  lines({ from = 0 }: { from?: number } = {}): { lines: number; text: string } {
    return this.call("log_lines", json({ from }), readLines);
  }

  /** Begins a turn of a "wire" log, which only `wireEnd` ends. If one is open, the reason is "conversation-busy". */
  wireBegin(): LogGrowth {
    return this.call("wire_begin");
  }

  /** Ends the turn that this log is recording. */
  wireEnd(options: WireEndOptions = {}): LogGrowth {
    return this.call("wire_end", json(options));
  }

  /** Records a request's JSON in a "wire" log. `path` is the URL's, and only serves to recognise the provider. */
  wireRequest(request: string | Uint8Array, options: { provider?: Provider; path?: string } = {}): WireExchange {
    const before = JSON.stringify({ ...options, request: 0 }).slice(0, -"0}".length);
    return this.call("wire_request", concat(utf8(before), utf8(request), utf8("}")));
  }

  /** Records the next bytes of its reply, decompressed and cut anywhere. Give `end` after an abort too. */
  wireReply(exchange: number, bytes: Uint8Array, options: WireReplyOptions = {}): WireReply {
    return this.call("wire_reply", withLine({ ...options, exchange }, utf8(bytes)));
  }

  /** Records a tool's result before the next request shows it. */
  wireResult(callId: string, content: string, options: { isError?: boolean } = {}): LogGrowth {
    return this.call("wire_result", json({ ...options, callId, content }));
  }

  /** With `lasting`, the warnings leave out those that keep changing as a log grows: counts, and a torn last line. */
  info(options: { lasting?: boolean } = {}): LogInfo {
    return this.call("log_info", json(options));
  }

  /** What its agent is doing now. Null unless the log is a coding agent's file. `env` is as for `listSessions`. */
  status({ env = environment() }: { env?: Record<string, string | undefined> } = {}): SessionStatus | null {
    return this.call<{ status?: SessionStatus }>("log_info", json({ env, lasting: true })).status ?? null;
  }

  /** The events from the seq `from` up to, but not including, `to`. */
  events(range: { from?: number; to?: number } = {}): SeedEvent[] {
    return this.call("log_events", json(range));
  }

  /** What a model sees after the first `at` events, with compaction and pruning applied. */
  messages(options: { at?: number } = {}): LogMessage[] {
    return this.call("log_messages", json(options));
  }

  /** What a side thread would inherit. Only the open turn is read. */
  fork(options: ForkOptions = {}): Fork {
    return this.call("log_fork", json(options));
  }

  /** A new side thread, forked at this moment. */
  thread({ dir, env = environment(), ...options }: ThreadOptions = {}): Thread {
    const input = { ...options, parent: this.id, dir: dir && pathOf(dir), env };
    const thread = new Thread(new Log(openNow("thread_open", input, this.context)));
    thread.parent = this;
    return thread;
  }

  /** The fork as the log file of a new session `id`, titled after `question`. */
  child(options: ChildOptions = {}): Bytes {
    return this.call("log_child", json(options), readBytes);
  }

  /** Writes that session as a new file, where the agent keeps its own. `env` says where that is. */
  saveChild({ env = environment(), ...options }: SaveChildOptions): SavedChild {
    return this.call("log_save_child", json({ ...options, env }));
  }

  /** The body of a request that asks a provider a side question about this log. */
  sideRequest<Request extends object = Record<string, unknown>>(
    { env = environment(), ...options }: LogSideRequestOptions,
  ): LogSideRequest<Request> {
    return this.call("log_side_request", json({ ...options, env }));
  }

  /** The log rendered as the view `as`. Pass `next` back as `from` to follow it. */
  view<As extends keyof ViewItems>(options: ViewOptions<As>): LogView<As> {
    return this.call("log_view", json(options));
  }

  /** The server-sent events that a client lacks. Until `ended`, call again with `next` as `from`. */
  sse(options: SseOptions): Sse {
    return this.call("log_sse", json(options));
  }

  /** The same as a streaming response, which follows the log as it grows until the turn ends or the client leaves. */
  sseResponse(options: SseResponseOptions): Response {
    return sseResponse(this, options);
  }

  override close(): void {
    super.close();
    this.watcher.stop();
  }

  /** @internal `sse` of the log as it is, for a stream, whose watcher has done the reading. */
  frames(options: SseOptions): Sse {
    return super.call("log_sse", json(options));
  }

  /** @internal Where other processes' lines come from. */
  source(): Source {
    const { format, thread } = this.info({ lasting: true });
    const path = thread?.path ?? this.path;
    return {
      catchUp: () => this.refresh(),
      watch: (changed) => (path === undefined ? () => {} : watchFile(path, changed)),
      // An agent's session may go on in another file, and an imported log does not say which file it has.
      quietMs: path !== undefined && (format === "wire" || format === "thread") ? undefined : 1000,
      isBusy: () => format === "wire" && this.info({ lasting: true }).busy === true,
    };
  }

  /** @internal Called when a call may have changed the log. */
  changed(): void {
    this.watcher.wake();
  }

  /** @internal */
  override call<T>(name: string, input?: Input, read?: Reader<T>, id?: number): T {
    const result = super.call(name, input, read, id);
    if (WRITES.test(name)) this.changed();
    return result;
  }
}
