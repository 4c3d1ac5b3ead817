// The least that JavaScript can do to a JSON document, bytes to bytes: parse it and serialise it again.
import { readFileSync } from "node:fs";
import { medianMs } from "./time.mjs";

const input = readFileSync(process.argv[2]);
console.log(await medianMs(() => Buffer.from(JSON.stringify(JSON.parse(input.toString())))));
