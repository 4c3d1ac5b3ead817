// The least that JavaScript can do with a log: read the file and parse each of its lines.
import { readFileSync } from "node:fs";
import { medianMs } from "./time.mjs";

const lines = () => readFileSync(process.argv[2], "utf8").trimEnd().split("\n");
console.log(await medianMs(() => lines().map((line) => JSON.parse(line))));
