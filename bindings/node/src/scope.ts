// Whose traffic the running task makes. All taps share one `AsyncLocalStorage`, because before Node 24 each instance
// adds to the cost of every promise in the process.
import { SidelogError } from "./error.js";
import { taskLocal } from "./runtime.js";

/** What `owner`, a `Tap` or a `Taps`, does with the task's traffic: `turn` records it, and without one nothing does. */
interface Scope {
  owner?: object;
  turn?: unknown;
  outer?: Scope;
}

const scopes = taskLocal<Scope>();

export function requireScopes(): NonNullable<typeof scopes> {
  if (scopes) return scopes;
  const message =
    "`turn` and `aside` need AsyncLocalStorage, which this runtime lacks; give each conversation a `Tap` of its own";
  throw new SidelogError("UNSUPPORTED", { message });
}

/** Runs `work`, and all that it starts, in `turn` or else aside. */
export function inScope<T>(owner: object, turn: unknown, work: () => T): T {
  const storage = requireScopes();
  // Drop `owner`'s outer scope. Otherwise turns that each start the next would build an endless chain of scopes.
  const without = (scope?: Scope): Scope | undefined =>
    scope?.owner === owner ? scope.outer : scope && { ...scope, outer: without(scope.outer) };
  return storage.run({ owner, turn, outer: without(storage.getStore()) }, work);
}

/** Runs `work` aside from every turn. Outside all scopes it leaves the storage off, and so free of cost. */
export function unrecorded<T>(work: () => T): T {
  return scopes?.getStore() ? scopes.run({}, work) : work();
}

/** The innermost scope of `owner` that the task is in. */
export function scopeOf<Turn>(owner: object): { turn?: Turn } | undefined {
  let scope = scopes?.getStore();
  while (scope?.owner && scope.owner !== owner) scope = scope.outer;
  return scope as { turn?: Turn } | undefined;
}
