// Filters an array of events down to those that a function of the library reads, as `events_needed` lists them. That
// spares serialising a whole log for each call.
import { pure } from "./call.js";

/**
 * A function reads the events of `types` (all, if left out) from just before the last event whose type is in `since`,
 * and before that only those of the types `earlier`.
 */
interface Needs {
  since: string[];
  types?: string[];
  earlier: string[];
}

let needs: Record<string, Needs> | undefined;

const ownType = (event: unknown): unknown => (event as { type?: unknown } | null)?.type;
export const entryType = (entry: unknown): unknown => ownType((entry as { event?: unknown } | null)?.event);

/** The items that the function `name` needs. Anything but an array is left for the library to refuse. */
export function needed<T>(name: string, items: readonly T[], typeOf = ownType): readonly T[] {
  needs ??= pure<Record<string, Needs>>("events_needed", {});
  const { since, types, earlier } = needs[name] as Record<keyof Needs, unknown[]>;
  if (!Array.isArray(items)) return items;

  let start = since.length > 0 ? items.length - 1 : 0;
  while (start > 0 && !since.includes(typeOf(items[start]))) start--;
  start = Math.max(start - 1, 0);

  const picked: T[] = [];
  for (let index = earlier.length > 0 ? 0 : start; index < items.length; index++) {
    const wanted = index < start ? earlier : types;
    if (wanted === undefined || wanted.includes(typeOf(items[index]))) picked.push(items[index] as T);
  }
  return picked;
}
