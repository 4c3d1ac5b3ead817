// The conversation. EventSource does the resuming: it sends the last id it saw, and the host sends what came after.
import type { PageEvent, Patch, Status } from "../protocol.js";
import { type BlockView, draw, gap } from "./blocks.js";
import { byId, count, element, followEnd } from "./dom.js";
import "./side.js";

const RETRY_MS = 2000;
const GROUP_SIZE = 50;

const conversation = byId("conversation");
const views = new Map<string, BlockView>();
let lastOffset = -1;

function clear(): void {
  conversation.replaceChildren();
  views.clear();
  lastOffset = -1;
}

/** Blocks go in groups, which the browser does not lay out while they are out of sight. */
function append(block: HTMLElement): void {
  const group = conversation.lastElementChild;
  if (group && group.childElementCount < GROUP_SIZE) group.append(block);
  else conversation.append(element("section", "", block));
}

function store(block: Patch): void {
  const known = views.get(block.id);
  if (known) return known.update(block);
  // A late result can belong to a call in a turn that was drawn from history.
  if (block.kind === "gap" || block.startOffset <= lastOffset) return;
  const view = draw(block);
  lastOffset = block.startOffset;
  views.set(block.id, view);
  append(view.root);
}

function show(id: string, text: string): void {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

let shownPlan = "";
function showStatus({ session, cwd = "", running, tokens, plan = [], problem = "" }: Status): void {
  show("title", `${session} · sidelog cockpit`);
  show("session", session);
  show("cwd", cwd);
  show("activity", running ? "Turn in progress" : "Idle");
  show("tokens", tokens ? count(tokens, "token") : "");
  show("problem", problem);
  if (JSON.stringify(plan) === shownPlan) return;
  shownPlan = JSON.stringify(plan);
  show("progress", `Plan: ${plan.filter((step) => step.state === "completed").length} of ${plan.length} done`);
  const steps = plan.map(({ text, state }) => element("li", state === "completed" ? "completed" : "", text));
  byId("steps").replaceChildren(...steps);
}

function apply(event: PageEvent): void {
  switch (event.t) {
    case "reset":
      return clear();
    case "blocks":
      return event.blocks.forEach(store);
    case "chunk":
      return views.get(event.id)?.text?.appendData(event.text);
    case "status":
      return showStatus(event.status);
    case "history": {
      for (const block of event.blocks) append(draw(block).root);
      const why = event.lost
        ? `${count(event.lost, "earlier turn")} missing: this host has no history of ${event.lost === 1 ? "it" : "them"}`
        : "Above: from stored history, which keeps no reasoning or injected context";
      return append(gap(why));
    }
  }
}

function showLink(state: "Live" | "Reconnecting"): void {
  show("link", state);
  byId("link").className = state.toLowerCase();
}

function connect(): void {
  const source = new EventSource("events");
  source.addEventListener("open", () => showLink("Live"));
  source.addEventListener("gap", clear);
  source.addEventListener("message", ({ data }) => apply(JSON.parse(data) as PageEvent));
  source.addEventListener("error", () => {
    showLink("Reconnecting");
    // EventSource gives up on an error status, such as a proxy's while the host restarts.
    if (source.readyState === EventSource.CLOSED) setTimeout(connect, RETRY_MS);
  });
}

const latest = byId("latest");
latest.onclick = followEnd(byId("pane"), conversation, (following) => latest.toggleAttribute("hidden", following));
connect();
