// The status line, the plan, and the list of sessions.
import type { Listed, Status } from "../protocol.js";
import { setSessionState } from "./blocks.js";
import { address, arrange, byId, count, element, get, session, setText, when } from "./dom.js";
import { stepItems } from "./tool.js";

const LIST_MS = 1500;
const STATES: Record<Status["state"], string> = {
  working: "Working",
  waiting: "Waiting for you",
  idle: "Idle",
  ended: "Ended",
  unknown: "Not known to run",
  over: "The replay is over",
};

const show = (id: string, text: string) => setText(byId(id), text);

let shownPlan = "";
export function showStatus({
  session,
  cwd = "",
  state,
  detail,
  lastActive,
  tokens,
  plan = [],
  problems,
}: Status): void {
  setSessionState(state);
  show("title", `${session} · sidelog cockpit`);
  show("cwd", cwd);
  show(
    "activity",
    STATES[state] + (detail ? `: ${detail}` : "") + (lastActive ? `, last active ${when(lastActive)}` : ""),
  );
  show("tokens", tokens ? count(tokens, "token") : "");
  showProblem(problems.join("\n"));
  if (JSON.stringify(plan) === shownPlan) return;
  shownPlan = JSON.stringify(plan);
  show("progress", `Plan: ${plan.filter((step) => step.state === "completed").length} of ${plan.length} done`);
  byId("steps").replaceChildren(...stepItems(plan));
}

export function showProblem(text: string): void {
  show("problem", text);
}

export function showLink(state: "Connected" | "Reconnecting" | "Disconnected"): void {
  show("link", state);
  if (byId("link").className !== state.toLowerCase()) byId("link").className = state.toLowerCase();
}

/** The sessions are links, so that a key which only moves through them opens none. */
const links = new Map<string, HTMLAnchorElement>();

function showSessions(sessions: Listed[]): void {
  const shown = sessions.map(({ id, agent = "replica", state, title, isFirst }) => {
    const link = links.get(id) ?? Object.assign(element("a", ""), { href: address("", { session: id }) });
    links.set(id, link);
    // The title comes last, because it is the part that a narrow window cuts off.
    const label = `${agent} · ${state} · ${title ?? "(no prompt yet)"}`;
    setText(link, label);
    link.ariaCurrent = (session ? id === session : isFirst) ? "page" : null;
    if (link.ariaCurrent) show("session", label);
    return link;
  });
  arrange(byId("sessions"), shown);
}

async function followSessions(): Promise<void> {
  // A list that cannot be had stays as it was. The event stream tells of a host that is away.
  if (!document.hidden) await get<Listed[]>(address("sessions")).then(showSessions, () => {});
  setTimeout(() => void followSessions(), LIST_MS);
}
void followSessions();

// Both this list and that of threads drop down, and close as a menu does.
for (const menu of document.querySelectorAll<HTMLDetailsElement>(".menu")) {
  addEventListener("click", ({ target }) => (menu.open &&= menu.contains(target as Node)));
  menu.addEventListener("keydown", (event) => {
    const items = [...menu.querySelectorAll<HTMLElement>("summary, nav > *")];
    const step = { ArrowDown: 1, ArrowUp: -1, Escape: 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    menu.open = step !== 0;
    items[step && items.indexOf(event.target as HTMLElement) + step]?.focus();
  });
}
