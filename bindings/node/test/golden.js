// How each golden case that needs no file is run. A browser loads this too, so it imports nothing.

/** The vectors hold only the keys that the contract declares. */
const declared = (result) =>
  Object.fromEntries(Object.entries(result).filter(([key]) => ["changed", "appended", "anchored"].includes(key)));

export const operationsOf = (sidelog) => ({
  inheritance: ({ events, live }) => sidelog.buildSidechatInheritance(events, live),
  snapshot: ({ events, live }) => sidelog.buildOpenTurnSnapshot(events, live),
  dangling: ({ events, turnStart }) => sidelog.hasDanglingToolCall(events, turnStart),
  liveEvents: ({ chunks, tailSeq }) => sidelog.liveEventsOf(chunks, tailSeq),
  label: ({ question }) => sidelog.sideLabel(question),
  threadRows: ({ byId, sessionId }) => sidelog.sideThreadRows(byId, sessionId),
  boundaryDelivered: ({ events }) => sidelog.boundaryDelivered(events),
  ownEvents: ({ events }) => sidelog.threadOwnLogEvents(events),
  isContextInjection: ({ data }) => sidelog.isContextInjectionMessage(data),
  hasCompletedTurn: ({ entries }) => sidelog.threadHasCompletedTurn(entries),
  trailingPending: ({ entries }) => sidelog.threadTrailingPending(entries),
  presetId: ({ header, events }) => sidelog.resolvePresetId(header, events) ?? null,
  liveBuffer({ cap, steps }) {
    const buffer = new sidelog.LiveBuffer({ cap });
    const results = [];
    for (const step of steps) {
      if ("chunksFor" in step) results.push(buffer.chunks(step.chunksFor));
      else buffer.push(step.sessionId, step.frame);
    }
    return results;
  },

  parseChunk: sidelog.parseChunk,
  view: ({ events }) => sidelog.deriveView(events),
  display({ steps }) {
    const display = sidelog.createDisplayProjection();
    const results = steps.map((step) => declared(step.gap ? display.noteGap() : display.apply(step.apply)));
    return { results, blocks: display.blocks() };
  },

  coalesce: ({ events }) => sidelog.coalesce(events),
  bus({ capacity, steps }) {
    const bus = new sidelog.EventBus({ capacity, lastSeq: 0 });
    return steps.map((step) => {
      const [[name, argument]] = Object.entries(step);
      return typeof bus[name] === "function" ? bus[name](argument) : bus[name];
    });
  },

  toolSummary: ({ input }) => sidelog.summarizeToolInputForHistory(input),
});
