// The page and its API. ../python/server.py is its twin.
import { fileURLToPath } from "node:url";
import { serve } from "@hono/node-server";
import { serveStatic } from "@hono/node-server/serve-static";
import { type Context, Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { stream } from "hono/streaming";
import { SidelogError } from "sidelog";
import * as agent from "./agent.js";
import { PORT } from "./settings.js";
import * as titles from "./titles.js";

const DIST = fileURLToPath(new URL("..", import.meta.url));
const MAX_TEXT = 100_000;

/** `Taps` takes any string as an id, but here one also names the file of its title. */
function idOf(c: Context): string {
  const id = c.req.param("id") ?? "";
  if (/^[0-9a-f-]{36}$/.test(id)) return id;
  throw new HTTPException(404, { message: "There is no such conversation." });
}

async function textOf(c: Context): Promise<string> {
  const text = await c.req.text();
  if (text.trim() && [...text].length <= MAX_TEXT) return text;
  throw new HTTPException(400, { message: `A message needs 1 to ${MAX_TEXT} characters.` });
}

const app = new Hono();

// Another site must not spend the key or read a conversation: by a request, by a name for 127.0.0.1, or in a frame.
app.use(async (c, next) => {
  const { host = "", origin = `http://${host}` } = c.req.header();
  const isOurs = /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host) && origin === `http://${host}`;
  if (!isOurs) return c.text("Only this server's own page may use it.", 403);
  await next();
  c.header("content-security-policy", "default-src 'self'; img-src data:; frame-ancestors 'none'");
});

app.get("/api/conversations", (c) => c.json(titles.latestFirst()));

app.get("/api/conversations/:id/events", (c) => {
  return agent.taps.get(idOf(c)).log.sseResponse({ as: "web", after: c.req.query("after") });
});

app.post("/api/conversations/:id/prompt", async (c) => {
  const [id, prompt] = [idOf(c), await textOf(c)];
  titles.touch(id, prompt);
  try {
    await agent.start(id, prompt);
  } catch (error) {
    if (!(error instanceof SidelogError && error.reason === "conversation-busy")) throw error;
    return c.text("A reply is still running. Wait for it, stop it, or ask with /btw.", 409);
  }
  return c.body(null, 204);
});

app.post("/api/conversations/:id/stop", (c) => {
  return agent.stop(idOf(c)) ? c.body(null, 204) : c.text("This server is running no reply here.", 409);
});

app.post("/api/conversations/:id/btw", async (c) => {
  const [id, question] = [idOf(c), await textOf(c)];
  if (agent.taps.get(id).log.messages().length === 0) return c.text("There is nothing to ask about yet.", 409);
  c.header("content-type", "application/x-ndjson");
  return stream(c, async (page) => {
    try {
      for await (const text of agent.askAside(id, question, c.req.raw.signal)) {
        await page.writeln(JSON.stringify({ text }));
      }
    } catch (error) {
      if (error instanceof SidelogError) await page.writeln(JSON.stringify({ error: error.message }));
      else if (!c.req.raw.signal.aborted) throw error;
    }
  });
});

app.on("GET", ["/", "/c/:id"], serveStatic({ root: DIST, path: "page/index.html" }));
app.get("/page/*", serveStatic({ root: DIST }));

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: PORT }, ({ port }) => console.log(`http://127.0.0.1:${port}/`));
