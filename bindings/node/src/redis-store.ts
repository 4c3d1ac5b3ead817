// Conversations and side threads on Redis Streams. A stream holds a log's lines, and the library's one script does all
// the writing: it adds lines only at the place that the writer names, and only if no one else holds the lease.
import type { Input, Reader } from "./backend.js";
import { AskError, SidelogError } from "./error.js";
import { openNow } from "./handle.js";
import { Log } from "./log.js";
import { conversationPlace, type RedisPlace } from "./place.js";
import type { Recording, Remote } from "./recording.js";
import { type Entry, linesAt, type Redis } from "./redis.js";
import { later, warn } from "./runtime.js";
import type { Shelf } from "./shelf.js";
import { Thread, type ThreadKeeper } from "./thread.js";
import type { Source } from "./watcher.js";

/** The script's refusals: another holds the lease; another has added lines that this writer lacks. */
const [LEASED, BEHIND] = [-1, -2];
const ENTRIES_AT_ONCE = 500;

const busy = () =>
  new SidelogError("INVALID_ARGUMENT", {
    reason: "conversation-busy",
    message: "another turn of this conversation is being recorded; try again when it has ended",
  });

/** Lines of a stream: all of them if `isWhole`, and else those after the ones that the reader has. */
interface Lines {
  text: string;
  /** How many the stream has. */
  count: number;
  isWhole: boolean;
}

function countLines(text: string): number {
  let count = 0;
  for (let at = 0; (at = text.indexOf("\n", at) + 1) > 0; ) count++;
  return count;
}

/** The lines of `stream` after its first `has`, or all of them if its entries do not line up with `has`. */
async function readStream(redis: Redis, stream: string, has: number): Promise<Lines> {
  let [text, count] = ["", has];
  for (;;) {
    const entries = await redis.send<Entry[]>("XRANGE", stream, `${count}-1`, "+", "COUNT", `${ENTRIES_AT_ONCE}`);
    for (const entry of entries) [text, count] = [text + entry[1][1], linesAt(entry)];
    if (entries.length < ENTRIES_AT_ONCE) break;
  }
  // A stream that was written again after the server lost it is cut into other entries.
  if (has > 0 && has + countLines(text) !== count) return readStream(redis, stream, 0);
  return { text, count, isWhole: has === 0 };
}

/** A log and its stream. Its steps run one at a time, in the order of the calls to `enqueue`. */
class Mirror {
  /** How many of the log's lines the stream is known to have. */
  saved: number;
  /** Whether the log has lines that the stream has refused, so that it must be loaded afresh. */
  hasDiverged = false;
  readonly redis: Redis;
  readonly place: RedisPlace;
  readonly #log: Log;
  readonly #load: (lines: string) => void;
  #queue: Promise<unknown> = Promise.resolve();
  #next?: Promise<void>;

  constructor(redis: Redis, place: RedisPlace, log: Log, saved: number, load: (lines: string) => void) {
    this.redis = redis;
    this.place = place;
    this.#log = log;
    this.saved = saved;
    this.#load = load;
  }

  enqueue<T>(step: () => Promise<T>): Promise<T> {
    const release = this.#log.hold();
    const result = this.#queue.then(step).finally(release);
    this.#queue = result.catch(() => {});
    return result;
  }

