// Saved side threads: finding, reopening and deleting them.
import { pure } from "./call.js";
import { type HandleOptions, openNow } from "./handle.js";
import { Log } from "./log.js";
import { environment, pathOf } from "./runtime.js";
import { Thread, type ThreadInfo } from "./thread.js";

/** Where threads are saved. */
export interface ThreadStore {
  /** Left out, it is the user's state folder, where `sidelog btw` keeps its own. */
  dir?: string | URL;
  /** In place of this process's environment, which says where that folder is. */
  env?: Record<string, string | undefined>;
}

export interface OpenThreadOptions extends ThreadStore, Pick<HandleOptions, "context"> {
  /** The thread opens in its context. Left out, the parent's file is read when a question needs it. */
  parent?: Log;
}

export interface ThreadSearch extends ThreadStore {
  /** The path of the parent's file. */
  parent?: string;
  parentId?: string;
  /** The threads of its project are listed. */
  cwd?: string;
  /** How their ids start. */
  id?: string;
}

export interface ListedThread extends ThreadInfo {
  path: string;
  questions: number;
  /** In milliseconds since 1970. */
  lastActive: number;
}

function inStore({ dir, env = environment(), ...rest }: ThreadStore & Record<string, unknown>): object {
  return { ...rest, dir: dir && pathOf(dir), env };
}

/** The saved thread whose id starts with `id`. */
export function openThread(id: string, { parent, context, ...store }: OpenThreadOptions = {}): Thread {
  const input = inStore({ ...store, id, parent: parent?.id });
  const thread = new Thread(new Log(openNow("thread_open", input, parent?.context ?? context)));
  thread.parent = parent;
  return thread;
}

/** A thread without a file, from the `text` of its log's `lines`. */
export function threadFromLines(lines: string, parent: Log): Thread {
  const thread = new Thread(new Log(openNow("thread_open", { parent: parent.id, lines }, parent.context)));
  thread.parent = parent;
  return thread;
}

/** The saved threads, the latest first. `warnings` name what could not be read. */
export function listThreads(search: ThreadSearch = {}): { threads: ListedThread[]; warnings: string[] } {
  return pure("thread_list", inStore({ ...search }));
}

/** Deletes the one saved thread whose id starts with `id`. */
export function deleteThread(id: string, store: ThreadStore = {}): { id: string; path: string } {
  return pure("thread_delete", inStore({ ...store, id }));
}
