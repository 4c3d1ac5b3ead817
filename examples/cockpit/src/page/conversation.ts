// The blocks on the page, by id. They are drawn in groups: the last at once, and the others when there is time.
import type { Block, Patch } from "../protocol.js";
import { type BlockView, draw } from "./blocks.js";
import { byId, element } from "./dom.js";

const GROUP_SIZE = 50;

interface Entry {
  block: Block;
  group: HTMLElement;
  view?: BlockView;
}

const root = byId("conversation");
/** In their order on the page. */
let entries: Entry[] = [];
const known = new Map<string, Entry>();
/** The groups that are still empty, in order, with what goes into each. */
const undrawn = new Map<Element, Entry[]>();
let isDrawing = false;

const inSight = new IntersectionObserver(
  (seen) => seen.forEach(({ target, isIntersecting }) => isIntersecting && drawGroup(target)),
  { root: byId("pane"), rootMargin: "100% 0px" },
);

function drawGroup(group: Element): void {
  group.append(...(undrawn.get(group) ?? []).map((entry) => (entry.view = draw(entry.block)).root));
  undrawn.delete(group);
  inSight.unobserve(group);
}

/** Draws the last group now, and then the rest from the end, so that the browser's search finds all of the text. */
function drawFromEnd(): void {
  if (root.lastElementChild && undrawn.has(root.lastElementChild)) drawGroup(root.lastElementChild);
  if (isDrawing || undrawn.size === 0) return;
  isDrawing = true;
  setTimeout(() => {
    [...undrawn.keys()].slice(-4).forEach(drawGroup);
    isDrawing = false;
    drawFromEnd();
  }, 20);
}

function add(block: Block): void {
  let group = entries.at(-1)?.group;
  if (!group || entries.length % GROUP_SIZE === 0) {
    root.append((group = element("section", "")));
    undrawn.set(group, []);
    inSight.observe(group);
  }
  const entry: Entry = { block, group };
  entries.push(entry);
  known.set(block.id, entry);
  if (undrawn.has(group)) undrawn.get(group)?.push(entry);
  else group.append((entry.view = draw(block)).root);
}

function update(entry: Entry, patch: Patch): void {
  const block = { ...entry.block, ...patch } as Block;
  const differs = JSON.stringify(block) !== JSON.stringify(entry.block);
  entry.block = block;
  if (differs) entry.view?.update(block);
}

function truncate(length: number): void {
  for (const { block, group, view } of entries.slice(length).reverse()) {
    known.delete(block.id);
    view?.root.remove();
    undrawn.get(group)?.pop();
    if (group.childElementCount > 0 || undrawn.get(group)?.length) continue;
    undrawn.delete(group);
    inSight.unobserve(group);
    group.remove();
  }
  entries = entries.slice(0, length);
}

export function store(patches: readonly Patch[]): void {
  for (const patch of patches) {
    const entry = known.get(patch.id);
    if (entry) update(entry, patch);
    // A late result can belong to a call in a turn that was drawn from history.
    else if (patch.startOffset > (entries.at(-1)?.block.startOffset ?? -1)) add(patch as Block);
  }
  drawFromEnd();
}

export function append(id: string, text: string): void {
  const entry = known.get(id);
  if (entry?.block.kind !== "text") return;
  entry.block = { ...entry.block, text: entry.block.text + text };
  entry.view?.text?.appendData(text);
}

/** Makes `blocks` all that there is from the offset `from`. The reader's place and open cards stay where they can. */
export function replace(from: number, blocks: readonly Block[]): void {
  if (from === 0) root.querySelectorAll(":scope > .earlier").forEach((earlier) => earlier.remove());
  const first = entries.findLastIndex(({ block }) => block.startOffset < from) + 1;
  const changed = blocks.findIndex((block, index) => !goesOnAs(entries[first + index]?.block, block));
  truncate(first + (changed < 0 ? blocks.length : changed));
  store(blocks);
}

/** After a rewind, another block can have the same id. */
function goesOnAs(was: Block | undefined, now: Block): boolean {
  if (was?.id !== now.id) return false;
  if (was.kind === "tool" && now.kind === "tool") return was.tool.callId === now.tool.callId;
  if (was.kind !== "text" || now.kind !== "text") return JSON.stringify(was) === JSON.stringify(now);
  return was.messageId === now.messageId && `${was.images}` === `${now.images}` && (now.complete || !was.complete);
}

/** Puts what a replica has from history above the rest. Its ids mean nothing here. */
export function showEarlier(blocks: readonly Block[], note: HTMLElement): void {
  const earlier = element("section", "earlier");
  for (const block of blocks) earlier.append(draw(block).root);
  earlier.append(note);
  root.prepend(earlier);
}
