// The Claude Agent SDK reading a session's messages, in a home of its own. The benchmark installs it in target/.
import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { medianMs } from "./time.mjs";

const SESSION = "5e551011-0000-4000-8000-000000000000";
const home = mkdtempSync(join(tmpdir(), "sidelog-bench-"));
const folder = join(home, ".claude/projects/-home-user-project");
Object.assign(process.env, { HOME: home, CLAUDE_CONFIG_DIR: join(home, ".claude") });
try {
  mkdirSync(folder, { recursive: true });
  copyFileSync(process.argv[2], join(folder, `${SESSION}.jsonl`));
  const sdk = new URL("../../target/bench-node/node_modules/@anthropic-ai/claude-agent-sdk/sdk.mjs", import.meta.url);
  const { getSessionMessages } = await import(sdk.href);
  console.log(await medianMs(async () => assert((await getSessionMessages(SESSION)).length > 100)));
} finally {
  rmSync(home, { recursive: true });
}
