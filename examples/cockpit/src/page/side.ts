// The side panel: a question, what its thread inherits, and the answer as it streams. The host keeps the thread.
import type { Question, SideEvent } from "../protocol.js";
import { address, byId, count, element, fold, followEnd, session, when } from "./dom.js";
import { markdown } from "./markdown.js";

const exchanges = byId("exchanges");
const form = byId<HTMLFormElement>("ask");
const input = byId<HTMLTextAreaElement>("question");
const submit = byId<HTMLButtonElement>("submit");
const toEnd = followEnd(byId("side-pane"), exchanges);

/** Where this tab remembers its thread. */
const KEY = `thread:${session}`;
const thread = () => sessionStorage.getItem(KEY) ?? undefined;
let reading: AbortController | undefined;

const note = (text: string) => element("p", "note", text);

/** Draws one question, and returns what draws the events that follow it. */
function exchange(question: string): (event: SideEvent) => void {
  const root = element("section", "", element("article", "user", element("div", "text", question)));
  const answer = new Text();
  const reply = element("article", "assistant", element("div", "text", answer));
  exchanges.append(root);
  toEnd();
  return (event) => {
    if (event.t === "forked") {
      const summary = `Forked at ${when(event.at)}, with ${count(event.messages, "message")}`;
      root.append(event.notes.length > 0 ? fold("inherits", [summary], ...event.notes.map(note)) : note(summary));
    } else if (event.t === "request") {
      const body = element("pre", "", event.end);
      const request = fold("request", [`The end of the request${event.sent ? "" : " that would be sent"}`], body);
      request.open = !event.sent;
      reply.dataset.state = "streaming";
      root.append(request, ...(event.sent ? [reply] : []));
      body.scrollTop = body.scrollHeight;
    } else if (event.t === "text") {
      answer.appendData(event.text);
    } else if (event.t === "done") {
      reply.dataset.state = answer.data ? "complete" : "empty";
      reply.replaceChildren(markdown(answer.data));
      if (event.note) root.append(element("p", event.answered ? "note" : "error", event.note));
      if (event.answered) submit.textContent = "Follow up";
      else if (root === exchanges.lastElementChild) input.value ||= question;
    }
  };
}

async function* eventsOf(response: Response): AsyncGenerator<SideEvent> {
  if (!response.ok || !response.body) throw new Error(await response.text());
  let rest = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + text).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) yield JSON.parse(line) as SideEvent;
  }
}

/** Shows the events that `url` sends. `question` is the one that is being posted there. */
async function read(url: string, question?: Question): Promise<void> {
  const { signal } = (reading = new AbortController());
  const post = question && { method: "POST", body: JSON.stringify(question) };
  let draw = question && exchange(question.question);
  [submit.disabled, byId("stop").hidden] = [true, false];
  try {
    for await (const event of eventsOf(await fetch(url, { ...post, signal }))) {
      if (event.t !== "question") {
        draw?.(event);
        continue;
      }
      sessionStorage.setItem(KEY, event.thread);
      if (question) continue;
      // An earlier question that got no answer has been put again, or given up.
      input.value = "";
      draw = exchange(event.text);
    }
  } catch (error) {
    const why = error instanceof TypeError ? "The connection to the host was lost." : (error as Error).message;
    if (!signal.aborted) draw?.({ t: "done", answered: false, note: why });
    if (!draw) sessionStorage.removeItem(KEY);
  }
  [submit.disabled, byId("stop").hidden] = [false, true];
}

function stop(): void {
  const id = thread();
  if (id) fetch(address("stop", { thread: id }), { method: "POST" }).catch(() => reading?.abort());
}

function unfold(isOpen: boolean): void {
  byId("fold").ariaExpanded = `${isOpen}`;
  byId("fold").textContent = isOpen ? "Hide" : "Show";
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const question = input.value.trim();
  if (!question || submit.disabled) return;
  input.value = "";
  void read(address("ask", { session }), { question, thread: thread() });
});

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

byId("stop").onclick = stop;
byId("fold").onclick = () => unfold(byId("fold").ariaExpanded === "false");
byId("new-thread").onclick = () => {
  stop();
  reading?.abort();
  sessionStorage.removeItem(KEY);
  exchanges.replaceChildren();
  submit.textContent = "Ask";
  unfold(true);
  input.focus();
};

const remembered = thread();
if (remembered) void read(address("thread", { thread: remembered }));
