// Work that is given a `sidelog` and returns plain values, so that it runs alike in Node and in a page.

/** The largest number that a host would write for "no limit". It does not fit WebAssembly's sizes. */
const HUGE = Number.MAX_SAFE_INTEGER;

/** The result, or what a caller could know of the error. */
export function outcomeOf(work) {
  try {
    return work();
  } catch ({ name, code, message, reason }) {
    return { name, code, message, reason };
  }
}

/** Fills a context with a handle of each kind. Gives its state, and their ids. */
export function fill(sidelog, logText) {
  const context = new sidelog.Context({ maxBytes: HUGE });
  const log = new sidelog.Log({ context });
  log.append(logText);
  const display = sidelog.createDisplayProjection({ context });
  display.applyAll(log.view({ as: "transcript" }).items);
  const limits = { capacity: HUGE, maxQueued: 2 ** 32, maxQueuedBytes: HUGE };
  const bus = new sidelog.EventBus({ context, lastSeq: 2 ** 40, ...limits });
  for (const text of ["é日本", "half \ud83d", "🙂"]) bus.emit({ t: "chunk", text, at: 1 });
  const live = new sidelog.LiveBuffer({ context, cap: 2 ** 32 });
  live.push("s", { type: "start", attemptId: "a", turn: 1, step: 1 });
  live.push("s", { type: "chunk", attemptId: "a", index: 0, time: 1, chunk: { type: "text-delta", index: 0, text: "Hi" } });
  return { state: [...context.exportState()], ids: [log.id, display.id, bus.id, live.id] };
}

/** Imports what `fill` gave, changes it, and gives the handles' answers and their new state. */
export function carryOn(sidelog, { state, ids }) {
  const context = new sidelog.Context();
  context.importState(Uint8Array.from(state));
  const log = new sidelog.Log({ context, id: ids[0] });
  const display = sidelog.createDisplayProjection({ context, id: ids[1] });
  const bus = new sidelog.EventBus({ context, id: ids[2] });
  const live = new sidelog.LiveBuffer({ context, id: ids[3] });
  bus.emit({ t: "ping", at: 2 });
  display.noteGap();
  const answers = [log.fork(), log.events({ to: HUGE }), display.blocks(), bus.since(), live.chunks("s")];
  return { answers, state: [...context.exportState()], ids };
}

/** All that can be asked of a log, whatever its format. */
export function askAll(sidelog, format, text) {
  const { providers, views } = sidelog.capabilities();
  const log = new sidelog.Log({ format });
  const asked = { question: "What is left?", base: { model: "m" } };
  const questions = [
    () => log.append(text),
    () => log.info(),
    () => log.events(),
    () => log.messages(),
    () => log.fork(),
    ...views.map((as) => () => log.view({ as })),
    ...views.map((as) => () => log.view({ as, from: 2 ** 52 })),
    ...providers.map((provider) => () => log.sideRequest({ provider, ...asked })),
  ];
  const answers = questions.map(outcomeOf);
  log.close();
  return answers;
}
