// Where a session's events come from: a file that an agent is writing, or the sample at its recorded pace.
import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Log, type LogGrowth, SidelogError } from "sidelog";
import type { Status } from "./protocol.js";

const POLL_MS = 50;
/** Of a larger log only the end is read, if it has been compacted. */
const MAX_WHOLE_BYTES = 128e6;

export interface Follower {
  update(growth: LogGrowth): void;
  report(problem?: string): void;
}

export interface Source {
  id: string;
  path: string;
  log: Log;
  /** The variables that say where its side threads are saved, and which keys they may use. */
  env: NodeJS.ProcessEnv;
  /** Only the sample has this, since it has no agent for the library to look for. */
  state?: Status["state"];
}

export async function file(path: string): Promise<Source> {
  const log = await Log.open(path, { from: (await stat(path)).size > MAX_WHOLE_BYTES ? "tail" : undefined });
  const id = log.status()?.id ?? log.info().header?.id;
  return { id: typeof id === "string" ? id : basename(path), path: resolve(path), log, env: process.env };
}

/** Keeps `follower` up to date with the log, until `signal` aborts. */
export async function drive({ log }: Source, follower: Follower, signal?: AbortSignal): Promise<void> {
  for (; !signal?.aborted; await sleep(POLL_MS)) {
    try {
      follower.update(await log.refresh());
    } catch (error) {
      // A failed refresh changes nothing, and the file may come back or be mended.
      if (!(error instanceof SidelogError)) throw error;
      follower.report(error.message);
    }
  }
}

/** Plays the sample into a temporary folder, which also takes its threads and goes when this process does. */
export async function sample(): Promise<Source> {
  using recording = await Log.open(new URL("../../sample.jsonl", import.meta.url));
  const [folder, events] = [mkdtempSync(join(tmpdir(), "cockpit-")), recording.events()];
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  const path = join(folder, "sample.jsonl");
  const write = (line: unknown) => appendFileSync(path, `${JSON.stringify(line)}\n`);
  write(recording.info().header);
  const env = { ...process.env, XDG_STATE_HOME: folder };
  const source: Source = { ...(await file(path)), id: "sample", env, state: "working" };
  void (async () => {
    for (const [nth, event] of events.entries()) {
      await sleep(event.time - (events[nth - 1] ?? event).time);
      write(event);
    }
    source.state = "over";
  })();
  return source;
}
