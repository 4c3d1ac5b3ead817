// Writes a log as a running agent does, a few events at a time.
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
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
