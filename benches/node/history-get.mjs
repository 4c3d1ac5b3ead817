// The least that JavaScript can do to serve a history: read it, parse each line and serialise the lot, unfolded.
import { readFileSync } from "node:fs";
import { medianMs } from "./time.mjs";

console.log(
  await medianMs(() => {
    const lines = readFileSync(process.argv[2], "utf8").trimEnd().split("\n");
    return Buffer.from(JSON.stringify({ events: lines.map((line) => JSON.parse(line)) }));
  }),
);
