// The conversation as `useChat` holds it, from the log's `ai-sdk` view.
import { readUIMessageStream, simulateReadableStream, type UIMessage, type UIMessageChunk } from "ai";
import type { ProtocolItem } from "sidelog";

export async function messagesOf(items: ProtocolItem[]): Promise<UIMessage[]> {
  const turns: UIMessageChunk[][] = [];
  for (const { event } of items) {
    if (event.type === "start") turns.push([]);
    turns.at(-1)?.push(event as UIMessageChunk);
  }
  return (await Promise.all(turns.map(messagesOfTurn))).flat();
}

async function messagesOfTurn(chunks: UIMessageChunk[]): Promise<UIMessage[]> {
  const stream = simulateReadableStream({ chunks, initialDelayInMs: null, chunkDelayInMs: null });
  let reply: UIMessage | undefined;
  for await (const soFar of readUIMessageStream({ stream })) reply = soFar;
  if (!reply) return [];
  const { id } = reply;
  const asked = chunks.flatMap((chunk, at): UIMessage[] => {
    if (chunk.type !== "data-user") return [];
    return [{ id: `${id}:user:${at}`, role: "user", parts: [{ type: "text", ...(chunk.data as { text: string }) }] }];
  });
  return [...asked, reply];
}