  /** Enqueues `save`, unless an earlier one has yet to start and so will do its work. */
  enqueueSave(save: () => Promise<void>): Promise<void> {
    return (this.#next ??= this.enqueue(() => {
      this.#next = undefined;
      return save();
    }));
  }

  /** Takes in what the stream has gained. Returns whether that was anything. */
  async read(): Promise<boolean> {
    const has = this.hasDiverged ? 0 : this.saved;
    const { text, count, isWhole } = await readStream(this.redis, this.place.stream, has);
    const isNew = count > this.saved && !this.hasDiverged;
    // A thread's own question may have added lines meanwhile. Its next write is then refused.
    if (isNew && this.#log.lines({ from: this.saved }).text) return false;
    if (this.hasDiverged || (isWhole && this.saved > 0)) this.#load(text);
    else if (text) this.#log.append(text);
    [this.saved, this.hasDiverged] = [count, false];
    return isNew;
  }

  /** Sends the lines that the stream lacks, and keeps the lease or lets it go. Returns the script's refusal, if any. */
  async write(token: string, hold: boolean): Promise<number | undefined> {
    const { script, stream, lease } = this.place;
    for (;;) {
      const { lines, text } = this.#log.lines({ from: this.saved });
      const values = [token, `${this.saved}`, `${lines}`, text, hold ? "1" : "0"];
      const count = await this.redis.send<number>("EVAL", script, "2", stream, lease, ...values);
      if (count < 0) {
        this.hasDiverged ||= text !== "";
        return count;
      }
      this.saved = count;
      if (count === lines) return undefined;
    }
  }

  watch(changed: () => void): () => void {
    return this.redis.watch(this.place.stream, () => this.saved, changed);
  }
}

/** A conversation's lines, and the lease that is held for the time of a turn. */
class RedisConversation implements Remote {
  readonly recovers = true;
  readonly #mirror: Mirror;
  readonly #recording: Recording;
  /** The lease that this worker may hold. It outlasts a turn whose last write failed, which is then tried again. */
  #token?: string;
  /** "lost" is a turn that another worker has taken for dead. Its pages on this worker still see it to its end. */
  #state: "reading" | "writing" | "lost" = "reading";
  #cancelRenewal?: () => void;

  constructor(redis: Redis, place: RedisPlace, recording: Recording) {
    this.#mirror = new Mirror(redis, place, recording, 0, (lines) => recording.load(lines));
    this.#recording = recording;
  }

  async catchUp(): Promise<void> {
    if (this.#recording.isInTurn) return;
    await this.#mirror.enqueue(async () => {
      if (this.#state !== "reading") return;
      await this.#read();
      if (this.isBusy()) await this.#endIfDead();
    });
  }

  watch(changed: () => void): () => void {
    return this.#mirror.watch(changed);
  }

  isBusy(): boolean {
    return this.#token !== undefined || this.#recording.info({ lasting: true }).busy === true;
  }

  async take(begin: () => void): Promise<void> {
    if (this.#recording.isInTurn) throw busy();
    await this.#mirror.enqueue(async () => {
      if (this.#state !== "reading") throw busy();
      await this.#read();
      if (!(await this.#lease())) throw busy();
      if (this.#recording.closed) throw new SidelogError("BAD_HANDLE", { message: "these taps are closed" });
      begin();
      this.#state = "writing";
      await this.#save();
    });
  }

  changed(): void {
    if (this.#state === "writing") void this.#mirror.enqueueSave(() => this.#save());
  }

  async release(): Promise<void> {
    await this.#mirror.enqueue(async () => {
      this.#cancelRenewal?.();
      this.#state = "reading";
      await this.#settle().catch((fault: unknown) => {
        this.#recording.fail(fault);
        this.#settleLater();
      });
    });
  }

