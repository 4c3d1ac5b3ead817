// Where a session's events come from: a file that an agent is writing, or the sample at its recorded pace.
import { stat } from "node:fs/promises";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Log, type LogGrowth, SidelogError } from "sidelog";
import type { Status } from "./protocol.js";

const POLL_MS = 50;
/** A turn in which nothing has happened for this long is taken to be over, unless its agent is known to run. */
const SILENCE_MS = 10 * 60_000;
/** Of a larger log only the end is read, if it has been compacted. */
const MAX_WHOLE_BYTES = 128e6;

export interface Follower {
  update(growth: LogGrowth): void;
  report(problem?: string): void;
}

export interface Source {
  id: string;
  log: Log;
  /** What the agent is doing, given whether its log ends in a turn, and the time of its last event. */
  activity(inTurn: boolean, lastActive: number): Status["activity"];
  /** Keeps `follower` up to date with the log, until `signal` aborts. */
  drive(follower: Follower, signal?: AbortSignal): Promise<void>;
}

/** `isRunning` tells whether the log's agent runs, if that can be known. */
export async function file(path: string, isRunning?: (id: string) => boolean | undefined): Promise<Source> {
  const log = await Log.open(path, { from: (await stat(path)).size > MAX_WHOLE_BYTES ? "tail" : undefined });
  const { header, events: opened } = log.info();
  const id = typeof header?.id === "string" ? header.id : basename(path);
  let [events, grewAt] = [opened, 0];
  return {
    id,
    log,
    activity(inTurn, lastActive) {
      const isLive = () => isRunning?.(id) ?? Date.now() - Math.max(lastActive, grewAt) < SILENCE_MS;
      return inTurn && isLive() ? "running" : "idle";
    },
    async drive(follower, signal) {
      for (; !signal?.aborted; await sleep(POLL_MS)) {
        try {
          const growth = await log.refresh();
          if (growth.events !== events) [events, grewAt] = [growth.events, Date.now()];
          follower.update(growth);
        } catch (error) {
          // A failed refresh changes nothing, and the file may come back or be mended.
          if (!(error instanceof SidelogError)) throw error;
          follower.report(error.message);
        }
      }
    },
  };
}

export async function sample(): Promise<Source> {
  using recording = await Log.open(new URL("../../sample.jsonl", import.meta.url));
  const events = recording.events();
  const log = new Log();
  log.appendEvent(recording.info().header ?? {});
  let isOver = false;
  return {
    id: "sample",
    log,
    activity: () => (isOver ? "over" : "running"),
    async drive(follower) {
      let last: number | undefined;
      for (const event of events) {
        await sleep(event.time - (last ?? event.time));
        last = event.time;
        follower.update(log.appendEvent(event));
      }
      isOver = true;
      follower.report();
    },
  };
}
