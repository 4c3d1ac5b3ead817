// A plain `useChat` page. It takes the conversation from the server when it loads, and again after an error.
import { Chat, useChat } from "@ai-sdk/react";
import { getToolName, isToolUIPart, type UIMessage } from "ai";
import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";

const RETRY_MS = 500;

function Part({ part }: { part: UIMessage["parts"][number] }) {
  if (part.type === "text") return part.providerMetadata?.sidelog?.withdrawn ? null : <p>{part.text}</p>;
  if (part.type === "data-notice") return <p className="note">{(part.data as { text: string }).text}</p>;
  if (!isToolUIPart(part)) return null;
  return (
    <p className="note">
      {getToolName(part)} {part.title} → {String(part.output ?? part.errorText ?? "…")}
    </p>
  );
}

function prompts(messages: UIMessage[]): string[] {
  return messages.flatMap(({ role, parts: [part] }) => (role === "user" && part?.type === "text" ? part.text : []));
}

function Page() {
  const [side, setSide] = useState<{ question: string; answer: string }>();
  const [draft, setDraft] = useState("");
  // The `Chat` that `useChat` makes for itself does not know that a resumed stream starts over, and doubles the text.
  const [chat] = useState(() => new Chat({ onError: () => void setTimeout(catchUp, RETRY_MS) }));
  const { messages, setMessages, sendMessage, resumeStream, status, error } = useChat({ chat });
  useEffect(() => void catchUp(), []);

  async function catchUp(): Promise<void> {
    try {
      const saved = (await (await fetch("/api/chat")).json()) as { running: boolean; messages: UIMessage[] };
      setMessages((shown) => {
        // Words that never reached the log go back into the box.
        const [unsent] = prompts(shown).slice(prompts(saved.messages).length);
        if (unsent) setDraft((draft) => draft || unsent);
        return saved.messages;
      });
      if (saved.running) void resumeStream();
    } catch {
      setTimeout(catchUp, RETRY_MS);
    }
  }

  async function askAside(question: string): Promise<void> {
    const show = (text: string) => setSide((side) => (side?.question === question ? { question, answer: text } : side));
    setSide({ question, answer: "" });
    let answer = "";
    try {
      const headers = { "content-type": "application/json" };
      const { body } = await fetch("/api/btw", { method: "POST", headers, body: JSON.stringify({ question }) });
      for await (const text of body?.pipeThrough(new TextDecoderStream()) ?? []) show((answer += text));
    } catch (error) {
      show(`${answer}\n${String(error)}`);
    }
  }

  const question = /^\/btw\s+(\S.*)/.exec(draft)?.[1];
  const canSend = question !== undefined || (draft.trim() !== "" && (status === "ready" || status === "error"));

  function submit(): void {
    void (question ? askAside(question) : sendMessage({ text: draft }));
    setDraft("");
  }

  return (
    <main data-status={status}>
      {messages.map(({ id, role, parts }) => (
        <article key={id} className={role}>
          {parts.map((part, at) => (
            <Part key={at} part={part} />
          ))}
        </article>
      ))}
      {error && <p role="alert">{error.message}</p>}
      <footer>
        {side && (
          <aside>
            <b>/btw {side.question}</b>
            <p>{side.answer || "…"}</p>
          </aside>
        )}
        <form onSubmit={(event) => (event.preventDefault(), submit())}>
          <input
            aria-label="Message"
            placeholder="Say something, or /btw and a side question"
            value={draft}
            onChange={({ target }) => setDraft(target.value)}
            autoFocus
          />
          <button disabled={!canSend}>Send</button>
        </form>
      </footer>
    </main>
  );
}

createRoot(document.body.appendChild(document.createElement("div"))).render(<Page />);
