// A log's blocks, made ready for a person.
import { stripVTControlCharacters as plain } from "node:util";
import type { LogBlock } from "sidelog";
import type { Block } from "./protocol.js";

/** Programs colour their output, and a page would show the codes. The page is told only how many pictures there are. */
export function readable({ images, ...block }: LogBlock): Block {
  if (block.kind === "tool" && block.tool.result) {
    const { content = "", output = content, ...result } = block.tool.result;
    return { ...block, tool: { ...block.tool, result: { ...result, content: plain(output) } } };
  }
  if (block.kind === "text" && block.messageId?.startsWith("context:")) return { ...block, text: plain(block.text) };
  return images ? { ...block, images: images.length } : block;
}
