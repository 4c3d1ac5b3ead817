// Listing the sessions that coding agents keep on this machine, and the types of a session's live status.

import { pure } from "./call.js";
import type { LogFormat } from "./log.js";
import { environment } from "./runtime.js";

/** `waiting` is for a person's permission or answer. */
export type SessionState = "working" | "waiting" | "idle" | "ended" | "unknown";

export interface Session {
  format: LogFormat;
  id: string;
  /** Its name, or else its first prompt. */
  title: string | null;
  cwd: string | null;
  running: boolean;
  state: SessionState;
  /** A sub-agent is found only by its id. */
  kind: "main" | "side" | "empty" | "unused-fork" | "sub-agent";
  /** It is the one that a person in `cwd` most likely means. */
  default: boolean;
  /** When its log was last written, in milliseconds since 1970. */
  lastActive: number;
  path: string;
}

/** What is true now of a coding agent's session. */
export interface SessionStatus {
  state: SessionState;
  /** What it waits for, or why its state is not known. */
  detail: string | null;
  /** Null if the file is not among its agent's sessions. */
  id: string | null;
  /** The session that its process has gone on in. */
  successor: Session | null;
  subAgents: {
    id: string;
    path: string;
    callId: string | null;
    task: string | null;
    state: SessionState;
    progress: string | null;
  }[];
}

export interface SessionSearch {
  /** The sessions of its project are listed. Left out, the sessions of every directory are. */
  cwd?: string;
  /** How their ids start. */
  id?: string;
  /** In place of this process's environment, which says where the agents' folders are. */
  env?: Record<string, string | undefined>;
  /** Only this agent's. */
  format?: LogFormat;
  /** The lines that you have queried from OpenCode's database. Without them its sessions are not found. */
  rows?: string;
}

/** The sessions that coding agents keep on this machine, the latest first. `warnings` name what could not be read. */
export function listSessions({ env = environment(), ...search }: SessionSearch = {}): {
  sessions: Session[];
  warnings: string[];
} {
  return pure("list_sessions", { ...search, env });
}
