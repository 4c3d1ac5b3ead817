// The sessions that this host serves: the one that it was started on, and any of this directory's that a page opens.
import { type ConversationHistoryRepo, EventBus, listSessions, type Session as Found } from "sidelog";
import { Recorder } from "./history.js";
import type { Listed, Published } from "./protocol.js";
import { publish, type RedisOptions } from "./redis.js";
import { Session } from "./session.js";
import { drive, file, type Source } from "./source.js";
import type { Feed } from "./stream.js";

const LIST_MS = 1000;
/** A session that no page has asked for in this long is closed. */
const UNUSED_MS = 60_000;

/** A replica has only the feed. */
export interface Served {
  feed: Feed;
  source?: Source;
  session?: Session;
}

export interface SessionsOptions {
  capacity: number;
  /** Where to copy each session. Without it, nothing is written to disk. */
  history?: ConversationHistoryRepo;
  redis?: RedisOptions;
}

interface Open {
  served: Promise<Served>;
  users: number;
  stop: AbortController;
  closing?: NodeJS.Timeout;
}

export class Sessions {
  readonly #options: SessionsOptions;
  readonly #open = new Map<string, Open>();
  /** The session that the host was started on. */
  #first?: Served & { id: string };
  #found: Found[] = [];
  #foundAt = 0;

  constructor(options: SessionsOptions) {
    this.#options = options;
  }

  list(): Listed[] {
    const listed = this.#find().map(({ id, format, state, title }): Listed => ({ id, agent: format, state, title }));
    if (!this.#first) return listed;
    const { id, source, session } = this.#first;
    const agent = source?.log.info({ lasting: true }).format;
    const first = listed.find((other) => other.id === id) ?? {
      id,
      agent,
      state: session?.state ?? "unknown",
      title: id,
    };
    return [{ ...first, isFirst: true }, ...listed.filter((other) => other.id !== id)];
  }

  /** Serves the session `id` for good, and to a page that names none. */
  keep(id: string, served: Served): void {
    const open = { served: Promise.resolve(served), users: 1, stop: new AbortController() };
    this.#open.set("", open).set(id, open);
    this.#first = { ...served, id };
  }

  /** The session `id`, which stays open until `done` has settled. Only a listed one is opened, never a page's path. */
  use(id: string, done: Promise<unknown>): Promise<Served> | undefined {
    const open = this.#open.get(id) ?? this.#openListed(id);
    if (!open) return undefined;
    clearTimeout(open.closing);
    open.users++;
    const release = () => {
      if (--open.users > 0) return;
      open.closing = setTimeout(() => this.#close(id, open), UNUSED_MS);
    };
    done.then(release, release);
    return open.served;
  }

  /** Follows `source` until `signal` aborts. */
  follow(source: Source, signal?: AbortSignal): Served {
    const { capacity, history, redis } = this.#options;
    // Numbering from the clock puts every id of an earlier run below this bus, so its browsers are drawn afresh.
    const bus = new EventBus<Published>({ capacity, lastSeq: Date.now() * 1000 });
    const recorder = history && new Recorder(history, source.id, source.log);
    const session = new Session({ source, bus, capacity, recorder });
    const stopPublishing = redis && publish({ ...redis, session: source.id, capacity }, bus, () => session.republish());
    void drive(source, session, signal).then(async () => {
      if (!signal?.aborted) return;
      stopPublishing?.();
      await recorder?.finish();
      [session, source.log].forEach((part) => part.close());
    });
    return { feed: session, source, session };
  }

  #openListed(id: string): Open | undefined {
    const path = this.#find().find((found) => found.id === id)?.path;
    if (path === undefined) return undefined;
    const stop = new AbortController();
    const open = { served: file(path).then((source) => this.follow(source, stop.signal)), users: 0, stop };
    open.served.catch(() => this.#close(id, open));
    this.#open.set(id, open);
    return open;
  }

  #close(id: string, open: Open): void {
    open.stop.abort();
    if (this.#open.get(id) === open) this.#open.delete(id);
  }

  #find(): Found[] {
    if (Date.now() - this.#foundAt > LIST_MS) {
      [this.#found, this.#foundAt] = [listSessions({ cwd: process.cwd() }).sessions, Date.now()];
    }
    return this.#found;
  }
}
