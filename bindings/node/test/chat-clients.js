// The AI SDK's and AG-UI's own clients, behind one shape. `receive` takes a response, as a page does. `apply` is the
// part of that which checks the order of events and folds them, without the far slower check of each one's schema.
import { defaultApplyEvents, HttpAgent, verifyEvents } from "@ag-ui/client";
import { AbstractChat, DefaultChatTransport, getToolName, isToolUIPart, readUIMessageStream } from "ai";
import { from, lastValueFrom, reduce } from "rxjs";

async function readMessage(stream, message) {
  const errors = [];
  for await (const later of readUIMessageStream({ message, stream, onError: (error) => errors.push(error) })) {
    message = later;
  }
  // The turn's own `error` chunk is a plain Error. Anything else is the client refusing the stream.
  const refusal = errors.find((error) => error.name !== "Error");
  if (refusal) throw refusal;
  return message;
}

const aiSdk = {
  as: "ai-sdk",
  async receive(response) {
    const transport = new DefaultChatTransport({ fetch: async () => response });
    return readMessage(await transport.reconnectToStream({ chatId: "c" }));
  },
  apply: (events, message) => readMessage(ReadableStream.from(events), message),
  shown: ({ parts }) => ({
    text: parts
      .flatMap((part) => (part.type === "text" && !part.providerMetadata?.sidelog.withdrawn ? part.text : []))
      .join(""),
    calls: parts.filter(isToolUIPart).map((part) => ({
      name: getToolName(part),
      input: part.input,
      ok: { "output-available": true, "output-error": false }[part.state],
      output: part.output ?? part.errorText,
    })),
  }),
};

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

const agUi = {
  as: "ag-ui",
  async receive(response) {
    const agent = new HttpAgent({ url: "http://127.0.0.1/", fetch: async () => response });
    await agent.runAgent();
    return agent.messages;
  },
  apply(events, messages = []) {
    const changes = defaultApplyEvents({ state: {} }, from(events).pipe(verifyEvents()), { messages }, []);
    return lastValueFrom(changes.pipe(reduce((latest, change) => change.messages ?? latest, messages)));
  },
  shown(messages) {
    const replies = messages.filter(({ role }) => role === "assistant");
    const call = ({ id, function: { name, arguments: input } }) => {
      const result = messages.find(({ toolCallId }) => toolCallId === id);
      return { name, input: parsed(input), ok: result?.metadata.ok, output: result?.content };
    };
    return {
      text: replies.map(({ content }) => content ?? "").join(""),
      calls: replies.flatMap(({ toolCalls = [] }) => toolCalls.map(call)),
    };
  },
};

/** The class behind `useChat`, with its messages in a plain object where React's has them in a store. */
export function chatPage(fetch, messages) {
  const state = {
    status: "ready",
    messages,
    snapshot: (value) => structuredClone(value),
    pushMessage: (message) => state.messages.push(message),
    replaceMessage: (index, message) => (state.messages[index] = structuredClone(message)),
  };
  return new (class extends AbstractChat {})({ state, transport: new DefaultChatTransport({ fetch }) });
}

export const clients = [aiSdk, agUi];
