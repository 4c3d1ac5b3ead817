// Where a session's events come from: a file that an agent is writing, or the sample at its recorded pace.
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Log, SidelogError } from "sidelog";
import type { Session } from "./session.js";

const POLL_MS = 50;

export interface Source {
  id: string;
  log: Log;
  /** Keeps `session` up to date with the log. */
  drive(session: Session): Promise<void>;
}

export async function file(path: string): Promise<Source> {
  const log = await Log.open(path);
  const { header, warnings } = log.info();
  for (const warning of warnings) console.error(`${path}: ${warning}`);
  return {
    id: typeof header?.id === "string" ? header.id : basename(path),
    log,
    async drive(session) {
      for (;;) {
        await sleep(POLL_MS);
        try {
          session.update(await log.refresh());
        } catch (error) {
          // A failed refresh changes nothing, and the file may come back or be mended.
          if (!(error instanceof SidelogError)) throw error;
          session.report(error.message);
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
  return {
    id: "sample",
    log,
    async drive(session) {
      let last: number | undefined;
      for (const event of events) {
        await sleep(event.time - (last ?? event.time));
        last = event.time;
        session.update(log.appendEvent(event));
      }
    },
  };
}
