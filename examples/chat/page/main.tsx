// One conversation, the one that the address names, and the box to type in.
import { type KeyboardEvent, useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import * as api from "./api.js";
import { useConversation } from "./conversation.js";
import { List } from "./list.js";
import { SideAnswer } from "./side-answer.js";
import { Transcript } from "./transcript.js";

const BTW = /^\/btw(?:\s+|$)/i;

function Chat({ id }: { id: string }) {
  const { entries, isRunning, connection } = useConversation(id);
  const prompts = entries.filter(({ kind }) => kind === "user");
  const [draft, setDraft] = useState(sessionStorage.getItem(id) ?? "");
  const [sent, setSent] = useState<{ text: string; after: number }>();
  const [side, setSide] = useState<{ question: string; key: string }>();
  const [problem, setProblem] = useState("");
  const [jumps, setJumps] = useState(0);

  useEffect(() => sessionStorage.setItem(id, draft), [id, draft]);
  // "A reply is still running" is untrue once it has ended.
  useEffect(() => void (isRunning || setProblem("")), [isRunning]);
  // A prompt is shown faded from when it leaves the box until the log has it.
  if (sent && prompts.slice(sent.after).some(({ text }) => text === sent.text)) setSent(undefined);

  async function send(text: string): Promise<void> {
    setSent({ text, after: prompts.length });
    setJumps(jumps + 1);
    try {
      await api.send(id, text);
    } catch (error) {
      setSent(undefined);
      setDraft((typedSince) => (typedSince ? `${text}\n${typedSince}` : text));
      setProblem((error as Error).message);
    }
  }

  function submit(): void {
    const text = draft.trim();
    const question = text.replace(BTW, "");
    if (!text) return;
    if (!question) return setProblem("Put a question after /btw.");
    setDraft("");
    setProblem("");
    if (BTW.test(text)) setSide({ question, key: crypto.randomUUID() });
    else void send(text);
  }

  function stop(): void {
    setProblem("");
    api.stop(id).catch((error: Error) => setProblem(error.message));
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key === "Escape") setSide(undefined);
    // Enter also picks a word in an input method, and a phone has no Shift+Enter for a new line.
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    if (matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    submit();
  }

  return (
    <>
      <List id={id} prompts={prompts.length} />
      <main data-connection={connection}>
        <Transcript jumps={jumps}>
          {entries.map(({ kind, text }, at) => (
            <p key={at} className={kind}>
              {text}
            </p>
          ))}
          {isRunning && entries.at(-1)?.kind !== "reply" && <span className="waiting">…</span>}
          {sent && <p className="user sent">{sent.text}</p>}
        </Transcript>
        <footer>
          {side && <SideAnswer key={side.key} id={id} question={side.question} onClose={() => setSide(undefined)} />}
          {connection === "down" && <p role="status">Reconnecting…</p>}
          {problem && <p role="alert">{problem}</p>}
          <div className="composer">
            <textarea
              aria-label="Message"
              placeholder={isRunning ? "/btw a side question" : "Say something"}
              value={draft}
              onChange={({ target }) => setDraft(target.value)}
              onKeyDown={onKeyDown}
              autoFocus
            />
            {isRunning && <button onClick={stop}>Stop</button>}
            <button className="send" disabled={!draft.trim()} onClick={submit}>
              Send
            </button>
          </div>
        </footer>
      </main>
    </>
  );
}

// A new conversation is only an address: the server keeps nothing of it before its first prompt.
const id = /^\/c\/([0-9a-f-]{36})$/.exec(location.pathname)?.[1] ?? crypto.randomUUID();
history.replaceState(null, "", `/c/${id}`);
createRoot(document.body).render(<Chat id={id} />);
