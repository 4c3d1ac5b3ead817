// What the line above the conversation says.
import type { LogInfo, TranscriptEvent } from "sidelog";
import type { Status } from "./protocol.js";
import type { Source } from "./source.js";

/** Describing a log takes longer the longer it is, so it is not asked at every look. */
const INFO_MS = 1000;

export class StatusLine {
  readonly #source: Source;
  #info?: LogInfo;
  #infoAt = 0;
  #next = 0;
  /** The offsets of the last turn's start and of the last turn's end. */
  #turn = { start: -1, end: -1 };
  #latest: Pick<Status, "tokens" | "plan" | "lastActive"> = {};

  constructor(source: Source) {
    this.#source = source;
  }

  rewind(from: number): void {
    [this.#next, this.#turn, this.#latest] = [from, { start: -1, end: -1 }, {}];
  }

  /** Takes in what the log has gained, of which `transcript` is the other view. */
  advance(transcript: readonly TranscriptEvent[]): void {
    this.#turn.start = transcript.findLast((item) => item.kind === "turn")?.offset ?? this.#turn.start;
    const { items, next } = this.#source.log.view({ as: "web", from: this.#next });
    this.#next = next;
    for (const event of items) {
      this.#latest.lastActive = event.at || this.#latest.lastActive;
      if (event.t === "tokens") this.#latest.tokens = event.total;
      if (event.t === "plan") this.#latest.plan = event.steps;
      if (event.t === "turn-end") this.#turn.end = event.offset;
    }
  }

  now(problem?: string): Status {
    if (!this.#info || Date.now() - this.#infoAt > INFO_MS) {
      [this.#info, this.#infoAt] = [this.#source.log.info({ lasting: true }), Date.now()];
    }
    const { header, warnings, skippedBytes } = this.#info;
    const { lastActive, ...latest } = this.#latest;
    // A log whose agent was killed, or that does not mark the end of a turn, stays in its last one for ever.
    const activity = this.#source.activity(this.#turn.start > this.#turn.end, lastActive ?? 0);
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
