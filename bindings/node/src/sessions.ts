import { pure } from "./call.js";
import type { LogFormat } from "./log.js";
import { environment } from "./runtime.js";

export interface Session {
  format: LogFormat;
  id: string;
  /** Its name, or else its first prompt. */
  title: string | null;
  cwd: string | null;
  running: boolean;
  /** When its log was last written, in milliseconds since 1970. */
  lastActive: number;
  path: string;
}

export interface SessionSearch {
  /** Left out, the sessions of every directory are listed. */
  cwd?: string;
  /** How their ids start. */
  id?: string;
  /** In place of this process's environment, which says where the agents' folders are. */
  env?: Record<string, string | undefined>;
}

/** The sessions that coding agents keep on this machine, the latest first. `warnings` name what could not be read. */
export function listSessions({ cwd, id, env = environment() }: SessionSearch = {}): {
  sessions: Session[];
  warnings: string[];
} {
  return pure("list_sessions", { env, cwd, id });
}
