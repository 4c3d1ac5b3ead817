// The side panel: this session's threads, and one of them as it grows. The page only asks the host what they hold.
import type { Asked, Question, Side } from "../protocol.js";
import { type BlockView, draw } from "./blocks.js";
import { address, arrange, byId, element, get, session, setText } from "./dom.js";
import { followEnd } from "./scroll.js";

const [BUSY_MS, QUIET_MS] = [150, 1500];

const [form, input] = [byId<HTMLFormElement>("ask"), byId<HTMLTextAreaElement>("question")];
const toEnd = followEnd(byId("side-pane"), byId("thread"));

/** The tab remembers its thread and its draft under the session's id, which the host's first reply gives. */
let sessionId: string | undefined;
let thread = "";
let side: Side | undefined;
let isPosting = false;
/** Why the latest question was not taken. */
let refusal: { refusal: string; request?: string } | undefined;
const views = new Map<string, BlockView & { json: string }>();
const buttons = new Map<string, HTMLElement>();

function remember(): void {
  if (sessionId !== undefined) sessionStorage.setItem(`side:${sessionId}`, JSON.stringify([thread, input.value]));
}

function choose(id: string): void {
  if (id !== thread) views.clear();
  [thread, refusal, side] = [id, undefined, id === thread ? side : side && { ...side, blocks: [], run: undefined }];
  byId<HTMLDetailsElement>("thread-menu").open = false;
  unfold(true);
  input.focus();
  remember();
  render();
  toEnd();
  void refresh();
}

function render(): void {
  const { threads = [], blocks = [], run } = side ?? {};
  const isBusy = isPosting || !!run?.isBusy;
  const listed = threads.map(({ id, title }) => {
    const button = buttons.get(id) ?? Object.assign(element("button", "", title), { onclick: () => choose(id) });
    button.ariaCurrent = id === thread ? "true" : null;
    return (buttons.set(id, button), button);
  });
  arrange(byId("threads"), listed);
  setText(byId("thread-count"), `Threads (${threads.length})`);

  // The thread notes that its last answer failed. While this host still has the command's sentence, that says more.
  const last = blocks.at(-1);
  const hidesLast = run?.error && last?.kind === "text" && last.messageId?.startsWith("notice:");
  const drawn = blocks.slice(0, hidesLast ? -1 : undefined).map((block) => {
    const [json, view] = [JSON.stringify(block), views.get(block.id) ?? { ...draw(block), json: "" }];
    if (view.json && view.json !== json) view.update(block);
    views.set(block.id, { ...view, json });
    return view.root;
  });
  arrange(byId("exchanges"), drawn);

  const seconds = run?.isBusy ? ` ${Math.round((Date.now() - run.startedAt) / 1000)} s` : "";
  setText(byId("waiting"), isBusy ? `Waiting for the model…${seconds}` : "");
  setText(byId("notes"), run?.notes.join("\n") ?? "");
  setText(byId("error"), refusal?.refusal ?? (isBusy ? "" : (run?.error ?? "")));
  setText(byId("request-end"), refusal?.request ?? "");
  // One button asks and stops, so that it never loses the focus by being hidden or disabled.
  setText(byId("submit"), isBusy ? "Stop" : thread ? "Follow up" : "Ask");
}

let timer: number | undefined;
let latestRefresh = 0;

async function refresh(): Promise<void> {
  clearTimeout(timer);
  const own = ++latestRefresh;
  const next = await get<Side>(address("threads", { session, thread })).catch(() => undefined);
  if (own !== latestRefresh) return;
  if (next && sessionId === undefined) {
    sessionId = next.session;
    const [last = "", draft = ""] = JSON.parse(sessionStorage.getItem(`side:${sessionId}`) ?? "[]") as string[];
    input.value ||= draft;
    thread ||= last;
    return refresh();
  }
  if (next) {
    if (!next.threads.some(({ id }) => id === thread)) thread = "";
    // A question that got no whole answer is offered again, once.
    if (next.run?.error && !next.run.isBusy && (side?.run?.isBusy ?? isPosting)) input.value ||= next.run.question;
    side = next;
    remember();
    render();
  }
  timer = window.setTimeout(() => void refresh(), next?.run?.isBusy ? BUSY_MS : QUIET_MS);
}

async function ask(question: string): Promise<void> {
  const body = JSON.stringify({ question, thread: thread || undefined } satisfies Question);
  [isPosting, refusal, side] = [true, undefined, side && { ...side, run: undefined }];
  render();
  toEnd();
  const asked = await get<Asked>(address("ask", { session }), { method: "POST", body }).catch((error: Error) => ({
    refusal: error.message,
  }));
  // The box keeps the question until a thread has it.
  if ("thread" in asked) {
    if (input.value.trim() === question) input.value = "";
    thread = asked.thread;
    await refresh();
  } else {
    refusal = asked;
  }
  isPosting = false;
  render();
}

function unfold(isOpen: boolean): void {
  byId("fold").ariaExpanded = `${isOpen}`;
  byId("fold").textContent = isOpen ? "Hide" : "Show";
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (isPosting) return;
  // Only the button stops an answer. Enter in the box has no submitter.
  if (!side?.run?.isBusy) void (input.value.trim() && ask(input.value.trim()));
  else if (event.submitter) fetch(address("stop", { thread }), { method: "POST" }).catch(() => {});
});

input.addEventListener("input", remember);
input.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === input || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  unfold(true);
  input.focus();
});

byId("fold").onclick = () => unfold(byId("fold").ariaExpanded === "false");
byId("new-thread").onclick = () => choose("");
void refresh();
