// What the tests of `Taps` share: the stores, a model that says whom it is talking to, and reading a page's stream.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { OpenAI } from "openai";
import { createClient } from "redis";
import { scratch } from "../../bindings/node/test/support.js";

export async function until(condition) {
  while (!(await condition())) await sleep(10);
}

export async function connect(path, options) {
  const client = createClient({ socket: { path, reconnectStrategy: 50 }, ...options });
  // The tests stop the server, and see what `Taps` makes of that.
  client.on("error", () => {});
  return client.connect();
}

export function directory(t) {
  const path = join(scratch(t), "not", "yet");
  const names = () => (existsSync(path) ? readdirSync(path, { recursive: true }) : []);
  const contents = () => names().flatMap((name) => (name.endsWith(".jsonl") ? readFileSync(join(path, name)) : []));
  return { kind: "directory", path, open: () => path, names, dump: () => contents().join("") };
}

/** A real server on a socket of its own, which keeps nothing across a restart. */
export async function redis(t) {
  const path = join(scratch(t), "redis");
  const clients = [];
  const store = {
    kind: "redis",
    path,
    async start() {
      const options = ["--port", "0", "--unixsocket", path, "--save", ""];
      store.server = spawn("redis-server", options, { stdio: "ignore" });
      await once(store.server, "spawn");
    },
    async stop() {
      if (store.server.kill("SIGKILL")) await once(store.server, "exit");
    },
    open: async (options) => clients[clients.push(await connect(path, options)) - 1],
    names: () => store.client.keys("*"),
    async dump() {
      const streams = (await store.names()).filter((key) => !/:(lease|threads)$/.test(key));
      const entries = await Promise.all(streams.map((key) => store.client.xRange(key, "-", "+")));
      return entries.flatMap((some) => some.map(({ message }) => message.lines)).join("");
    },
  };
  await store.start();
  t.after(() => {
    for (const client of clients) client.destroy();
    return store.stop();
  });
  store.client = await store.open();
  return store;
}

const event = (delta, finish_reason = null) =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;

/**
 * To the key `key-ann` it says "Hello ann, and goodbye.". After a message that has the word "hold", the reply stops at
 * the comma until `release`.
 */
export async function model(t) {
  const [requests, gate] = [[], new EventEmitter().setMaxListeners(0)];
  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const body = await json(request);
    const name = request.headers.authorization.replace("Bearer key-", "");
    requests.push({ name, text: JSON.stringify(body) });
    const isHeld = /\bhold\b/.test(JSON.stringify(body.messages.at(-1)).slice(-40));
    const goesOn = isHeld ? once(gate, "open") : sleep(20 * Math.random());
    response.write(event({ role: "assistant", content: "Hello " }) + event({ content: `${name}, ` }));
    await goesOn;
    response.end(`${event({ content: "and goodbye." })}${event({}, "stop")}data: [DONE]\n\n`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const baseURL = `http://127.0.0.1:${server.address().port}/v1`;
  return { baseURL, requests, release: () => gate.emit("open") };
}

export const greeting = (name) => `Hello ${name}, and goodbye.`;
const keyOf = (name) => ({ authorization: `Bearer key-${name}` });
/** The options of a question from a worker that may not have seen the conversation's last request. */
export const route = (baseURL, name) => ({ url: `${baseURL}/chat/completions`, headers: keyOf(name) });

/** One SDK client for everyone. The function that this returns sends `messages` with the key of `name`. */
export function agent(baseURL, fetch) {
  const { completions } = new OpenAI({ baseURL, apiKey: "key-nobody", fetch }).chat;
  return async (name, said = ["hi"]) => {
    const messages = said.map((content, at) => ({ role: at % 2 ? "assistant" : "user", content }));
    let text = "";
    const chunks = await completions.create({ model: "m", messages, stream: true }, { headers: keyOf(name) });
    for await (const chunk of chunks) text += chunk.choices[0].delta.content ?? "";
    return text;
  };
}

/** A chat page on an "ai-sdk" stream. */
export class Page {
  #frames = "";
  #hasEnded = false;

  constructor(response) {
    const read = async () => {
      for await (const piece of response.body.pipeThrough(new TextDecoderStream())) this.#frames += piece;
      return this;
    };
    this.ended = read().finally(() => (this.#hasEnded = true));
  }

  get events() {
    return [...this.#frames.matchAll(/^data: ({.*)\n/gm)].map(([, data]) => JSON.parse(data));
  }

  get text() {
    return this.events.flatMap(({ type, delta }) => (type === "text-delta" ? delta : [])).join("");
  }

  async shows(text) {
    await until(() => this.text === text || this.#hasEnded);
    assert.equal(this.text, text);
  }
}

export const answer = async (pieces) => (await Array.fromAsync(pieces)).join("");

/** The text of one kind of item in a log's "web" view. */
export const shown = (log, kind = "chunk") =>
  log.view({ as: "web" }).items.reduce((text, item) => (item.t === kind ? text + item.text : text), "");
