// The side panel: a question, what its thread inherits, and the answer as it streams.
import type { Question, SideEvent } from "../protocol.js";
import { byId, count, element, fold, followEnd } from "./dom.js";

const exchanges = byId("exchanges");
const form = byId<HTMLFormElement>("ask");
const input = byId<HTMLTextAreaElement>("question");
const submit = byId<HTMLButtonElement>("submit");
const toEnd = followEnd(byId("side-pane"), exchanges);

let thread: string | undefined;
let asking: AbortController | undefined;

function setThread(id?: string): void {
  thread = id;
  submit.textContent = id ? "Follow up" : "Ask";
}

async function* post(question: Question, signal: AbortSignal): AsyncGenerator<SideEvent> {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch("ask", { method: "POST", headers, body: JSON.stringify(question), signal });
  if (!response.ok || !response.body) throw new Error(await response.text());
  let rest = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + text).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) yield JSON.parse(line) as SideEvent;
  }
}

const note = (text: string) => element("p", "note", text);

function inherited({ messages, last, repairs }: SideEvent & { t: "inherits" }): HTMLElement {
  const summary = `Inherits ${count(messages, "message")}${messages > last.length ? ", ending with" : ""}`;
  const rows = last.flatMap(({ role, text }) => [element("dt", "", role), element("dd", "", text)]);
  const mended = repairs.map((repair) => note(`Repaired: ${repair.message}.`));
  const root = fold("inherits", [summary], element("dl", "", ...rows), ...mended);
  root.open = messages > 0;
  return root;
}

async function ask(question: string, signal: AbortSignal): Promise<void> {
  const exchange = element("section", "", element("article", "user", element("div", "text", question)));
  const answer = new Text();
  const reply = element("article", "assistant", element("div", "text", answer));
  exchanges.append(exchange);
  toEnd();
  try {
    for await (const event of post({ question, thread }, signal)) {
      if (event.t === "error") throw new Error(event.message);
      if (event.t === "inherits") exchange.append(inherited(event));
      if (event.t === "text") answer.appendData(event.text);
      if (event.t === "request") {
        const body = element("pre", "", JSON.stringify(event.request, null, 2));
        const request = fold("request", [event.sent ? "The request" : "The request that would be sent"], body);
        request.open = !event.sent;
        reply.dataset.state = "streaming";
        exchange.append(
          request,
          event.sent ? reply : note("Nothing was sent. Start the host with --endpoint for answers."),
        );
        // The boundary and the question are at the end.
        body.scrollTop = body.scrollHeight;
      }
      if (event.t === "done") {
        setThread(event.thread);
        if (event.calls.length > 0)
          exchange.append(note(`The model called ${event.calls.join(", ")}. Tools do not run here.`));
        if (!event.complete) exchange.append(note("The answer was cut short."));
      }
    }
  } catch (error) {
    exchange.append(element("p", "error", (error as Error).message));
    if (!signal.aborted) input.value ||= question;
  }
  reply.dataset.state = answer.data ? "complete" : "empty";
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const question = input.value.trim();
  if (!question || submit.disabled) return;
  input.value = "";
  submit.disabled = true;
  asking = new AbortController();
  await ask(question, asking.signal);
  submit.disabled = false;
});

input.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});

byId("new-thread").addEventListener("click", () => {
  asking?.abort();
  exchanges.replaceChildren();
  setThread();
  input.focus();
});
