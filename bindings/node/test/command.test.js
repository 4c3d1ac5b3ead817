// The package's `bin`, with Node standing in for the command so that each test can say what the command does.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { COMMAND_FILE, libraryFolder } from "../dist/platform.js";
import { root, scratch } from "./support.js";

/** A copy of the launcher, and the path at which it looks for the command. */
function launcherAlone(t) {
  const dist = join(scratch(t), "my dist #1");
  const command = join(dist, "commands", libraryFolder(), COMMAND_FILE);
  mkdirSync(dirname(command), { recursive: true });
  for (const file of ["command.js", "platform.js"]) cpSync(join(root, "bindings/node/dist", file), join(dist, file));
  writeFileSync(join(dist, "package.json"), '{ "type": "module" }');
  return { launcher: join(dist, "command.js"), command };
}

function launcherOfNode(t) {
  const { launcher, command } = launcherAlone(t);
  symlinkSync(process.execPath, command);
  return launcher;
}

test("arguments, the standard streams and the exit status pass through", (t) => {
  const script = `console.log(fs.readFileSync(0, "utf8")); console.error(process.argv.slice(1)); process.exitCode = 7`;
  const run = spawnSync(launcherOfNode(t), ["-e", script, "a b", "", "$é*"], { input: "piped", encoding: "utf8" });
  assert.deepEqual([run.status, run.stdout, run.stderr], [7, "piped\n", "[ 'a b', '', '$é*' ]\n"]);
});

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"]) {
  test(`${signal} reaches the command, which is given time to finish`, async (t) => {
    const script = `process.on("${signal}", () => process.exit(9)); console.log("ready"); process.stdin.resume()`;
    const child = spawn(launcherOfNode(t), ["-e", script]);
    await once(child.stdout, "data");
    child.kill(signal);
    assert.deepEqual(await once(child, "exit"), [9, null]);
  });
}

for (const signal of ["SIGINT", "SIGKILL"]) {
  test(`the launcher dies of ${signal} when the command does`, (t) => {
    const run = spawnSync(launcherOfNode(t), ["-e", `process.kill(process.pid, "${signal}")`]);
    assert.equal(run.signal, signal);
  });
}

test("a platform with no build gets a message that says what to do", (t) => {
  const run = spawnSync(launcherAlone(t).launcher, { encoding: "utf8" });
  assert.equal(run.status, 1);
  assert.match(run.stderr, new RegExp(`^error: .* no sidelog command for ${libraryFolder()}\\. .*cargo install.*\n$`));
});

test("a command that cannot be run is named", (t) => {
  const { launcher, command } = launcherAlone(t);
  writeFileSync(command, "", { mode: 0o644 });
  const run = spawnSync(launcher, { encoding: "utf8" });
  assert.equal(run.status, 1);
  assert.ok(run.stderr.includes(`${command} EACCES`), run.stderr);
});
