// Reads the command line and puts the parts together.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { constants } from "node:os";
import { parseArgs } from "node:util";
import { capabilities, ConversationHistoryRepo, MAX_BUFFERED } from "sidelog";
import { replicate } from "./redis.js";
import { cockpitServer } from "./server.js";
import { Sessions } from "./sessions.js";
import { SideThreads } from "./side.js";
import { file, sample } from "./source.js";

const MIN_BACKLOG = 10;
const PROVIDERS = capabilities().providers;
const BTW_OPTIONS = [
  "to",
  "model",
  "endpoint",
  "key-env",
  "via",
  "timeout",
  "max-tokens",
  "budget",
  "profile",
] as const;
const USAGE = `Usage: examples/cockpit/run [LOG] [OPTIONS]

Follows LOG in the browser. Without one, it replays a sample. The page also lists this directory's sessions.
The address that is printed holds a token, which is new at each start unless COCKPIT_TOKEN sets it.

  --port N           The port on 127.0.0.1; 0 picks a free one [default: 7420]
  --history DIR      Copy each session that is opened to DIR; a replica reads its older turns there
  --backlog N        How many events to hold for a browser that reconnects [default: ${MAX_BUFFERED}]
  --redis URL        Keep the backlog in a Redis Stream too
  --expire SECONDS   How long that stream outlives this host [default: 86400]
  --replica SESSION  Serve SESSION from Redis instead of following a log
  --origin URL       Where a proxy in front of this host serves the page

Side questions go where \`sidelog btw\` sends them, and these options are passed on to it:
  ${BTW_OPTIONS.map((name) => `--${name}`).join(" ")}
--provider is the same as --to. The key for an --endpoint may be in COCKPIT_API_KEY.`;

type BtwOption = (typeof BTW_OPTIONS)[number];

function readOptions() {
  const text = { type: "string" } as const;
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      port: { ...text, default: "7420" },
      history: text,
      backlog: { ...text, default: `${MAX_BUFFERED}` },
      provider: text,
      ...(Object.fromEntries(BTW_OPTIONS.map((name) => [name, text])) as Record<BtwOption, typeof text>),
      redis: text,
      expire: { ...text, default: "86400" },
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
  if (values.history === "") throw new Error("--history must name a directory");
  if (values.replica && (path || !values.redis)) throw new Error("--replica needs --redis, and takes no log");
  for (const name of ["endpoint", "redis", "origin"] as const) {
    const url = values[name];
    if (url !== undefined && !(URL.canParse(url) && new URL(url).host)) throw new Error(`--${name} must be a full URL`);
  }
  values.to ??= values.provider;
  const provider = PROVIDERS.find((name) => name === values.to);
  if (values.to !== undefined && !provider) throw new Error(`--provider must be one of ${PROVIDERS.join(", ")}`);
  for (const name of ["timeout", "expire"] as const) {
    if (!/^[1-9]\d{0,5}$/.test(values[name] ?? "1")) throw new Error(`--${name} must be from 1 to 999999 seconds`);
  }
  if (values.endpoint && process.env.COCKPIT_API_KEY) values["key-env"] ??= "COCKPIT_API_KEY";
  const flags = BTW_OPTIONS.flatMap((name) => (values[name] === undefined ? [] : [`--${name}=${values[name]}`]));
  return { ...values, path, port, capacity, provider, flags, expire: Number(values.expire) };
}

async function serve({ path, port, capacity, replica, expire, ...options }: ReturnType<typeof readOptions>) {
  const history = options.history === undefined ? undefined : new ConversationHistoryRepo({ dir: options.history });
  const redis = options.redis === undefined ? undefined : { url: options.redis, expire };
  const sessions = new Sessions({ capacity, history, redis });
  const source = replica ? undefined : await (path ? file(path) : sample());
  const token = process.env.COCKPIT_TOKEN || randomBytes(24).toString("hex");
  const threads = new SideThreads(options.flags, options.provider);

  // The port comes first: a second copy, started by mistake, must not touch the first one's history or stream.
  const publicUrl = options.origin ? new URL(options.origin) : undefined;
  const streams = new Map<ServerResponse, string>();
  const server = cockpitServer({ sessions, threads, streams, token, publicUrl }).listen(port, "127.0.0.1");
  await once(server, "listening");
  if (source) {
    sessions.keep(source.id, sessions.follow(source));
  } else if (redis && replica) {
    const dropPages = () => streams.forEach((_, response) => response.destroy());
    sessions.keep(replica, { feed: replicate({ ...redis, session: replica, capacity }, history, dropPages) });
  }
  const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}/?${new URLSearchParams({ token })}`;
  console.log(`Session ${source?.id ?? replica} is at ${address}`);
}

function fail(status: number, message: string): never {
  console.error(`cockpit: ${message}`);
  process.exit(status);
}

// Without a handler, a signal would skip the removal of the sample's folder.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.once(signal, () => process.exit(128 + constants.signals[signal]));
}

try {
  const options = readOptions();
  if (options.help) console.log(USAGE);
  else serve(options).catch((error: Error) => fail(1, error.message));
} catch (error) {
  fail(2, `${(error as Error).message}\n\n${USAGE}`);
}
