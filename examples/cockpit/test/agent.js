// Writes a log as a running agent does, a few events at a time.
import { appendFileSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { directory } from "./support.js";

const content = (text) => [{ type: "text", text }];

export class Agent {
  path = join(directory(), "session.jsonl");
  events = 0;
  #at = { turn: 0, step: 0 };
  #said = [];

  constructor() {
    writeFileSync(this.path, `${JSON.stringify({ type: "session", version: 0, id: "test", cwd: "/shop" })}\n`);
  }

  add(type, data) {
    const surfaceOp = /\/(message|result)$/.test(type) ? "append" : undefined;
    const event = { type, seq: this.events, time: 1790000000000 + this.events++, data, surfaceOp };
    appendFileSync(this.path, `${JSON.stringify(event)}\n`);
    return this;
  }

  /** Starts a turn and its first step. */
  user(text) {
    this.#at = { turn: this.#at.turn + 1, step: 1 };
    return this.add("turn/start", { turn: this.#at.turn }).add("step/start", this.#at).interject(text);
  }

  interject(text, source = { kind: "user" }) {
    return this.add("user/message", this.#message("user", source, content(text)));
  }

  /** Streams `text` in pieces of three UTF-16 units, which cuts some emoji in half. */
  say(text, type = "text") {
    for (const piece of text.match(/[^]{1,3}/g)) {
      this.add("assistant/chunk", { ...this.#at, chunk: { type: `${type}-delta`, index: 0, text: piece } });
    }
    this.#said.push({ type, text });
    return this;
  }

  think(text) {
    return this.say(text, "reasoning");
  }

  retry(message) {
    this.#said = [];
    return this.add("llm/retry", { ...this.#at, failure: { message } });
  }

  settle(...calls) {
    const message = this.#message("assistant", { kind: "model", model: "m" }, [...this.#said.splice(0), ...calls]);
    return this.add("assistant/message", { ...this.#at, message });
  }

  call(callId, command, name = "bash") {
    const call = { name, arguments: JSON.stringify({ command }) };
    return this.settle({ type: "tool-call", id: callId, ...call }).add("tool/call", { ...this.#at, callId, ...call });
  }

  /** Ends the step with a call's result, and starts the next. */
  result(callId, text, isError = false) {
    const result = { type: "tool-result", toolCallId: callId, content: content(text), isError };
    this.add("tool/result", { ...this.#at, message: this.#message("user", { kind: "tool", callId }, [result]) });
    this.add("step/end", this.#at);
    this.#at.step++;
    return this.add("step/start", this.#at);
  }

  end() {
    return this.settle()
      .add("step/end", this.#at)
      .add("turn/end", { turn: this.#at.turn, reason: { kind: "completed" } });
  }

  #message(role, source, content) {
    return { id: `m${this.events}`, role, source, content };
  }
}

export const midTool = () => new Agent().user("Run the tests.").say("Running.").call("c1", "npm test");

/** A Claude Code transcript in which each line follows the one before, and the person and the model take turns. */
export function transcript(cwd, contents, sessionId = "s") {
  const line = (content, nth) => {
    const [type, parentUuid] = [nth % 2 ? "assistant" : "user", nth ? `u${nth - 1}` : null];
    const message = { id: `m${nth}`, role: type, content, model: nth % 2 ? "claude-test" : undefined };
    return { type, uuid: `u${nth}`, parentUuid, sessionId, cwd, timestamp: "2025-03-04T12:00:00Z", message };
  };
  return contents.map((content, nth) => `${JSON.stringify(line(content, nth))}\n`).join("");
}

/** A person's home and project, with sessions where Claude Code keeps them. */
export class Home {
  HOME = directory();
  cwd = realpathSync(directory());

  write(path, text) {
    mkdirSync(dirname(join(this.HOME, path)), { recursive: true });
    writeFileSync(join(this.HOME, path), text);
    return join(this.HOME, path);
  }

  session(id, ...contents) {
    const folder = this.cwd.replace(/[^a-z0-9]/gi, "-");
    return this.write(`.claude/projects/${folder}/${id}.jsonl`, transcript(this.cwd, contents, id));
  }

  /** Says, as Claude Code does, that the process `pid` has the session open. */
  announce(sessionId, pid, status, waitingFor) {
    this.write(`.claude/sessions/${pid}.json`, JSON.stringify({ sessionId, pid, status, waitingFor }));
  }
}
