// One log, told three ways: as blocks for the page, as web events for its status line, and as history on disk.
import {
  type ConversationHistoryRepo,
  createDisplayProjection,
  deriveDisplay,
  type DisplayBlock,
  type EventBus,
  type LeanApplyResult,
  type Log,
  type LogGrowth,
} from "sidelog";
import type { PageEvent, Patch, Published, Status } from "./protocol.js";

export interface SessionOptions {
  id: string;
  log: Log;
  bus: EventBus<Published>;
  /** How many events the bus holds. */
  capacity: number;
  history: ConversationHistoryRepo;
}

/** The cockpit rewrites its history from the log, so it keeps clear of the file that another host has for `id`. */
export const historyId = (id: string): string => `cockpit-${id}`;

const failedToStore = (error: Error): void => console.error(`history: ${error.message}`);

/** Everything that is worked out from the log, and so starts again when the log rewrites its past. */
class Progress {
  readonly display = createDisplayProjection({ lean: true });
  readonly next = { transcript: 0, web: 0, history: 0 };
  users = 0;
  /** The latest turn, as history counts them, and the offset of its first block. */
  turn = { index: 0, offset: 0 };
  latest: Pick<Status, "tokens" | "plan"> = {};
}

/** Publishes a log to a bus. Between calls the bus always holds a `turn` to start from, and a status after it. */
export class Session {
  readonly #options: SessionOptions;
  #progress = new Progress();
  #events = 0;
  /** The number of the latest event that a page can start from. */
  #startSeq = 0;
  #sentStatus = "";

  constructor(options: SessionOptions) {
    this.#options = options;
    this.republish();
  }

  /** Publishes what the log has gained. */
  update({ events, kept }: LogGrowth): void {
    if (kept < this.#events) return this.republish();
    if (events > this.#events) {
      for (const result of this.#progress.display.applyEach(this.#view("transcript"))) this.#publish(result);
      this.#record();
    }
    this.report();
  }

  /** Publishes the whole log afresh, one event to a turn. */
  republish(): void {
    const { id, history } = this.#options;
    this.#progress.display.close();
    const { display } = (this.#progress = new Progress());
    display.applyAll(this.#view("transcript"));

    this.#emit({ t: "reset" });
    let index = 0;
    let blocks: DisplayBlock[] = [];
    for (const block of display.blocks()) {
      if (this.#opensTurn(block)) {
        this.#emitTurn(index++, blocks);
        blocks = [];
      }
      blocks.push(block);
    }
    this.#emitTurn(index, blocks);

    history.clear(historyId(id)).catch(failedToStore);
    this.#record();
    this.report();
  }

  /** Publishes the status if it has changed. */
  report(problem?: string): void {
    const { id, log, bus, capacity } = this.#options;
    const { turn, latest } = this.#progress;
    // A long turn is about to push its own start out of the backlog, so say it again in one event.
    if (bus.lastSeq - this.#startSeq >= capacity / 2) {
      this.#emitTurn(turn.index, deriveDisplay(log.view({ as: "transcript", from: turn.offset }).items));
    }
    const { header, openTurn } = log.info();
    const cwd = typeof header?.cwd === "string" ? header.cwd : undefined;
    const status = { session: id, cwd, running: openTurn !== null, ...latest, problem };
    if (JSON.stringify(status) === this.#sentStatus) return;
    this.#sentStatus = JSON.stringify(status);
    this.#emit({ t: "status", status });
  }

  #publish(result: LeanApplyResult): void {
    if ("closed" in result && result.closed) this.#emit({ t: "blocks", blocks: [result.closed] });
    const { changed, appended, delta } = result;
    if (!changed) return;
    if (delta) this.#emit({ t: "chunk", id: changed.id, text: delta });
    if (appended && this.#opensTurn(changed)) this.#emitTurn(this.#progress.turn.index, [changed]);
    else if (delta === undefined || (changed.kind === "text" && changed.complete)) {
      this.#emit({ t: "blocks", blocks: [changed] });
    }
  }

  /** Counts a new block. Whatever comes before the first user message belongs to its turn. */
  #opensTurn(block: Patch): boolean {
    if (block.kind !== "text" || block.role !== "user" || this.#progress.users++ === 0) return false;
    this.#progress.turn = { index: this.#progress.users - 1, offset: block.startOffset };
    return true;
  }

  #record(): void {
    const { id, log, history } = this.#options;
    this.#events = log.info().events;
    for (const record of this.#view("history")) history.append(historyId(id), record).catch(failedToStore);
    for (const event of this.#view("web")) {
      if (event.t === "tokens") this.#progress.latest.tokens = event.total;
      if (event.t === "plan") this.#progress.latest.plan = event.steps;
    }
  }

  #view<As extends keyof Progress["next"]>(as: As) {
    const { items, next } = this.#options.log.view({ as, from: this.#progress.next[as] });
    this.#progress.next[as] = next;
    return items;
  }

  #emitTurn(turn: number, blocks: readonly Patch[]): void {
    this.#startSeq = this.#emit({ t: "blocks", turn, blocks });
    this.#sentStatus = "";
  }

  #emit(event: PageEvent): number {
    return this.#options.bus.emit(event).seq;
  }
}
