#!/usr/bin/env node
// The package's `bin`: runs this platform's build of the `sidelog` command, and ends as that does.
//
// Node 20 cannot replace itself with another program, so it stays as the parent. It loads neither the library nor
// koffi, and never opens its standard streams, which would make a pipe that the command shares non-blocking.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { constants } from "node:os";
import { fileURLToPath } from "node:url";
import { COMMAND_FILE, libraryFolder } from "./platform.js";

const WINDOWS = process.platform === "win32";
const SIGNALS: NodeJS.Signals[] = ["SIGINT", "SIGTERM", "SIGHUP", WINDOWS ? "SIGBREAK" : "SIGQUIT"];

function fail(problem: string): void {
  const remedy = "With Rust, run `cargo install --path crates/sidelog-cli` in a checkout of sidelog";
  console.error(`error: ${problem}. ${remedy}`);
  process.exitCode = 1;
}

function run(path: string): void {
  // Windows tells each process of the console, and `kill` there would end the command before it has saved a reply.
  const forward = (signal: NodeJS.Signals) => WINDOWS || child.kill(signal);
  for (const signal of SIGNALS) process.on(signal, forward);

  const child = spawn(path, process.argv.slice(2), { stdio: "inherit" });
  child.on("error", (error) => fail(`cannot run the sidelog command: ${error.message}`));
  child.on("exit", (status, signal) => {
    // The status that a shell would report, for a signal that Node ignores, such as SIGPIPE.
    process.exitCode = signal ? 128 + constants.signals[signal] : (status ?? 1);
    if (!signal) return;
    // A shell leaves a loop at Ctrl-C only if its child has died of the signal.
    process.off(signal, forward);
    process.kill(process.pid, signal);
  });
}

const path = fileURLToPath(new URL(`commands/${libraryFolder()}/${COMMAND_FILE}`, import.meta.url));
if (existsSync(path)) run(path);
else fail(`this package has no sidelog command for ${libraryFolder()}`);
