// The status line, the plan, and the list of sessions.
import type { Listed, Status } from "../protocol.js";
import { address, byId, count, element, session, when } from "./dom.js";

const ACTIVITIES = { running: "Turn in progress", idle: "Idle", over: "The replay is over" };

function show(id: string, text: string): void {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

let shownPlan = "";
export function showStatus({ session, cwd = "", activity, lastActive, tokens, plan = [], problems }: Status): void {
  show("title", `${session} · sidelog cockpit`);
  show("session", session);
  show("cwd", cwd);
  show("activity", ACTIVITIES[activity] + (lastActive ? `, last active ${when(lastActive)}` : ""));
  show("tokens", tokens ? count(tokens, "token") : "");
  showProblem(problems.join("\n"));
  if (JSON.stringify(plan) === shownPlan) return;
  shownPlan = JSON.stringify(plan);
  show("progress", `Plan: ${plan.filter((step) => step.state === "completed").length} of ${plan.length} done`);
  const steps = plan.map(({ text, state }) => element("li", state === "completed" ? "completed" : "", text));
  byId("steps").replaceChildren(...steps);
}

export function showProblem(text: string): void {
  show("problem", text);
}

export function showLink(state: "Connected" | "Reconnecting" | "Disconnected"): void {
  show("link", state);
  if (byId("link").className !== state.toLowerCase()) byId("link").className = state.toLowerCase();
}

const picker = byId<HTMLSelectElement>("sessions");
picker.onchange = () => location.assign(address("", { session: picker.value }));

async function listSessions(): Promise<void> {
  const sessions = (await (await fetch(address("sessions"))).json()) as Listed[];
  const options = sessions.map(({ id, format, title, running, lastActive }) => {
    const label = `${title ?? "(no prompt yet)"} · ${format} · ${running ? "running" : when(lastActive)}`;
    return new Option(label, id, false, id === session);
  });
  picker.replaceChildren(byId("session"), ...options);
  byId("session").hidden = options.some((option) => option.value === session);
}

// A list that cannot be had stays as it was. The event stream tells of a host that is away.
const refresh = () => listSessions().catch(() => {});
addEventListener("focus", refresh);
void refresh();
