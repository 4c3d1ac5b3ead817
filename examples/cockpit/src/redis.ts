// The backlog in a Redis Stream. An entry's id is its event's `seq`, so a Last-Event-ID means the same everywhere.
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "@redis/client";
import { EventBus } from "sidelog";
import type { Published } from "./protocol.js";

const RETRY_MS = 500;

export interface StreamOptions {
  url: string;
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

/** Copies the events of `bus` to the stream. Redis lacks whatever came before each connection, so `republish` it. */
export function publish(options: StreamOptions, bus: EventBus<Published>, republish: () => void): void {
  const { client, key, report } = connect(options);
  const TRIM = { strategy: "MAXLEN", strategyModifier: "~", threshold: options.capacity } as const;
  bus.subscribe((event) => {
    if (client.isReady) client.xAdd(key, `${event.seq}-0`, { event: JSON.stringify(event) }, { TRIM }).catch(report);
  });
  client.on("ready", republish);
}

/** Copies the stream to a bus. Where the numbers jump, it goes on in a new bus, whose clients are told of the gap. */
export async function replicate(options: StreamOptions, onBus: (bus: EventBus<Published>) => void): Promise<never> {
  const { client, key, report } = connect(options);
  let bus: EventBus<Published> | undefined;
  for (;;) {
    const read = { key, id: `${bus?.lastSeq ?? 0}-0` };
    const streams = client.isReady ? await client.xRead(read, { BLOCK: 0 }).catch(report) : undefined;
    if (!streams) await sleep(RETRY_MS);
    for (const { message } of streams?.[0]?.messages ?? []) {
      const event = JSON.parse(message.event) as Published;
      if (bus?.lastSeq !== event.seq - 1) {
        bus = new EventBus({ capacity: options.capacity, lastSeq: event.seq - 1 });
        onBus(bus);
      }
      bus.emit(event);
    }
  }
}
