// The AI SDK's and AG-UI's own clients, behind one shape: `read` takes a response, and the state that earlier ones left.
import { HttpAgent } from "@ag-ui/client";
import { DefaultChatTransport, getToolName, isToolUIPart, readUIMessageStream } from "ai";

const aiSdk = {
  as: "ai-sdk",
  async read(response, message) {
    const stream = await new DefaultChatTransport({ fetch: async () => response }).reconnectToStream({ chatId: "c" });
    const errors = [];
    for await (const later of readUIMessageStream({ message, stream, onError: (error) => errors.push(error) })) {
      message = later;
    }
    // The turn's own `error` chunk is a plain Error. Anything else is the client refusing the stream.
    const refusal = errors.find((error) => error.name !== "Error");
    if (refusal) throw refusal;
    return message;
  },
  shown: ({ parts }) => ({
    text: parts.flatMap((part) => (part.type === "text" && !part.providerMetadata?.sidelog.withdrawn ? part.text : [])).join(""),
    calls: parts.filter(isToolUIPart).map((part) => ({
      id: part.toolCallId,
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
  async read(response, initialMessages) {
    const agent = new HttpAgent({ url: "http://127.0.0.1/", fetch: async () => response, initialMessages });
    await agent.runAgent();
    return agent.messages;
  },
  shown(messages) {
    const replies = messages.filter(({ role }) => role === "assistant");
    const call = ({ id, function: { name, arguments: input } }) => {
      const result = messages.find(({ toolCallId }) => toolCallId === id);
      return { id, name, input: parsed(input), ok: result?.metadata.ok, output: result?.content };
    };
    return {
      text: replies.map(({ content }) => content ?? "").join(""),
      calls: replies.flatMap(({ toolCalls = [] }) => toolCalls.map(call)),
    };
  },
};

export const clients = [aiSdk, agUi];
