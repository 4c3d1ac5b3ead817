// One conversation with a model, kept in a file. A reply runs to its end whether or not a page is listening.
import { createOpenAI } from "@ai-sdk/openai";
import { serve } from "@hono/node-server";
import { serveStatic } from "@hono/node-server/serve-static";
import { convertToModelMessages, type ModelMessage, stepCountIs, streamText, tool, type UIMessage } from "ai";
import { Hono } from "hono";
import { csrf } from "hono/csrf";
import { streamText as respondWithText } from "hono/streaming";
import { Tap } from "sidelog";
import { z } from "zod";
import { messagesOf } from "./messages.js";

const { MODEL = "gpt-5-mini", CONVERSATION = "conversation.jsonl", PORT = "3000" } = process.env;

const tap = new Tap({ path: CONVERSATION });
const model = createOpenAI({ fetch: tap.fetch }).chat(MODEL);
const tools = {
  clock: tool({ description: "The current time", inputSchema: z.object({}), execute: () => new Date().toUTCString() }),
};

/** The reply that is running. It settles once the model has begun, so that the log's latest turn is this reply's. */
let running: Promise<unknown> | undefined;

function reply(messages: ModelMessage[]): Promise<unknown> {
  return new Promise((begun, failed) => {
    const onError = ({ error }: { error: unknown }) => failed(error);
    const result = streamText({ model, tools, messages, stopWhen: stepCountIs(20), onChunk: begun, onError });
    void result.consumeStream().then(() => begun((running = undefined)));
  });
}

const app = new Hono();

// Other sites must not spend the key or read the conversation.
app.use(csrf(), async (c, next) => {
  return ["127.0.0.1", "localhost"].includes(new URL(c.req.url).hostname) ? next() : c.text("Unknown host", 403);
});
app.onError((error, c) => ("getResponse" in error ? error.getResponse() : c.text(error.message, 500)));

app.get("/api/chat", async (c) => {
  await running;
  return c.json({ running: Boolean(running), messages: await messagesOf(tap.log.view({ as: "ai-sdk" }).items) });
});

app.post("/api/chat", async (c) => {
  const sent = await c.req.json<{ messages: UIMessage[] }>();
  const messages = await convertToModelMessages(sent.messages, { ignoreIncompleteToolCalls: true });
  if (running) return c.text("A reply is still running. Ask with /btw, or wait for it.", 409);
  await (running = reply(messages));
  return tap.log.sseResponse({ as: "ai-sdk" });
});

app.get("/api/chat/:id/stream", (c) => tap.log.sseResponse({ as: "ai-sdk", after: c.req.header("last-event-id") }));

app.post("/api/btw", async (c) => {
  const { question } = await c.req.json<{ question: string }>();
  const answer = tap.ask(question, { useTools: false, signal: c.req.raw.signal });
  return respondWithText(c, async (page) => {
    try {
      for await (const text of answer) await page.write(text);
    } catch (error) {
      await page.write(`\n${String(error)}`);
    }
  });
});

app.get("/", serveStatic({ path: "index.html" }));
app.get("/bundle.js", serveStatic({ path: "dist/bundle.js" }));

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(PORT) }, ({ port }) => {
  console.log(`http://127.0.0.1:${port}/`);
});
