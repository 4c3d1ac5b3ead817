// Forks a log file, and prints what a side thread would inherit and be told.
//
//   (cd ../../bindings/node && npm ci && npm run build)
//   npm ci
//   node fork.js ../sample.jsonl
import { boundaryMessage, Log } from "sidelog";

const log = await Log.open(process.argv[2]);
const { keep, append, snapshot } = log.fork();

console.log(`The seed is the first ${keep} of ${log.info().events} events, and ${append.length} more.\n`);
console.log(boundaryMessage(snapshot));
log.close();
