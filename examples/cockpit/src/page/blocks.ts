// How each kind of block looks, and how it is patched in place.
import type { DerivedPermission, DisplayTextBlock } from "sidelog";
import type { Block, Status } from "../protocol.js";
import { address, element, fold, session } from "./dom.js";
import { markdown } from "./markdown.js";
import { toolCard } from "./tool.js";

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

function textView({ role, messageId = "", images, compaction }: DisplayTextBlock & Block): BlockView {
  const [source] = messageId.split(":");
  const kind = role !== "system" ? role : source === "reasoning" || source === "context" ? source : "notice";
  const text = new Text();
  const body = element("div", "text", text);
  const label = compaction ? "The conversation was compacted here" : "Injected context";
  const root = kind === "context" ? fold(kind, [label], body) : element("article", kind, body);
  if (images) root.append(pictures(images));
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
  const { root, state, show } = toolCard();
  let hasPictures = false;
  return {
    root,
    update(block) {
      if (block.kind !== "tool") return;
      const { result } = block.tool;
      show(block.tool);
      // A command that runs on in the background has a result already, and outlives a turn but not its session.
      state.dataset.open = !result ? "call" : result.running ? "background" : "";
      showState(state, result?.ok ? "done" : "failed");
      if (block.images && !hasPictures) root.append(pictures(block.images));
      hasPictures ||= !!block.images;
    },
  };
}

function permissionView({ toolName, reason }: DerivedPermission): BlockView {
  const state = element("span", "state");
  const asked = element("span", "detail", reason ?? toolName ?? "");
  return {
    root: element("article", "permission", element("b", "", "Approval"), asked, state),
    update(block) {
      if (block.kind !== "permission") return;
      const { resolved } = block.permission;
      state.dataset.open = resolved ? "" : "approval";
      showState(state, resolved?.allowed ? "allowed" : resolved?.optionId === "rejected" ? "rejected" : "cancelled");
    },
  };
}

function pictures(keys: (string | null)[]): HTMLElement {
  const picture = (key: string | null) =>
    key === null
      ? element("span", "note", "[A picture that cannot be shown here]")
      : Object.assign(element("img", ""), {
          src: address("image", { session, key }),
          alt: "A picture",
          loading: "lazy",
        });
  return element("p", "images", ...keys.map(picture));
}

/** What a call with no result is doing, which only the state of its session can tell. */
const OPEN_CALL: Record<Status["state"], string> = {
  working: "running",
  over: "running",
  waiting: "waiting",
  unknown: "no result yet",
  idle: "no result",
  ended: "no result",
};
let sessionState: Status["state"] = "unknown";

/** `outcome` is shown unless `state` is marked as open. */
function showState(state: HTMLElement, outcome = ""): void {
  const words: Record<string, string> = {
    call: OPEN_CALL[sessionState],
    background: OPEN_CALL[sessionState === "idle" || sessionState === "waiting" ? "working" : sessionState],
    approval: sessionState === "ended" ? "not answered" : "waiting",
  };
  const word = words[state.dataset.open ?? ""] ?? outcome;
  if (mark(state.closest("article") ?? state, word)) state.textContent = word;
}

export function setSessionState(state: Status["state"]): void {
  if (state === sessionState) return;
  sessionState = state;
  document.querySelectorAll<HTMLElement>('.state:not([data-open=""])').forEach((open) => showState(open));
}
