// The routes, and who may use them.
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import type { Question, SideEvent } from "./protocol.js";
import type { SideThreads } from "./side.js";
import { type Feed, stream } from "./stream.js";

const MAX_BODY_BYTES = 64 * 1024;
const LOOPBACK = /^(127\.0\.0\.1|localhost)(:\d+)?$/;

const FILES = new Map<string, [path: string, type: string]>([
  ["/", ["../page/index.html", "text/html"]],
  ["/style.css", ["../page/style.css", "text/css"]],
]);
for (const name of ["main", "blocks", "side", "dom"]) FILES.set(`/${name}.js`, [`page/${name}.js`, "text/javascript"]);

const HEADERS = new Map([
  ["Cache-Control", "no-cache"],
  ["Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"],
  ["Cross-Origin-Resource-Policy", "same-origin"],
  ["X-Content-Type-Options", "nosniff"],
]);

export interface Cockpit {
  feed: Feed;
  /** A replica has no log to fork. */
  side?: SideThreads;
  /** Where a proxy in front of this host serves the page. */
  publicUrl?: URL;
}

export function cockpitServer(cockpit: Cockpit): Server {
  return createServer((request, response) => {
    route(cockpit, request, response.setHeaders(HEADERS)).catch((error: Error) => {
      console.error(`${request.method} ${request.url}: ${error.message}`);
      response.destroy();
    });
  });
}

async function route({ feed, side, publicUrl }: Cockpit, request: IncomingMessage, response: ServerResponse) {
  const { host = "", origin, "last-event-id": lastEventId } = request.headers;
  // Any site can point a name of its own at 127.0.0.1, and then counts as the same origin under that name.
  if (!LOOPBACK.test(host) && host !== publicUrl?.host) return refuse(response, 403, "Unknown host; see --origin.");
  if (origin !== undefined && origin !== `http://${host}` && origin !== publicUrl?.origin) {
    return refuse(response, 403, "Only the cockpit's own page may do this.");
  }

  const [path = ""] = (request.url ?? "").split("?");
  const file = FILES.get(path);
  if (request.method === "GET" && file) {
    const body = await readFile(new URL(file[0], import.meta.url));
    response.writeHead(200, { "Content-Type": `${file[1]}; charset=utf-8` }).end(body);
  } else if (request.method === "GET" && path === "/events") {
    stream(feed, lastEventId?.toString(), response);
  } else if (request.method === "POST" && path === "/ask") {
    if (side) await ask(side, request, response);
    else refuse(response, 501, "This instance is a replica. Ask the one that follows the log.");
  } else {
    refuse(response, 404, "Not found.");
  }
}

async function ask(side: SideThreads, request: IncomingMessage, response: ServerResponse): Promise<void> {
  // Node reads no more of a body than its stated length.
  const length = request.headers["content-length"];
  if (length === undefined) return refuse(response, 411, "State the body's Content-Length.");
  if (Number(length) > MAX_BODY_BYTES) return refuse(response, 413, `A question may have ${MAX_BODY_BYTES} bytes.`);
  const { question, thread } = ((await json(request).catch(() => null)) ?? {}) as Partial<Question>;
  if (typeof question !== "string" || !question.trim()) return refuse(response, 400, 'Post {"question": "..."}.');

  const gone = new AbortController();
  response.on("close", () => gone.abort());
  response.writeHead(200, { "Content-Type": "application/x-ndjson" });
  const send = (event: SideEvent) => response.write(`${JSON.stringify(event)}\n`);
  try {
    for await (const event of side.ask({ question, thread }, gone.signal)) send(event);
  } catch (error) {
    send({ t: "error", message: (error as Error).message });
  }
  response.end();
}

function refuse(response: ServerResponse, status: number, why: string): void {
  response.writeHead(status, { "Content-Type": "text/plain; charset=utf-8" }).end(why);
}
