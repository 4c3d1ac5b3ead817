import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { ask, listen } from "./support.js";

/** A model's API. The test writes each response, and `send` and `finish` do so as Chat Completions. */
export async function endpoint(t) {
  const server = createServer();
  const { url } = await listen(t, server);
  async function next() {
    const [request, response] = await once(server, "request");
    const send = (delta, finish_reason = null) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    const finish = (reason = "stop") => (send({}, reason), response.end("data: [DONE]\n\n"));
    return { request, response, body: await json(request), send, finish };
  }
  const asked = async (page, question) => (await Promise.all([next(), ask(page, question)]))[0];
  return { url: `${url}v1`, asked, next };
}
