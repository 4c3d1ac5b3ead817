// A scripted Chat Completions server on loopback.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const event = (delta, finish_reason = null) =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;

/**
 * Each request takes the next of `script`, or else the text "Answer N.". A step has `text`, `calls` as
 * `[name, arguments]` and `finish`; or an error's `status`. With `hold`, the reply stays open after its text.
 */
export async function model(t) {
  const [script, requests] = [[], []];
  const server = createServer(async (request, response) => {
    const { url, headers } = request;
    const number = requests.push({ url, headers, body: await json(request), closed: once(response, "close") });
    const { text, calls = [], finish, status, hold } = script.shift() ?? { text: `Answer ${number}.` };
    if (status) return response.writeHead(status).end(JSON.stringify({ error: { message: "the script says no" } }));
    response.write(event({ role: "assistant", content: text }));
    if (hold) return;
    for (const [index, [name, args = {}]] of calls.entries()) {
      const call = { name, arguments: JSON.stringify(args) };
      response.write(event({ tool_calls: [{ index, id: `c${number}_${index}`, type: "function", function: call }] }));
    }
    response.end(`${event({}, finish ?? (calls.length > 0 ? "tool_calls" : "stop"))}data: [DONE]\n\n`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/v1/chat/completions`, script, requests };
}
