// How each kind of block looks, and how it is patched in place.
import type { DerivedPermission, DerivedTool, DisplayTextBlock } from "sidelog";
import type { Block } from "../protocol.js";
import { count, element, fold } from "./dom.js";
import { markdown } from "./markdown.js";

export interface BlockView {
  root: HTMLElement;
  /** Where a text block's deltas go. */
  text?: Text;
  /** Shows a later state of the same block. */
  update(block: Block): void;
}

export function draw(block: Block): BlockView {
  const view = create(block);
  view.update(block);
  return view;
}

function create(block: Block): BlockView {
  switch (block.kind) {
    case "text":
      return textView(block);
    case "tool":
      return toolView();
    case "permission":
      return permissionView(block.permission);
  }
}

export function gap(why: string): HTMLElement {
  return element("p", "gap", why);
}

function mark(root: HTMLElement, state: string): boolean {
  const differs = root.dataset.state !== state;
  if (differs) root.dataset.state = state;
  return differs;
}

function textView({ role, messageId = "", images }: DisplayTextBlock & Block): BlockView {
  const [source] = messageId.split(":");
  const kind = role !== "system" ? role : source === "reasoning" || source === "context" ? source : "notice";
  const text = new Text();
  const body = element("div", "text", text);
  const root = kind === "context" ? fold(kind, ["Injected context"], body) : element("article", kind, body);
  if (images) root.append(element("p", "images", `[${count(images, "image")}]`));
  return {
    root,
    text,
    update(block) {
      if (block.kind !== "text") return;
      // A retry wipes the reply that it replaces.
      mark(root, !block.complete ? "streaming" : block.text.trim() || images ? "complete" : "empty");
      // Until a reply is whole it is plain, so that a delta costs only itself.
      if (block.complete && (kind === "assistant" || kind === "reasoning")) body.replaceChildren(markdown(block.text));
      else if (block.text !== text.data) text.data = block.text;
    },
  };
}

function toolView(): BlockView {
  const [name, detail, input] = [element("b", ""), element("code", "detail"), element("dl", "")];
  const [state, output] = [element("span", "state"), element("pre", "output")];
  const root = element("article", "tool", fold("", [name, detail, state], input), output);
  return {
    root,
    update(block) {
      if (block.kind !== "tool") return;
      const { tool } = block;
      const { result } = tool;
      name.textContent = tool.name;
      detail.textContent = tool.headline ?? "";
      input.replaceChildren(...argumentRows(tool));
      state.textContent = !result ? "running" : result.ok ? "done" : "failed";
      mark(root, state.textContent);
      if (result?.ok && result.diff) output.replaceChildren(...diffLines(result.diff));
      else output.textContent = (result?.content ?? "").trimEnd();
    },
  };
}

function argumentRows({ args }: DerivedTool): HTMLElement[] {
  const members: [string, unknown][] =
    typeof args === "object" && args !== null ? Object.entries(args) : [["input", args ?? ""]];
  return members.flatMap(([key, value]) => [element("dt", "", key), element("dd", "", spelled(value))]);
}

/** A command may be a list of its words, of which the last is a whole script. */
function spelled(value: unknown): string {
  if (Array.isArray(value) && value.every((word) => typeof word === "string")) return value.join(" ");
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

function diffLines(diff: string): HTMLElement[] {
  const kind = (line: string) =>
    /^(\+\+\+|---) /.test(line) ? "" : ({ "+": "added", "-": "removed" }[line.charAt(0)] ?? "");
  return diff.split(/(?<=\n)/).map((line) => element("span", kind(line), line));
}

function permissionView({ toolName, reason }: DerivedPermission): BlockView {
  const state = element("span", "state");
  const asked = element("span", "detail", reason ?? toolName ?? "");
  const root = element("article", "permission", element("b", "", "Approval"), asked, state);
  return {
    root,
    update(block) {
      if (block.kind !== "permission") return;
      const { resolved } = block.permission;
      const refusal = resolved?.optionId === "rejected" ? "rejected" : "cancelled";
      const word = !resolved ? "waiting" : resolved.allowed ? "allowed" : refusal;
      if (mark(root, word)) state.textContent = word;
    },
  };
}
