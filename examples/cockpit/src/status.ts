// What the line above the conversation says.
import type { LogInfo, SessionStatus } from "sidelog";
import type { Status } from "./protocol.js";
import type { Source } from "./source.js";

/** Looking for the session's process costs far more than looking at its log, so it is not done at every look. */
const LOOK_UP_MS = 500;

export class StatusLine {
  readonly #source: Source;
  #known?: { info: LogInfo; status: SessionStatus | null; at: number };
  #next = 0;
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
  }

  now(problem?: string): Status {
    const { id, log, state: ofSample } = this.#source;
    if (!this.#known || Date.now() - this.#known.at > LOOK_UP_MS) {
      this.#known = { info: log.info({ lasting: true }), status: log.status(), at: Date.now() };
    }
    const [{ info, status }, { lastActive, ...latest }] = [this.#known, this.#latest];
    const state = ofSample ?? status?.state ?? "unknown";
    // Of a log that is not among an agent's sessions, only its last line can be known.
    const ofLog = info.openTurn === null ? "its last turn has finished" : "its log stops in a turn";
    const problems = info.warnings.map((warning) => `The log is not all shown: ${warning}`);
    if (info.skippedBytes) problems.unshift(`The first ${Math.round(info.skippedBytes / 1e6)} MB are not shown.`);
    return {
      session: id,
      cwd: typeof info.header?.cwd === "string" ? info.header.cwd : undefined,
      state,
      detail: ofSample ? undefined : status?.id ? (status.detail ?? undefined) : ofLog,
      lastActive: state === "idle" || state === "ended" ? lastActive : undefined,
      ...latest,
      problems: problem ? [problem, ...problems] : problems,
    };
  }
}
