import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import * as sidelog from "sidelog";
import { scratch, vectors } from "./support.js";

/** The vectors hold only the keys that the contract declares. */
const declared = (result) =>
  Object.fromEntries(Object.entries(result).filter(([key]) => ["changed", "appended", "anchored"].includes(key)));

const operations = {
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
    const bus = new sidelog.EventBus({ capacity });
    return steps.map((step) => {
      const [[name, argument]] = Object.entries(step);
      return typeof bus[name] === "function" ? bus[name](argument) : bus[name];
    });
  },

  toolSummary: ({ input }) => sidelog.summarizeToolInputForHistory(input),
  historyRead({ sessionId, text }, t) {
    const dir = scratch(t);
    writeFileSync(join(dir, `${sessionId}.jsonl`), text);
    return new sidelog.ConversationHistoryRepo({ dir }).getHistory(sessionId);
  },
  history({ steps }, t) {
    const repo = new sidelog.ConversationHistoryRepo({ dir: scratch(t) });
    // No step waits for the one before, so this also pins their order.
    return Promise.all(steps.map(async ({ call, args }) => (await repo[call](...args)) ?? null));
  },
};

for (const area of ["side", "display", "replay", "history"]) {
  describe(`${area} vectors`, () => {
    for (const { name, op, input, expected } of vectors(area)) {
      test(name, async (t) => assert.deepEqual(await operations[op](input, t), expected));
    }
  });
}
