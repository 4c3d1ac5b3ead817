// One worker of a chat service, for workers.test.js: service-worker.js KIND STORE MODEL_URL. It prints its port.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { Taps } from "../../bindings/node/dist/index.js";
import { agent, answer, connect, route, shown } from "./service.js";

const [kind, path, baseURL] = process.argv.slice(2);
const taps = new Taps({ store: kind === "redis" ? await connect(path) : path });
const chat = agent(baseURL, taps.fetch);

const actions = {
  /** Its headers are sent once the turn has begun. */
  say: ({ name, said }, response) => taps.turn(name, () => (response.flushHeaders(), chat(name, said))),

  async page({ name }, response) {
    await pipeline(taps.get(name).log.sseResponse({ as: "ai-sdk" }).body, response);
  },

  ask: ({ name, question, followUp, isRouted }) =>
    answer(taps.get(name).ask(question, { followUp, ...(isRouted && route(baseURL, name)) })),

  async history({ name }) {
    const tap = taps.get(name);
    await tap.refresh();
    const words = (log) => ({ user: shown(log, "user"), text: shown(log), notice: shown(log, "notice") });
    return { ...words(tap.log), threads: tap.threads().map(({ log }) => words(log)) };
  },
};

const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
  const act = actions[request.url.slice(1)];
  const result = await act(await json(request), response).catch(({ reason, message }) => ({ reason, message }));
  if (!response.writableEnded) response.end(JSON.stringify(result));
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.resume().on("end", () => process.exit());
