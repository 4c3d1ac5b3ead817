// Stores each line of the input as a record, the way a Node host does: one awaited `appendFile` after another.
import { readFileSync } from "node:fs";
import { appendFile } from "node:fs/promises";
import { medianMs } from "./time.mjs";

const input = process.argv[2];
const records = readFileSync(input, "utf8")
  .trimEnd()
  .split("\n")
  .map((line) => JSON.parse(line));

console.log(
  await medianMs(async () => {
    for (const record of records) await appendFile(`${input}.node`, `${JSON.stringify(record)}\n`);
  }),
);
