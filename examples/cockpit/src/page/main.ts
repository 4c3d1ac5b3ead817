// The event stream. EventSource does the resuming: it sends the last id it saw, and the host sends what came after.
import type { PageEvent } from "../protocol.js";
import { gap } from "./blocks.js";
import { append, replace, showEarlier, store } from "./conversation.js";
import { byId, count, followEnd, session } from "./dom.js";
import { showLink, showProblem, showStatus } from "./header.js";
import "./side.js";

const RETRY_MS = 2000;
/** A tab that polls is without a connection for less than this. */
const PATIENCE_MS = 1200;

function apply(event: PageEvent): void {
  switch (event.t) {
    case "reset":
      return replace(0, []);
    case "blocks":
      return store(event.blocks);
    case "replace":
      replace(event.from, event.blocks);
      return event.status && showStatus(event.status);
    case "chunk":
      return append(event.id, event.text);
    case "status":
      return showStatus(event.status);
    case "history": {
      const why = event.lost
        ? `${count(event.lost, "earlier turn")} missing: this host has no history of ${event.lost === 1 ? "it" : "them"}`
        : "Above: from stored history, which keeps no reasoning or injected context";
      return showEarlier(event.blocks, gap(why));
    }
  }
}

// The host counts the streams of each browser, so that its tabs leave it a connection to ask questions on.
const browser = (localStorage.browser ??= `${Math.random()}`) as string;
const url = `events?${new URLSearchParams({ session, browser })}`;
let lost: number | undefined;

function connect(): void {
  const source = new EventSource(url);
  source.addEventListener("open", () => {
    clearTimeout(lost);
    lost = undefined;
    showLink("Connected");
  });
  source.addEventListener("gap", () => replace(0, []));
  source.addEventListener("message", ({ data }) => apply(JSON.parse(data) as PageEvent));
  source.addEventListener("error", () => {
    lost ??= window.setTimeout(showLink, PATIENCE_MS, "Reconnecting");
    // EventSource gives up on an error status, such as a proxy's while the host restarts, and does not tell which.
    if (source.readyState !== EventSource.CLOSED) return;
    void explain().catch(() => {});
    setTimeout(connect, RETRY_MS);
  });
}

async function explain(): Promise<void> {
  const response = await fetch(url);
  if ([404, 500].includes(response.status)) showProblem(await response.text());
  else await response.body?.cancel();
}

const latest = byId("latest");
latest.onclick = followEnd(byId("pane"), byId("conversation"), (following) =>
  latest.toggleAttribute("hidden", following),
);
connect();
