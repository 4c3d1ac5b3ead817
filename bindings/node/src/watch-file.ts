// Notifications of a file that may not exist yet. Its folder is watched, once for all the files in it.
import { existsSync, type FSWatcher, realpathSync, watch } from "node:fs";
import { basename, dirname } from "node:path";

/** For when the system has no more watches to give. */
const POLL_MS = 100;

/** `hasMoved` says that something was made, removed or renamed, so that another folder may be the one to watch. */
type Listener = (hasMoved: boolean) => void;

const folders = new Map<string, { watcher: FSWatcher; listeners: Map<string, Set<Listener>> }>();

function watchFolder(dir: string) {
  const listeners = new Map<string, Set<Listener>>();
  const lose = () => {
    watcher.close();
    if (folders.get(dir) === folder) folders.delete(dir);
    for (const listener of [...listeners.values()].flatMap((some) => [...some])) listener(true);
  };
  const watcher = watch(dir, { persistent: false }, (event, name) => {
    // A folder that is removed or renamed is reported under its own name.
    if (name === null || (event === "rename" && name === basename(dir))) lose();
    else for (const listener of [...(listeners.get(name) ?? [])]) listener(event === "rename");
  }).on("error", lose);
  const folder = { watcher, listeners };
  folders.set(dir, folder);
  return folder;
}

function listen(dir: string, name: string, listener: Listener): () => void {
  const folder = folders.get(dir) ?? watchFolder(dir);
  const { watcher, listeners } = folder;
  const ofName = listeners.get(name) ?? new Set();
  listeners.set(name, ofName.add(listener));
  return () => {
    ofName.delete(listener);
    if (ofName.size === 0) listeners.delete(name);
    if (listeners.size > 0) return;
    watcher.close();
    if (folders.get(dir) === folder) folders.delete(dir);
  };
}

/** The file, or else the first folder on the way to it that is missing. */
function entryFor(path: string): string {
  if (existsSync(path)) return realpathSync(path);
  return dirname(path) === path || existsSync(dirname(path)) ? path : entryFor(dirname(path));
}

/** Calls `changed` when the file at the absolute `path` may have changed. Returns what stops that. */
export function watchFile(path: string, changed: () => void): () => void {
  let stop = () => {};
  const arm = () => {
    const stopLast = stop;
    try {
      const entry = entryFor(path);
      stop = listen(dirname(entry), basename(entry), (hasMoved) => {
        if (hasMoved) arm();
        changed();
      });
      // A folder made just before the watch began is never reported.
      if (entryFor(path) !== entry) arm();
    } catch {
      if (stop !== stopLast) stop();
      const timer = setInterval(changed, POLL_MS).unref();
      stop = () => clearInterval(timer);
    }
    stopLast();
  };
  arm();
  return () => stop();
}
