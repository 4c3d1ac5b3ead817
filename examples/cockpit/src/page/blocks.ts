// How each kind of block looks, and how it is patched in place.
import type { DerivedPermission, DerivedTool, DisplayTextBlock } from "sidelog";
import type { Patch } from "../protocol.js";
import { element, fold } from "./dom.js";

export interface BlockView {
  root: HTMLElement;
  /** Where a text block's deltas go. */
  text?: Text;
  /** Shows a later state of the same block, and writes only what differs. */
  update(block: Patch): void;
}

export function draw(block: Patch): BlockView {
  const view = create(block);
  view.update(block);
  return view;
}

function create(block: Patch): BlockView {
  switch (block.kind) {
    case "text":
      return textView(block);
    case "tool":
      return toolView(block.tool);
    case "permission":
      return permissionView(block.permission);
    case "gap":
      return { root: gap("Some events are missing here"), update() {} };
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

function textView({ role, messageId = "" }: Omit<DisplayTextBlock, "text">): BlockView {
  const [source] = messageId.split(":");
  const kind = role !== "system" ? role : source === "reasoning" || source === "context" ? source : "notice";
  const text = new Text();
  const body = element("div", "text", text);
  const root = kind === "context" ? fold(kind, ["Injected context"], body) : element("article", kind, body);
  return {
    root,
    text,
    update(block) {
      if (block.kind !== "text") return;
      if ("text" in block && block.text !== text.data) text.data = block.text;
      // A retry wipes the reply that it replaces.
      mark(root, !block.complete ? "streaming" : text.data.trim() ? "complete" : "empty");
    },
  };
}

function toolView({ name, args }: DerivedTool): BlockView {
  const members: [string, unknown][] =
    typeof args === "object" && args !== null ? Object.entries(args) : [["input", args ?? ""]];
  const shown = members.map(
    ([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)] as const,
  );
  const input = element(
    "dl",
    "",
    ...shown.flatMap(([key, value]) => [element("dt", "", key), element("dd", "", value)]),
  );
  const [state, output] = [element("span", "state"), element("pre", "output")];
  const detail = element("code", "detail", shown[0]?.[1].slice(0, 200) ?? "");
  const root = element("article", "tool", fold("", [element("b", "", name), detail, state], input), output);
  return {
    root,
    update(block) {
      if (block.kind !== "tool") return;
      const { result } = block.tool;
      const word = !result ? "running" : result.ok ? "done" : "failed";
      if (!mark(root, word)) return;
      state.textContent = word;
      output.textContent = result?.content?.trimEnd() ?? "";
    },
  };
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
