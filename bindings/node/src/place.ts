// Where a named conversation is kept. The library makes a safe name of any id.
import { pure } from "./call.js";

export interface FilePlace {
  path: string;
  /** The folder of its side threads. */
  threads: string;
}

export interface RedisPlace {
  /** The key of the stream that holds its lines. */
  stream: string;
  /** The key that exists while a turn is being recorded. */
  lease: string;
  /** The key of the sorted set of its side threads. */
  threads: string;
  leaseMs: number;
  /** The Lua script that does all writing. */
  script: string;
}

/** The file of the conversation `id` in the folder `dir`, or without `dir` its keys in Redis. */
export function conversationPlace(id: string, options: { dir: string }): FilePlace;
export function conversationPlace(id: string): RedisPlace;
export function conversationPlace(id: string, options?: { dir: string }): FilePlace | RedisPlace {
  return pure("conversation_place", { id, dir: options?.dir });
}
