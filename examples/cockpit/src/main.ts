// Reads the command line and puts the parts together.
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { ConversationHistoryRepo, EventBus, MAX_BUFFERED } from "sidelog";
import type { Published } from "./protocol.js";
import { publish, replicate } from "./redis.js";
import { type Cockpit, cockpitServer } from "./server.js";
import { historyId, Session } from "./session.js";
import { SideThreads } from "./side.js";
import { file, sample } from "./source.js";

const MIN_BACKLOG = 10;
const USAGE = `Usage: examples/cockpit/run [LOG] [OPTIONS]

Follows LOG in the browser. Without one, it replays a sample.

  --port N           The port on 127.0.0.1; 0 picks a free one [default: 7420]
  --history DIR      Where to record history [default: examples/cockpit/.history]
  --backlog N        How many events to hold for a browser that reconnects [default: ${MAX_BUFFERED}]
  --endpoint URL     The OpenAI-compatible API for side questions; its key goes in COCKPIT_API_KEY
  --model NAME       The model to ask [default: the log's]
  --redis URL        Keep the backlog in a Redis Stream too
  --replica SESSION  Serve SESSION from Redis instead of following a log
  --origin URL       Where a proxy in front of this host serves the page`;

function readOptions() {
  const text = { type: "string" } as const;
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      port: { ...text, default: "7420" },
      history: { ...text, default: fileURLToPath(new URL("../.history", import.meta.url)) },
      backlog: { ...text, default: `${MAX_BUFFERED}` },
      endpoint: text,
      model: text,
      redis: text,
      replica: text,
      origin: text,
      help: { type: "boolean", short: "h" },
    },
  });
  const [path, ...extra] = positionals;
  const [port, capacity] = [Number(values.port), Number(values.backlog)];
  if (extra.length > 0) throw new Error("give one log at most");
  if (!/^\d+$/.test(values.port) || port > 65535) throw new Error("--port must be a number from 0 to 65535");
  if (!Number.isInteger(capacity) || capacity < MIN_BACKLOG)
    throw new Error(`--backlog must be ${MIN_BACKLOG} or more`);
  if (values.replica && (path || !values.redis)) throw new Error("--replica needs --redis, and takes no log");
  for (const name of ["endpoint", "redis", "origin"] as const) {
    const url = values[name];
    if (url !== undefined && !(URL.canParse(url) && new URL(url).host)) throw new Error(`--${name} must be a full URL`);
  }
  return { ...values, path, port, capacity };
}

async function serve({ path, port, capacity, redis: url, replica, ...options }: ReturnType<typeof readOptions>) {
  const source = replica ? undefined : await (path ? file(path) : sample());
  const id = source?.id ?? `${replica}`;
  const history = new ConversationHistoryRepo({ dir: options.history });
  const stored = async () => {
    const conversation = await history
      .getHistory(historyId(id))
      .catch((error) => console.error(`history: ${error.message}`));
    return conversation?.events ?? [];
  };
  // Numbering from the clock puts every id of an earlier run below this bus, so its browsers are told of a gap.
  const bus = new EventBus<Published>({ capacity, lastSeq: Date.now() * 1000 });
  const cockpit: Cockpit = {
    feed: { bus, stored },
    side: source && new SideThreads(source.log, { ...options, apiKey: process.env.COCKPIT_API_KEY }),
    publicUrl: options.origin ? new URL(options.origin) : undefined,
  };

  // The port comes first: a second copy, started by mistake, must not touch the first one's history or stream.
  const server = cockpitServer(cockpit).listen(port, "127.0.0.1");
  await once(server, "listening");
  console.log(`Session ${id} is at http://127.0.0.1:${(server.address() as AddressInfo).port}/`);

  if (source) {
    const session = new Session({ id, log: source.log, bus, capacity, history });
    if (url) publish({ url, session: id, capacity }, bus, () => session.republish());
    await source.drive(session);
  } else if (url) {
    await replicate({ url, session: id, capacity }, (next) => {
      server.closeAllConnections();
      cockpit.feed.bus.close();
      cockpit.feed.bus = next;
    });
  }
}

function fail(status: number, message: string): never {
  console.error(`cockpit: ${message}`);
  process.exit(status);
}

try {
  const options = readOptions();
  if (options.help) console.log(USAGE);
  else serve(options).catch((error: Error) => fail(1, error.message));
} catch (error) {
  fail(2, `${(error as Error).message}\n\n${USAGE}`);
}
