// The event stream. EventSource does the resuming: it sends the last id it saw, and the host sends what came after.
import type { PageEvent } from "../protocol.js";
import { gap } from "./blocks.js";
import { append, replace, showEarlier, store } from "./conversation.js";
import { address, byId, count, session } from "./dom.js";
import { showLink, showProblem, showStatus } from "./header.js";
import { followEnd, keepTabInSight } from "./scroll.js";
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
const url = address("events", { session, browser });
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
    void explain()
      .catch(() => undefined)
      .then((status) => {
        if (status !== 403) return void setTimeout(connect, RETRY_MS);
        // The host has restarted with another token. This page's will never work again.
        clearTimeout(lost);
        showLink("Disconnected");
      });
  });
}

/** Asks for the stream once more, shows why the host refuses it, and returns the status. */
async function explain(): Promise<number> {
  const response = await fetch(url);
  if ([403, 404, 500].includes(response.status)) showProblem(await response.text());
  else await response.body?.cancel();
  return response.status;
}

const [latest, pane] = [byId("latest"), byId("pane")];
latest.onclick = followEnd(pane, byId("conversation"), (following) => {
  // Hiding the element that has the focus would send the next Tab to the top of the page.
  if (following && document.activeElement === latest) pane.focus();
  latest.hidden = following;
});
keepTabInSight(pane, byId("question"));
connect();
