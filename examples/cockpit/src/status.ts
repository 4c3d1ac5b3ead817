// What the line above the conversation says.
import type { LogInfo } from "sidelog";
import type { Status } from "./protocol.js";
import type { Source } from "./source.js";

/** Describing a log takes longer the longer it is, so it is not asked at every look. */
const INFO_MS = 1000;

export class StatusLine {
  readonly #source: Source;
  #info?: LogInfo;
  #infoAt = 0;
  #next = 0;
  #isInTurn = false;
  #latest: Pick<Status, "tokens" | "plan" | "lastActive"> = {};

  constructor(source: Source) {
    this.#source = source;
  }

  rewind(from: number): void {
    [this.#next, this.#latest] = [from, {}];
  }

  /** Takes in what the log has gained. */
  advance(): void {
    const { items, next } = this.#source.log.view({ as: "web", from: this.#next });
    this.#next = next;
    for (const event of items) {
      this.#latest.lastActive = event.at || this.#latest.lastActive;
      if (event.t === "tokens") this.#latest.tokens = event.total;
      if (event.t === "plan") this.#latest.plan = event.steps;
    }
    this.#isInTurn = this.#source.log.info({ lasting: true }).openTurn !== null;
  }

  now(problem?: string): Status {
    if (!this.#info || Date.now() - this.#infoAt > INFO_MS) {
      [this.#info, this.#infoAt] = [this.#source.log.info({ lasting: true }), Date.now()];
    }
    const { header, warnings, skippedBytes } = this.#info;
    const { lastActive, ...latest } = this.#latest;
    // A log whose agent was killed, or that does not mark the end of a turn, stays in its last one for ever.
    const activity = this.#source.activity(this.#isInTurn, lastActive ?? 0);
    const problems = warnings.map((warning) => `The log is not all shown: ${warning}`);
    if (skippedBytes) problems.unshift(`The first ${Math.round(skippedBytes / 1e6)} MB of this log are not shown.`);
    return {
      session: this.#source.id,
      cwd: typeof header?.cwd === "string" ? header.cwd : undefined,
      activity,
      lastActive: activity === "idle" ? lastActive : undefined,
      ...latest,
      problems: problem ? [problem, ...problems] : problems,
    };
  }
}
