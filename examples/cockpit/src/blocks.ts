// A log's blocks, made ready for a person.
import { createHash } from "node:crypto";
import { stripVTControlCharacters as plain } from "node:util";
import type { BlockImage, Log, LogBlock, ViewOptions } from "sidelog";
import type { Block } from "./protocol.js";

/** An SVG is left out, because it could run script if its address were opened. */
const PICTURE_TYPES = /^image\/(png|jpeg|gif|webp)$/;

/** The pictures of a session by their digests. A block has only the digest, so a page fetches just those in sight. */
export type Pictures = Map<string, Required<Omit<BlockImage, "url">>>;

/** The view `blocks`, with the pictures of results and without the system prompt. */
export function blocksOf(log: Log, range: Pick<ViewOptions<"blocks">, "from" | "kept">, pictures?: Pictures) {
  const { items, ...rest } = log.view({ as: "blocks", full: true, ...range });
  const shown = items.filter((block) => block.kind !== "text" || !block.messageId?.startsWith("instructions:"));
  return { ...rest, blocks: shown.map((block) => readable(block, pictures)) };
}

/** Programs colour their output, and a page would show the codes. */
export function readable({ images, ...rest }: LogBlock, pictures?: Pictures): Block {
  const block: Block = images ? { ...rest, images: images.map((image) => keep(image, pictures)) } : rest;
  if (block.kind === "tool" && block.tool.result) {
    const { content = "", output = content, ...result } = block.tool.result;
    return { ...block, tool: { ...block.tool, result: { ...result, content: plain(output) } } };
  }
  if (block.kind === "text" && block.messageId?.startsWith("context:")) return { ...block, text: plain(block.text) };
  return block;
}

function keep({ mediaType = "", data }: BlockImage, pictures?: Pictures): string | null {
  if (!pictures || !data || !PICTURE_TYPES.test(mediaType)) return null;
  const key = createHash("sha256").update(data).digest("hex");
  pictures.set(key, { mediaType, data });
  return key;
}
