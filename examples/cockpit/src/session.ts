// One log as blocks for the page, with a status line from its web events.
import type { Backlog, EventBus, LogGrowth } from "sidelog";
import { blocksOf, type Pictures } from "./blocks.js";
import type { Recorder } from "./history.js";
import type { Block, PageEvent, Patch, Published, Status } from "./protocol.js";
import type { Source } from "./source.js";
import { StatusLine } from "./status.js";
import type { Feed } from "./stream.js";

export interface SessionOptions {
  source: Source;
  bus: EventBus<Published>;
  /** How many events the bus holds. */
  capacity: number;
  recorder?: Recorder;
}

/** Publishes what a log gains to a bus. A page that lacks more than the bus holds is drawn from the log itself. */
export class Session implements Feed {
  readonly bus: EventBus<Published>;
  readonly pictures: Pictures = new Map();
  readonly #options: SessionOptions;
  readonly #status: StatusLine;
  /** The text that is still growing, as it was last published. */
  #growing?: { id: string; text: string };
  #next = 0;
  #events = 0;
  /** The offset of each user message. History counts a turn for each. */
  #prompts: number[] = [];
  /** For replicas: the number of the latest event that a page can start from. */
  #startSeq?: number;
  #sent?: Status;

  constructor(options: SessionOptions) {
    this.bus = options.bus;
    this.#options = options;
    this.#status = new StatusLine(options.source);
    this.#readAfter(0);
    this.#events = options.source.log.info().events;
    options.recorder?.update();
    this.report();
  }

  get state(): Status["state"] {
    return this.#status.now().state;
  }

  /** Publishes what the log has gained, or has rewritten. */
  update({ events, kept }: LogGrowth): void {
    if (kept < this.#events) {
      const { from, blocks } = this.#readAfter(kept);
      this.#emit({ t: "replace", from, blocks });
      this.#options.recorder?.update(from);
      if (this.#startSeq !== undefined) this.#repeatTurn();
    } else if (events > this.#events) {
      const { blocks, next } = blocksOf(this.#options.source.log, { from: this.#next }, this.pictures);
      const from = this.#next;
      this.#next = next;
      this.#status.advance();
      for (const block of blocks) this.#publish(block, block.startOffset >= from);
      this.#options.recorder?.update();
    }
    this.#events = events;
    this.report();
  }

  /** Publishes the status if it has changed. */
  report(problem?: string): void {
    // A long turn is about to push its own start out of a replica's backlog, so say it again in one event.
    if (this.bus.lastSeq - (this.#startSeq ?? Infinity) >= this.#options.capacity / 2) this.#repeatTurn();
    const status = this.#status.now(problem);
    if (JSON.stringify(status) !== JSON.stringify(this.#sent))
      this.#emit({ t: "status", status: (this.#sent = status) });
  }

  redraw(backlog: Backlog<Published>): Promise<Backlog<Published>> {
    const all = { t: "replace", from: 0, blocks: this.#published(0), status: this.#sent } as const;
    const events = [{ ...all, at: Date.now(), seq: backlog.lastSeq }];
    return Promise.resolve({ ...backlog, events, missed: 0, stale: false });
  }

  /** For replicas, which have only the bus: publishes the whole log afresh, one event to a turn. */
  republish(): void {
    this.#emit({ t: "reset" });
    const turns: Block[][] = [[]];
    for (const block of this.#published(0)) {
      if (block.startOffset === this.#prompts[turns.length]) turns.push([]);
      turns.at(-1)?.push(block);
    }
    turns.forEach((blocks, turn) => this.#emitTurn(turn, blocks));
    this.report();
  }

  close(): void {
    this.bus.close();
  }

  /** Forgets all after the first `kept` events, and takes in what the log has there now. */
  #readAfter(kept: number): { from: number; blocks: Block[] } {
    const { blocks, next, from = 0 } = blocksOf(this.#options.source.log, { kept }, this.pictures);
    this.#next = next;
    this.#status.rewind(from);
    this.#status.advance();
    const prompts = blocks.filter(isPrompt).map((block) => block.startOffset);
    this.#prompts = [...this.#prompts.filter((offset) => offset < from), ...prompts];
    this.#growing = growing(blocks.at(-1));
    return { from, blocks };
  }

  /** The blocks from the offset `from`. A refresh that has yet to be published may have taken the log further. */
  #published(from: number): Block[] {
    const { blocks } = blocksOf(this.#options.source.log, { from }, this.pictures);
    const published = blocks.filter((block) => block.startOffset < this.#next);
    return published.map((block) =>
      block.id === this.#growing?.id ? { ...block, ...this.#growing, complete: false } : block,
    );
  }

  #publish(block: Block, isNew: boolean): void {
    const before = this.#growing;
    if (block.kind === "text") this.#growing = growing(block);
    if (block.kind === "text" && before?.id === block.id && block.text.startsWith(before.text)) {
      const { text, ...rest } = block;
      if (text !== before.text) this.#emit({ t: "chunk", id: block.id, text: text.slice(before.text.length) });
      if (block.complete) this.#emit({ t: "blocks", blocks: [rest] });
    } else if (isNew && isPrompt(block) && this.#prompts.push(block.startOffset) > 1) {
      // Whatever comes before the first user message belongs to its turn.
      this.#emitTurn(this.#prompts.length - 1, [block]);
    } else {
      this.#emit({ t: "blocks", blocks: [block] });
    }
  }

  #repeatTurn(): void {
    const turn = Math.max(this.#prompts.length - 1, 0);
    this.#emitTurn(turn, this.#published(turn > 0 ? (this.#prompts[turn] ?? 0) : 0));
  }

  #emitTurn(turn: number, blocks: readonly Patch[]): void {
    const seq = this.#emit({ t: "blocks", turn, blocks });
    // A page that starts here needs a status too.
    if (this.#startSeq !== undefined || turn === 0) [this.#startSeq, this.#sent] = [seq, undefined];
  }

  #emit(event: PageEvent): number {
    return this.bus.emit(event).seq;
  }
}

function isPrompt(block: Block): boolean {
  return block.kind === "text" && block.role === "user";
}

function growing(block?: Block): { id: string; text: string } | undefined {
  return block?.kind === "text" && !block.complete ? { id: block.id, text: block.text } : undefined;
}
