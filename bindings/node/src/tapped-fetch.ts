// Passes a request and its response through, and copies the response as the parent reads it, never sooner.
import { Endpoint, type Fetch } from "./endpoint.js";
import type { Reply } from "./recording.js";
import { decompress } from "./runtime.js";

/** What takes a request. */
export interface Recorder {
  begin(body: string | Uint8Array, endpoint: Endpoint, signal?: AbortSignal | null): Reply | undefined;
  fail(cause: unknown): void;
}

type Input = Parameters<Fetch>[0];
type ReadResult = Awaited<ReturnType<ReadableStreamDefaultReader<Uint8Array>["read"]>>;

const isRequest = (input: Input): input is Request => typeof input === "object" && "url" in input;

/** The headers of a POST of JSON, as every model call is. */
function headersOfJsonPost(input: Input, init?: RequestInit): Headers | undefined {
  const request = isRequest(input) ? input : undefined;
  if ((init?.method ?? request?.method)?.toUpperCase() !== "POST") return undefined;
  const headers = new Headers(init?.headers ?? request?.headers);
  return /^application\/json *(;|$)/i.test(headers.get("content-type") ?? "") ? headers : undefined;
}

/** A copy of the body. The SDKs give text, which is there at once. */
function bodyOf(input: Input, init?: RequestInit): string | Promise<ArrayBuffer> {
  const body = init?.body;
  if (typeof body === "string") return body;
  if (!body) return isRequest(input) ? input.clone().arrayBuffer() : "";
  if (Symbol.asyncIterator in body) throw new TypeError("a request's body is a stream, which only one can read");
  return new Response(body).arrayBuffer();
}

/** `content-encoding` lists its encodings in the order in which they were applied. */
async function decoded(body: Promise<ArrayBuffer>, headers: Headers): Promise<Uint8Array> {
  let bytes: Uint8Array = new Uint8Array(await body);
  for (const encoding of (headers.get("content-encoding")?.toLowerCase().match(/[^\s,]+/g) ?? []).reverse()) {
    if (encoding !== "identity") bytes = await decompress(bytes, encoding);
  }
  return bytes;
}

/**
 * A response whose body is added to `reply` as the parent reads it. `clone` would go on downloading after the parent
 * cancels.
 */
function copyAsRead(response: Response, source: ReadableStream<Uint8Array>, reply: Reply): Response {
  if (!(source instanceof ReadableStream)) throw new TypeError("a response's body is not a ReadableStream");
  // Taken at the first read. Node frees the connection of a response that is dropped unread only if it has no reader.
  let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  const body = new ReadableStream<Uint8Array>(
    {
      pull(controller) {
        reader ??= source.getReader();
        return reader.read().then(
          (result) => {
            if (result.done) {
              reply.end();
              controller.close();
            } else {
              reply.add(result.value);
              controller.enqueue(result.value);
            }
          },
          (error: unknown) => {
            reply.end();
            controller.error(error);
          },
        );
      },
      cancel(reason) {
        reply.end();
        // This also keeps `response` alive: Node cancels the body of one that is collected.
        return (reader ?? response.body)?.cancel(reason);
      },
    },
    { highWaterMark: 0 },
  );
  // The official SDKs iterate. Going around `body` for the chunks in the middle spares them most of its cost, while the
  // first read, the end and any error still pass through it, so that it is locked, used and closed as it would be.
  body[Symbol.asyncIterator] = () => {
    const chunks = body.values();
    const nextOfBody = chunks.next.bind(chunks);
    const throughBody = () => nextOfBody();
    const copy = (result: ReadResult) => {
      if (result.done) return throughBody();
      reply.add(result.value);
      return result;
    };
    chunks.next = () => reader?.read().then(copy, throughBody) ?? throughBody();
    return chunks;
  };
  const { status, statusText, headers, url, redirected, type } = response;
  return Object.defineProperties(new Response(body, { status, statusText, headers }), {
    url: { value: url },
    redirected: { value: redirected },
    type: { value: type },
  });
}

/**
 * Calls `fetch`, and records the exchange if it is a POST of JSON. A failure to record goes to `recording.fail`, and is
 * not thrown.
 */
export async function tappedFetch(
  recording: Recorder,
  fetch: Fetch,
  input: Input,
  init?: RequestInit,
): Promise<Response> {
  let reply: Reply | undefined;
  try {
    const headers = headersOfJsonPost(input, init);
    if (headers) {
      const copy = bodyOf(input, init);
      const body = typeof copy === "string" ? copy : await decoded(copy, headers);
      const [url, signal] = isRequest(input) ? [input.url, input.signal] : [String(input)];
      const endpoint = new Endpoint(fetch, url, headers, init);
      if (body.length > 0) reply = recording.begin(body, endpoint, init?.signal ?? signal);
    }
  } catch (fault) {
    recording.fail(fault);
  }
  if (!reply) return fetch(input, init);

  let response: Response;
  try {
    response = await fetch(input, init);
  } catch (error) {
    reply.end();
    throw error;
  }
  try {
    reply.respond(response);
    if (response.body) return copyAsRead(response, response.body, reply);
  } catch (fault) {
    recording.fail(fault);
  }
  reply.end();
  return response;
}