  /** Retries `#settle` until it succeeds, because this worker has the only copy of the turn's last lines. */
  #settleLater(): void {
    later(this.#mirror.place.leaseMs / 10, () => {
      if (this.#token !== undefined && !this.#recording.closed) this.catchUp().catch(() => this.#settleLater());
    });
  }

  async #read(): Promise<void> {
    await this.#settle();
    if (await this.#mirror.read()) this.#recording.recover();
  }

  /** Takes the lease, with all of the stream's lines in the log. */
  async #lease(): Promise<boolean> {
    const token = (this.#token = crypto.randomUUID());
    let refusal;
    while ((refusal = await this.#mirror.write(token, true)) === BEHIND) await this.#mirror.read();
    if (refusal === LEASED) this.#token = undefined;
    return refusal !== LEASED;
  }

  /** Saves new lines and renews the lease. After a failure, the next call sends what this one could not. */
  async #save(): Promise<void> {
    if (this.#state !== "writing" || this.#token === undefined || !this.#recording.isInTurn) return;
    this.#cancelRenewal?.();
    this.#cancelRenewal = later(this.#mirror.place.leaseMs / 4, () => this.changed());
    try {
      if ((await this.#mirror.write(this.#token, true)) === undefined) return;
      this.#state = "lost";
      this.#lose();
    } catch (fault) {
      this.#recording.fail(fault);
    }
  }

  /** Saves what is left, and lets the lease go. */
  async #settle(): Promise<void> {
    if (this.#token === undefined) return;
    if ((await this.#mirror.write(this.#token, false)) !== undefined && this.#mirror.hasDiverged) this.#lose();
    this.#token = undefined;
  }

  /** Gives up a turn whose lines the stream has refused. The log is loaded afresh at the next read. */
  #lose(): void {
    [this.#token, this.#mirror.hasDiverged] = [undefined, true];
    const message = "this turn's lease in Redis ran out and another worker ended it, so the rest of it is not saved";
    this.#recording.fail(new SidelogError("IO", { message }));
  }

  /** Ends the open turn as interrupted if its lease has expired, which means that its worker has died. */
  async #endIfDead(): Promise<void> {
    const { redis, place } = this.#mirror;
    // After an outage a live worker's lease is gone too, until its next renewal.
    if (performance.now() - redis.lostAt < place.leaseMs / 2) return;
    if ((await redis.send<number>("EXISTS", place.lease)) > 0) return;
    // The turn may just have ended. Taking the lease then would make the next one find the conversation busy.
    await this.#read();
    if (!this.isBusy() || !(await this.#lease())) return;
    this.#recording.wireEnd({ outcome: "interrupted" });
    await this.#settle();
  }
}

/** A side thread's log. It has no lease: of two questions at once, the one whose lines come second is refused. */
class RedisThread extends Log implements ThreadKeeper {
  override isShared = true;
  readonly #parent: Recording;
  /** The handle that the library knows as the parent. */
  #parentId: number;
  readonly #mirror: Mirror;
  readonly #threadId: string;
  readonly #token = crypto.randomUUID();
  /** A thread is saved from its first question on. */
  #isAsked: boolean;
  /** How many of its writes the stream has refused. `guard` detects another worker's question by an increase. */
  #refusals = 0;
  #hasWarned = false;

  /** A new thread, or with `lines` one that the stream has. */
  constructor(redis: Redis, place: RedisPlace, parent: Recording, lines?: Lines) {
    super(openNow("thread_open", { parent: parent.id, lines: lines?.text, env: {} }, parent.context));
    this.#parent = parent;
    this.#parentId = parent.id;
    this.#isAsked = lines !== undefined;
    this.#threadId = this.info({ lasting: true }).thread?.id as string;
    const stream = `${place.threads}:${this.#threadId}`;
    const own = { ...place, stream, lease: `${stream}:lease` };
    this.#mirror = new Mirror(redis, own, this, lines?.count ?? 0, (text) => this.#load(text));
  }

  async prepare(withParent: boolean): Promise<void> {
    try {
      await Promise.all([this.#catchUp(), withParent && this.#parent.watcher.catchUp()]);
    } catch (cause) {
      throw new AskError("recording-failed", `the thread could not be read (${String(cause)})`, { cause });
    }
  }

  save(): Promise<void> {
    this.#isAsked = true;
    return this.#mirror.enqueueSave(() =>
      this.#write().catch((fault: unknown) => {
        if (!this.#hasWarned) warn(fault);
        this.#hasWarned = true;
      }),
    );
  }

  guard(): () => void {
    const before = this.#refusals;
    this.#hasWarned = false;
    return () => {
      if (this.#refusals > before) throw new AskError("superseded", "another worker has asked on this thread since");
    };
  }

  override async refresh() {
    const before = this.info({ lasting: true }).events;
    const refusals = this.#refusals + Number(this.#mirror.hasDiverged);
    await this.#catchUp();
    return { events: this.info({ lasting: true }).events, kept: this.#refusals === refusals ? before : 0 };
  }

  /** @internal */
  override source(): Source {
    const watch = (changed: () => void) => this.#mirror.watch(changed);
    return { catchUp: () => this.#catchUp(), watch, isBusy: () => false, recovers: true };
  }

  /** @internal */
  override changed(): void {
    super.changed();
    if (this.#isAsked) void this.save();
  }

  /** @internal */
  override call<T>(name: string, input?: Input, read?: Reader<T>, id?: number): T {
    // A parent that was let go has come back under another handle.
    const needsParent = /^(thread_ask|thread_record|log_child|log_save_child)$/.test(name);
    if (needsParent && !this.#parent.closed && this.#parent.id !== this.#parentId) this.#load(this.lines().text);
    return super.call(name, input, read, id);
  }

  #load(lines: string): void {
    const { id } = openNow("thread_open", { parent: this.#parent.id, lines }, this.context);
    this.#parentId = this.#parent.id;
    this.replace(() => id);
    void this.id;
    this.watcher.wake();
  }

  #catchUp(): Promise<void> {
    return this.#mirror.enqueue(async () => {
      if (!this.#isAsked) return;
      await this.#write();
      await this.#mirror.read();
    });
  }

  async #write(): Promise<void> {
    const { redis, place, hasDiverged, saved } = this.#mirror;
    if (hasDiverged || !this.lines({ from: saved }).text) return;
    if ((await this.#mirror.write(this.#token, false)) !== undefined) this.#refusals++;
    else await redis.send("ZADD", place.threads, `${Date.now()}`, this.#threadId);
  }
}

class RedisShelf implements Shelf {
  readonly #redis: Redis;
  readonly #place: RedisPlace;
  readonly #parent: Recording;
  /** As of the last `refresh`, the latest first. */
  #threads = new Map<string, Lines>();

  constructor(redis: Redis, place: RedisPlace, parent: Recording) {
    this.#redis = redis;
    this.#place = place;
    this.#parent = parent;
  }

  start(): Thread {
    this.#parent.check();
    return this.#open();
  }

  find(id: string): Thread | undefined {
    const lines = this.#threads.get(id);
    return lines && this.#open(lines);
  }

  ids(): string[] {
    return [...this.#threads.keys()];
  }

  async refresh(): Promise<void> {
    const { threads } = this.#place;
    const read = async (id: string): Promise<[string, Lines]> => {
      const had = this.#threads.get(id);
      const lines = await readStream(this.#redis, `${threads}:${id}`, had?.count ?? 0);
      return [id, had && !lines.isWhole ? { ...lines, text: had.text + lines.text } : lines];
    };
    const all = await Promise.all((await this.#redis.send<string[]>("ZREVRANGE", threads, "0", "-1")).map(read));
    this.#threads = new Map(all.filter(([, { count }]) => count > 0));
  }

  #open(lines?: Lines): Thread {
    const log = new RedisThread(this.#redis, this.#place, this.#parent, lines);
    return Object.assign(new Thread(log), { parent: this.#parent, keeper: log });
  }
}

/** Keeps `recording` as the conversation `id`, and returns the place of its threads. */
export function attachRedis(redis: Redis, id: string, recording: Recording): Shelf {
  const place = conversationPlace(id);
  for (const key of ["stream", "lease", "threads"] as const) place[key] = redis.prefix + place[key];
  recording.remote = new RedisConversation(redis, place, recording);
  recording.isShared = true;
  return new RedisShelf(redis, place, recording);
}
