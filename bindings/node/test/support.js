// What the Node suites share: the repository's files, the corpus and scratch directories.
import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../../../", import.meta.url));
export const sample = join(root, "examples/sample.jsonl");

export function parseLines(text) {
  return text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

/** A folder of other people's recordings, and the test option that skips when it is missing. CI must have it. */
export function corpus(folder) {
  const dir = join(process.env.SIDELOG_CORPUS ?? join(root, "../shared/corpus"), folder);
  assert.ok(existsSync(dir) || !process.env.CI, `CI needs the corpus at ${dir}`);
  return { dir, skip: !existsSync(dir) && `no \`${folder}\` corpus (set SIDELOG_CORPUS)` };
}

export function vectors(area) {
  return parseLines(readFileSync(join(root, `tests/vectors/${area}.jsonl`), "utf8"));
}

/** A directory that is removed when the test `t` ends. */
export function scratch(t) {
  const dir = mkdtempSync(join(tmpdir(), "sidelog-"));
  t.after(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}
