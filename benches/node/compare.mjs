// Runs a baseline that folds `{events}`, and holds it to sidelog's result so that both sides do the same work.
import { deepStrictEqual } from "node:assert";
import { readFileSync } from "node:fs";
import { medianMs } from "./time.mjs";

/**
 * Prints the median time of `fold` on the file named on the command line. `<file>.expected` holds the right result.
 * @param {(events: any[]) => unknown} fold
 */
export async function compare(fold) {
  const input = readFileSync(process.argv[2]);
  const run = () => Buffer.from(JSON.stringify(fold(JSON.parse(input.toString()).events)));
  console.log(await medianMs(run));
  deepStrictEqual(JSON.parse(run().toString()), JSON.parse(readFileSync(`${process.argv[2]}.expected`, "utf8")));
}
