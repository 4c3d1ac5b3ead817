// A tool call's card. Closed, it shows the few lines that matter most; open, its arguments and all of its output.
import type { DerivedTool } from "sidelog";
import { element, fold } from "./dom.js";
import { markdown } from "./markdown.js";

const GIST_LINES = 6;

export function toolCard(): { root: HTMLElement; state: HTMLElement; show(tool: DerivedTool): void } {
  const [name, detail, state] = [element("b", ""), element("code", "detail"), element("span", "state")];
  const [input, output, gist] = [element("dl", ""), element("pre", "output"), element("div", "gist")];
  const root = element("article", "tool", fold("", [name, detail, state], input, output), gist);
  function show(tool: DerivedTool): void {
    const { ok = true, diff, content = "" } = tool.result ?? {};
    const [changes, lines] = [ok && diff ? diffLines(diff) : undefined, content.trimEnd().split("\n")];
    [name.textContent, detail.textContent] = [tool.name, tool.headline ?? ""];
    input.replaceChildren(...argumentRows(tool.args));
    output.replaceChildren(...(changes ?? [lines.join("\n")]));
    // A test run prints its passes first, and a compiler its progress, so a failure is at the end.
    const ends = ok ? lines.slice(0, GIST_LINES) : lines.slice(-GIST_LINES);
    const changed = changes?.filter((line) => line.className).slice(0, GIST_LINES);
    const excerpt = element("pre", "", ...(changed?.map((line) => line.cloneNode(true)) ?? [ends.join("\n")]));
    gist.replaceChildren(...[(ok ? planOf(tool.args) : undefined) ?? excerpt].filter((it) => it.textContent));
  }
  return { root, state, show };
}

/** The steps of a to-do list, under the names that the agents give them, or a plan that is written in Markdown. */
function planOf(args: unknown): HTMLElement | undefined {
  const { todos, plan = todos } = (args ?? {}) as { todos?: unknown; plan?: unknown };
  if (typeof plan === "string") return markdown(plan);
  if (!Array.isArray(plan)) return undefined;
  const steps = (plan as (Record<string, unknown> | null)[]).map((step) => ({
    text: spelled(step?.content ?? step?.step ?? step?.description ?? step),
    state: String(step?.status),
  }));
  return element("ol", "steps", ...stepItems(steps));
}

export function stepItems(steps: { text: string; state: string }[]): HTMLElement[] {
  return steps.map(({ text, state }) => element("li", ["completed", "in_progress"].includes(state) ? state : "", text));
}

function argumentRows(args: unknown): HTMLElement[] {
  const members: [string, unknown][] =
    typeof args === "object" && args !== null ? Object.entries(args) : [["input", args ?? ""]];
  return members.flatMap(([key, value]) => [element("dt", "", key), element("dd", "", spelled(value))]);
}

/** A command may be a list of its words, of which the last is a whole script. */
function spelled(value: unknown): string {
  if (Array.isArray(value) && value.every((word) => typeof word === "string")) return value.join(" ");
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

/** A file's two header lines start with the same signs as changed lines do. */
function diffLines(diff: string): HTMLElement[] {
  const lines = diff.split(/(?<=\n)/);
  const isHeader = (nth: number) => lines[nth]?.startsWith("--- ") && lines[nth + 1]?.startsWith("+++ ");
  const kind = (line: string, nth: number) =>
    isHeader(nth) || isHeader(nth - 1) ? "" : ({ "+": "added", "-": "removed" }[line.charAt(0)] ?? "");
  return lines.map((line, nth) => element("span", kind(line, nth), line));
}
