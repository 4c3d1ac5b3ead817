import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import * as sidelog from "sidelog";
import { operationsOf } from "./golden.js";
import { scratch, vectors } from "./support.js";

const operations = {
  ...operationsOf(sidelog),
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
