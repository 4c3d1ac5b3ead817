// The backlog in a Redis Stream. An entry's id is its event's `seq`, so a Last-Event-ID means the same everywhere.
//
// The recipe, for a host of your own:
// 1. Open the writer's bus with `lastSeq: Date.now() * 1000`, so that a restart never reuses a number.
// 2. Subscribe to it, and `XADD key MAXLEN ~ 5000 <seq>-0 event <json>` each event.
// 3. On a replica, `XREAD BLOCK` the stream. Open a bus with `lastSeq` one below the first entry, and emit each entry
//    to it. The numbers come out the same, so `attach` takes any instance's `Last-Event-ID`.
// 4. If the numbers jump, drop the clients and open a new bus. They reconnect and are told of the gap.
// 5. Publish the whole state again each time that the writer connects, and after Redis has fallen too far behind.
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "@redis/client";
import { type Backlog, type ConversationHistoryRepo, EventBus } from "sidelog";
import { storedBefore } from "./history.js";
import type { Published } from "./protocol.js";
import type { Feed } from "./stream.js";

const RETRY_MS = 500;
/** How many entries may wait for Redis to take them. */
const MAX_WAITING = 2000;

export interface RedisOptions {
  url: string;
  /** How many seconds a stream outlives its writer. */
  expire: number;
}

interface StreamOptions extends RedisOptions {
  session: string;
  capacity: number;
}

/** A client that reconnects for ever and queues nothing meanwhile. `report` prints each new failure once. */
function connect({ url, session }: StreamOptions) {
  const client = createClient({
    url,
    socket: { reconnectStrategy: RETRY_MS },
    disableOfflineQueue: true,
    // An entry that timed out on a live connection would leave a hole in the stream.
    commandOptions: { timeout: undefined },
  });
  let reported: string | undefined;
  const report = ({ message }: Error): undefined => {
    if (message !== reported) console.error(`redis: ${(reported = message)}`);
  };
  client.on("error", report).on("ready", () => (reported = undefined));
  client.connect().catch(report);
  return { client, key: `sidelog:${session}`, report };
}

/**
 * Copies the events of `bus` to the stream, until the function returned is called. Redis lacks whatever came before
 * each connection, and what came while it was too slow to keep up, so `republish` is called after both.
 */
export function publish(options: StreamOptions, bus: EventBus<Published>, republish: () => void): () => void {
  const { client, key, report } = connect(options);
  const TRIM = { strategy: "MAXLEN", strategyModifier: "~", threshold: options.capacity } as const;
  let [waiting, limit, overflowed] = [0, Infinity, false];

  const keepAlive = () => client.isReady && client.expire(key, options.expire).catch(report);
  const startOver = () => {
    [limit, overflowed] = [Infinity, false];
    republish();
    limit = waiting + MAX_WAITING;
    void keepAlive();
  };
  const unsubscribe = bus.subscribe(async (event) => {
    if (!overflowed && waiting >= limit) report(new Error("it has fallen behind, and will be sent the session afresh"));
    overflowed ||= waiting >= limit;
    if (!client.isReady || overflowed) return;
    waiting++;
    await client.xAdd(key, `${event.seq}-0`, { event: JSON.stringify(event) }, { TRIM }).catch(report);
    if (--waiting === 0 && overflowed && client.isReady) startOver();
  });
  client.on("ready", startOver);
  const timer = setInterval(keepAlive, (options.expire * 1000) / 3);
  return () => {
    clearInterval(timer);
    unsubscribe();
    client.destroy();
  };
}

/** Serves a session from its stream. Where the numbers jump, it goes on in a new bus, after calling `dropPages`. */
export function replicate(
  options: StreamOptions,
  history: ConversationHistoryRepo | undefined,
  dropPages: () => void,
): Feed {
  const { client, key, report } = connect(options);
  const feed: Feed = {
    bus: new EventBus({ lastSeq: 1 }),
    redraw: (backlog) => redraw(backlog, (turn) => storedBefore(history, options.session, turn)),
  };
  void (async () => {
    for (;;) {
      const read = { key, id: `${feed.bus.lastSeq}-0` };
      const streams = client.isReady ? await client.xRead(read, { BLOCK: 0 }).catch(report) : undefined;
      if (!streams) await sleep(RETRY_MS);
      for (const { message } of streams?.[0]?.messages ?? []) {
        const event = JSON.parse(message.event) as Published;
        if (feed.bus.lastSeq !== event.seq - 1) {
          dropPages();
          feed.bus.close();
          feed.bus = new EventBus({ capacity: options.capacity, lastSeq: event.seq - 1 });
        }
        feed.bus.emit(event);
      }
    }
  })();
  return feed;
}

/** The backlog from its first whole turn, after the earlier turns from history. There may be no such turn yet. */
async function redraw(
  backlog: Backlog<Published>,
  before: (turn: number) => ReturnType<typeof storedBefore>,
): Promise<Backlog<Published> | undefined> {
  const held = backlog.events;
  const events = held.slice(held.findLastIndex((event) => event.t === "reset") + 1);
  const start = events.findIndex((event) => event.t === "blocks" && event.turn !== undefined);
  const first = events[start];
  if (first?.t !== "blocks") return undefined;
  const { turn = 0, seq, at } = first;
  const earlier: Published[] = turn > 0 ? [{ t: "history", at, seq: seq - 1, ...(await before(turn)) }] : [];
  return { ...backlog, events: [...earlier, ...events.slice(start)] };
}
