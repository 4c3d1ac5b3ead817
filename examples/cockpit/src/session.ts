// One log, told as blocks for the page, with a status line from its web events.
import {
  type Backlog,
  createDisplayProjection,
  type Display,
  type EventBus,
  type LeanApplyResult,
  type LogGrowth,
  type TranscriptEvent,
} from "sidelog";
import { blocksOf, imagesIn, readable } from "./blocks.js";
import type { Recorder } from "./history.js";
import type { Block, PageEvent, Patch, Published, Status } from "./protocol.js";
import type { Source } from "./source.js";
import { StatusLine } from "./status.js";
import type { Feed } from "./stream.js";

/** The items of the event `seq` have offsets from `seq` times this. */
const OFFSETS_PER_EVENT = 2 ** 24;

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
  readonly #options: SessionOptions;
  readonly #status: StatusLine;
  /** It has the blocks since the last rewind, which are all that can still change. */
  #display?: Display<LeanApplyResult>;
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
    this.#readFrom(0);
    this.#events = options.source.log.info().events;
    options.recorder?.update();
    this.report();
  }

  /** Publishes what the log has gained, or has rewritten. */
  update({ events, kept }: LogGrowth): void {
    if (kept < this.#events) {
      const from = kept * OFFSETS_PER_EVENT;
      this.#emit({ t: "replace", from, blocks: blocksOf(this.#readFrom(from)) });
      this.#options.recorder?.update(from);
      if (this.#startSeq !== undefined) this.#repeatTurn();
    } else if (events > this.#events) {
      const items = this.#view();
      const images = imagesIn(items);
      for (const result of this.#display?.applyEach(items) ?? []) this.#publish(result, images);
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
    this.#display?.close();
    this.bus.close();
  }

  /** Forgets all from the offset `from`, which is between two turns, and takes in what the log has there now. */
  #readFrom(from: number): TranscriptEvent[] {
    this.#display?.close();
    this.#display = createDisplayProjection({ lean: true });
    this.#next = from;
    this.#status.rewind(from);
    const items = this.#view();
    this.#display.applyAll(items);
    const prompts = items.filter((item) => item.kind === "message" && item.role === "user");
    this.#prompts = [...this.#prompts.filter((offset) => offset < from), ...prompts.map((item) => item.offset)];
    return items;
  }

  #view(): TranscriptEvent[] {
    const { items, next } = this.#options.source.log.view({ as: "transcript", from: this.#next });
    this.#next = next;
    this.#status.advance(items);
    return items;
  }

  /** The blocks from the offset `from`. A refresh that has yet to be published may have taken the log further. */
  #published(from: number): Block[] {
    const { items } = this.#options.source.log.view({ as: "transcript", from });
    return blocksOf(items.filter((item) => item.offset < this.#next));
  }

  #publish(result: LeanApplyResult, images: Map<number, number>): void {
    if ("closed" in result && result.closed) this.#emit({ t: "blocks", blocks: [result.closed] });
    if (result.delta !== undefined) {
      const { changed, delta } = result;
      if (delta) this.#emit({ t: "chunk", id: changed.id, text: delta });
      if (changed.complete) this.#emit({ t: "blocks", blocks: [changed] });
    } else if (result.changed) {
      const block = readable(result.changed, images);
      const isPrompt = result.appended && block.kind === "text" && block.role === "user";
      // Whatever comes before the first user message belongs to its turn.
      if (isPrompt && this.#prompts.push(block.startOffset) > 1) this.#emitTurn(this.#prompts.length - 1, [block]);
      else this.#emit({ t: "blocks", blocks: [block] });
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
