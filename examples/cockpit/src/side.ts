// Side questions. `sidelog btw` asks each one, so it goes where that command would send it, and its thread is saved
// where that command saves its own. The library lists those threads, and gives their blocks as they grow.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { listThreads, openThread, type Provider, SidelogError } from "sidelog";
import { blocksOf } from "./blocks.js";
import type { Asked, Question, Side } from "./protocol.js";
import type { Source } from "./source.js";

const REQUEST_END_CHARS = 20_000;
const PACKAGED_COMMAND = fileURLToPath(new URL("command.js", import.meta.resolve("sidelog")));

type Run = NonNullable<Side["run"]>;

export class SideThreads {
  readonly #flags: string[];
  readonly #provider?: Provider;
  /** The latest question of each thread that was asked here, and its process until that ends. */
  readonly #runs = new Map<string, { run: Run; child?: ChildProcess }>();

  /** `flags` are passed on to `btw`. */
  constructor(flags: string[], provider?: Provider) {
    [this.#flags, this.#provider] = [flags, provider];
  }

  list({ id, path, env }: Source): Side["threads"] {
    return listThreads({ parent: path, parentId: id, env }).threads.map(({ id, title }) => ({ id, title }));
  }

  /** The session's threads, with the blocks of the one named `thread`. */
  read(source: Source, thread: string): Side {
    const side = { session: source.id, threads: this.list(source), blocks: [] };
    if (!side.threads.some(({ id }) => id === thread)) return side;
    using opened = openThread(thread, { env: source.env });
    return { ...side, blocks: blocksOf(opened.log, {}).blocks, run: this.#runs.get(thread)?.run };
  }

  isBusy(thread: string): boolean {
    return this.#runs.get(thread)?.child !== undefined;
  }

  /** Resolves once the question is in its thread, or has been refused. The answer then goes on by itself. */
  async ask(source: Source, { question, thread }: Question): Promise<Asked> {
    // A listed session is named by its id, because it may have gone on in another file.
    const subject = thread
      ? [`--thread=${thread}`, "--", question]
      : ["--", question, source.log.status()?.id ?? source.path];
    const args = ["btw", "--json", ...this.#flags, ...subject];
    const { SIDELOG_COMMAND } = process.env;
    const [program, ...lead] = SIDELOG_COMMAND ? [SIDELOG_COMMAND] : [process.execPath, PACKAGED_COMMAND];
    const child = spawn(program, [...lead, ...args], { env: source.env, stdio: ["ignore", "pipe", "pipe"] });

    const latest = { child: child as ChildProcess | undefined, run: newRun(question) };
    const { run } = latest;
    createInterface(child.stderr).on("line", (line) => {
      const [, label, text = ""] = /^(error|asking|note|warning): (.*)/.exec(line) ?? [];
      if (label === "error") run.error = sentence(text);
      else if (label) run.notes.push(sentence(label === "asking" ? `asking ${text}` : text));
    });
    const ended = once(child, "close")
      .then(([status, signal]) => status === 0 || (run.error ??= signal ? "Stopped." : "`sidelog btw` failed."))
      .catch((error: Error) => (run.error = `Cannot run sidelog: ${error.message}`))
      .then(() => void ([latest.child, run.isBusy] = [undefined, false]));

    const [first] = (await Promise.race([once(createInterface(child.stdout), "line"), ended])) ?? [];
    if (first === undefined) return { refusal: run.error ?? "", request: this.#requestEnd(source, question) };
    const asked = JSON.parse(first as string) as { thread: string };
    this.#runs.set(asked.thread, latest);
    return asked;
  }

  /** As at Ctrl-C, the thread keeps the words so far. */
  stop(thread: string): void {
    this.#runs.get(thread)?.child?.kill("SIGINT");
  }

  /** Where the boundary and the question are, for someone who has no key and wants to see what would be sent. */
  #requestEnd({ log }: Source, question: string): string | undefined {
    try {
      const { request } = log.sideRequest({ question, provider: this.#provider });
      return JSON.stringify(request, null, 2).slice(-REQUEST_END_CHARS);
    } catch (error) {
      if (error instanceof SidelogError) return undefined;
      throw error;
    }
  }
}

function newRun(question: string): Run {
  return { question, startedAt: Date.now(), isBusy: true, notes: [] };
}

/** The command's clause as a sentence, unless it starts with a URL or an option. */
function sentence(clause: string): string {
  return clause.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase()).replace(/(?<![.!?])$/, ".");
}
