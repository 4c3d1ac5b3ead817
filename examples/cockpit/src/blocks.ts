// A display's blocks, made ready for a person.
import { stripVTControlCharacters as plain } from "node:util";
import { deriveDisplay, type DisplayBlock, type TranscriptEvent } from "sidelog";
import type { Block } from "./protocol.js";

/** The number of pictures in each message that has any, by its offset. */
export function imagesIn(items: readonly TranscriptEvent[]): Map<number, number> {
  return new Map(items.flatMap((item) => (item.kind === "message" && item.images ? [[item.offset, item.images]] : [])));
}

/** Programs colour their output, and a page would show the codes. A log's view has no gaps. */
export function readable(block: DisplayBlock, images?: Map<number, number>): Block {
  if (block.kind === "tool" && block.tool.result) {
    const { content = "", output = content, ...result } = block.tool.result;
    return { ...block, tool: { ...block.tool, result: { ...result, content: plain(output) } } };
  }
  if (block.kind === "text" && block.messageId?.startsWith("context:")) return { ...block, text: plain(block.text) };
  if (block.kind === "text" && images?.has(block.startOffset))
    return { ...block, images: images.get(block.startOffset) };
  return block as Block;
}

export function blocksOf(items: readonly TranscriptEvent[]): Block[] {
  const images = imagesIn(items);
  return deriveDisplay(items).map((block) => readable(block, images));
}
