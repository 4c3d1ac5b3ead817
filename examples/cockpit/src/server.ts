// The routes, and who may use them.
import { createHash, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import type { Question } from "./protocol.js";
import type { Served, Sessions } from "./sessions.js";
import type { SideThreads } from "./side.js";
import { stream } from "./stream.js";

const MAX_BODY_BYTES = 64 * 1024;
const LOOPBACK = /^(127\.0\.0\.1|localhost)(:\d+)?$/;
/** A browser opens six connections to a host, for all its tabs together. Those past this many poll instead. */
const STREAMS_PER_BROWSER = 3;

/** The scripts and the style sheet. They hold no secret, and are all that is served without the token. */
const ASSETS = new Map<string, [path: string, type: string]>([
  ["/style.css", ["../page/style.css", "text/css"]],
  ["/markdown-it.js", [import.meta.resolve("markdown-it/browser"), "text/javascript"]],
]);
for (const name of ["main", "blocks", "conversation", "dom", "header", "markdown", "scroll", "side", "tool"]) {
  ASSETS.set(`/${name}.js`, [`page/${name}.js`, "text/javascript"]);
}

const HEADERS = new Map([
  ["Cache-Control", "no-store"],
  ["Content-Security-Policy", "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"],
  ["Cross-Origin-Resource-Policy", "same-origin"],
  // The page's address holds the token, so no other origin may be sent it.
  ["Referrer-Policy", "same-origin"],
  ["X-Content-Type-Options", "nosniff"],
  ["X-DNS-Prefetch-Control", "off"],
]);

export interface Cockpit {
  sessions: Sessions;
  threads: SideThreads;
  /** Each open event stream, with the browser that it goes to. */
  streams: Map<ServerResponse, string>;
  /** What a request's query must have as `token`. A cookie would also go to every other port of 127.0.0.1. */
  token: string;
  /** Where a proxy in front of this host serves the page. */
  publicUrl?: URL;
}

/** A request that is answered with this status and sentence. */
class Refusal extends Error {
  constructor(
    readonly status: number,
    why: string,
  ) {
    super(why);
  }
}

function refuse(status: number, why: string): never {
  throw new Refusal(status, why);
}

export function cockpitServer(cockpit: Cockpit): Server {
  return createServer((request, response) => {
    route(cockpit, request, response.setHeaders(HEADERS)).catch((error: Error) => {
      // The query holds the token, so it is left out.
      const path = request.url?.split("?")[0];
      if (!(error instanceof Refusal)) console.error(`${request.method} ${path}: ${error.message}`);
      if (response.headersSent) return response.destroy();
      const status = error instanceof Refusal ? error.status : 500;
      return response.writeHead(status, { "Content-Type": "text/plain; charset=utf-8" }).end(error.message);
    });
  });
}

async function route(
  { sessions, threads, streams, token, publicUrl }: Cockpit,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<unknown> {
  const { host = "", origin, "last-event-id": lastEventId } = request.headers;
  // Any site can point a name of its own at 127.0.0.1, and then counts as the same origin under that name.
  if (!LOOPBACK.test(host) && host !== publicUrl?.host) refuse(403, "Unknown host; see --origin.");
  if (origin !== undefined && origin !== `http://${host}` && origin !== publicUrl?.origin) {
    refuse(403, "Only the cockpit's own page may do this.");
  }

  if (!URL.canParse(request.url ?? "", "http://localhost")) refuse(400, "This address is not a valid URL.");
  const { pathname, searchParams: query } = new URL(request.url ?? "", "http://localhost");
  const asset = request.method === "GET" && ASSETS.get(pathname);
  if (asset) return sendFile(...asset, response);
  if (!isSameSecret(query.get("token") ?? "", token)) {
    refuse(403, "The token is missing or no longer valid. Open the address that the cockpit printed when it started.");
  }

  const closed = once(response, "close");
  const session = (): Promise<Served> =>
    sessions.use(query.get("session") ?? "", closed) ?? refuse(404, "This directory has no such session.");
  const source = async () =>
    (await session()).source ?? refuse(501, "This instance is a replica. Ask the one that follows the log.");

  switch (`${request.method} ${pathname}`) {
    case "GET /":
      return sendFile("../page/index.html", "text/html", response);
    case "GET /events": {
      const [{ feed }, browser] = [await session(), query.get("browser") ?? ""];
      const polls = [...streams.values()].filter((other) => browser && other === browser).length >= STREAMS_PER_BROWSER;
      if (!polls) streams.set(response, browser);
      void closed.finally(() => streams.delete(response));
      return response.closed || stream(feed, lastEventId?.toString(), response, polls);
    }
    case "GET /sessions":
      return sendJson(sessions.list(), response);
    case "GET /image": {
      const picture = (await session()).session?.pictures.get(query.get("key") ?? "") ?? refuse(404, "Not found.");
      return response.writeHead(200, { "Content-Type": picture.mediaType }).end(Buffer.from(picture.data, "base64"));
    }
    case "GET /threads":
      return sendJson(threads.read(await source(), query.get("thread") ?? ""), response);
    case "POST /ask": {
      const [question, parent] = [await readQuestion(request), await source()];
      if (question.thread !== undefined) {
        if (!threads.list(parent).some(({ id }) => id === question.thread))
          refuse(404, "This thread has been deleted.");
        if (threads.isBusy(question.thread)) refuse(409, "This thread is still answering another question.");
      }
      return sendJson(await threads.ask(parent, question), response);
    }
    case "POST /stop":
      threads.stop(query.get("thread") ?? "");
      return response.writeHead(204).end();
    default:
      return refuse(404, "Not found.");
  }
}

/** Compares in constant time. `timingSafeEqual` takes only equal lengths, which digests have. */
function isSameSecret(given: string, expected: string): boolean {
  const digest = (text: string) => createHash("sha256").update(text).digest();
  return timingSafeEqual(digest(given), digest(expected));
}

async function sendFile(path: string, type: string, response: ServerResponse): Promise<void> {
  const body = await readFile(new URL(path, import.meta.url));
  response.writeHead(200, { "Content-Type": `${type}; charset=utf-8` }).end(body);
}

async function readQuestion(request: IncomingMessage): Promise<Question> {
  // Node reads no more of a body than its stated length.
  const length = request.headers["content-length"] ?? refuse(411, "State the body's Content-Length.");
  if (Number(length) > MAX_BODY_BYTES) refuse(413, `A question may have ${MAX_BODY_BYTES} bytes.`);
  const { question, thread } = ((await json(request).catch(() => null)) ?? {}) as Partial<Question>;
  if (typeof question !== "string" || !question.trim() || question.includes("\0"))
    refuse(400, 'Post {"question": "..."}.');
  return { question, thread };
}

function sendJson(value: unknown, response: ServerResponse): void {
  response.writeHead(200, { "Content-Type": "application/json" }).end(JSON.stringify(value));
}
