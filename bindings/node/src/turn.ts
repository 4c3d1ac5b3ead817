// The scope of one turn: all the traffic that is made in it belongs to one conversation.
import type { Endpoint } from "./endpoint.js";
import { SidelogError } from "./error.js";
import type { WireEndOptions } from "./log.js";
import type { Recording, Reply } from "./recording.js";
import { warn } from "./runtime.js";
import { inScope, requireScopes } from "./scope.js";
import type { Recorder } from "./tapped-fetch.js";

/**
 * How a turn that threw `error` ends. Only the name of its class is kept: the ending is shown on pages, and a message
 * can hold a key or another person's words.
 */
function endingOf(error: unknown): WireEndOptions {
  if (!(error instanceof Error)) return { outcome: "error", error: "Error" };
  // The errors of OpenAI's and Anthropic's SDKs all have the `name` "Error".
  const { name } = error.constructor;
  const isAbort = error.name === "AbortError" || name === "APIUserAbortError";
  return isAbort ? { outcome: "interrupted" } : { outcome: "error", error: name || "Error" };
}

export class Turn implements Recorder {
  /** Set while the turn is being recorded. A socket that is kept alive may hold the scope for long after. */
  #recording?: Recording;
  #isOver = false;
  #hasWarned = false;

  /** Runs `work` as a turn. A busy conversation keeps it from running, and a store that fails does not. */
  static async run<T>(owner: object, recording: Recording, work: () => T): Promise<Awaited<T>> {
    requireScopes();
    const turn = new Turn();
    const begin = () => {
      recording.beginTurn();
      turn.#recording = recording;
    };
    try {
      if (recording.remote) await recording.remote.take(begin);
      else begin();
    } catch (error) {
      if (recording.closed || (error instanceof SidelogError && error.reason === "conversation-busy")) throw error;
      recording.fail(error);
    }
    let ending: WireEndOptions = {};
    try {
      return await inScope(owner, turn, work);
    } catch (error) {
      ending = endingOf(error);
      throw error;
    } finally {
      await turn.#end(ending);
    }
  }

  begin(body: string | Uint8Array, endpoint: Endpoint, signal?: AbortSignal | null): Reply | undefined {
    if (this.#isOver) this.#warnOfLateTraffic();
    return this.#recording?.begin(body, endpoint, signal);
  }

  fail(cause: unknown): void {
    this.#recording?.fail(cause);
  }

  async #end(ending: WireEndOptions): Promise<void> {
    const recording = this.#recording;
    [this.#recording, this.#isOver] = [undefined, true];
    if (!recording || recording.closed) return;
    recording.endTurn(ending, () => this.#warnOfLateTraffic());
    await recording.remote?.release();
  }

  #warnOfLateTraffic(): void {
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    warn(new Error("traffic has outlived its `turn`, and is not recorded; read the reply to its end inside the turn"));
  }
}
