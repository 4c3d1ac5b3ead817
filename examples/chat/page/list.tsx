// The conversations, each a plain link to its own address.
import { useEffect, useState } from "react";
import { list, type Listed } from "./api.js";

/** It is read again when `prompts` changes, and when the person comes back from another tab. */
export function List({ id, prompts }: { id: string; prompts: number }) {
  const [conversations, setConversations] = useState<Listed[]>([]);
  const [isOpen, setOpen] = useState(false);
  const title = conversations.find((listed) => listed.id === id)?.title ?? "New conversation";

  useEffect(() => {
    // While the server is away the old list stays, and the chat says why.
    const load = () => void list().then(setConversations, () => {});
    load();
    addEventListener("focus", load);
    return () => removeEventListener("focus", load);
  }, [prompts]);

  useEffect(() => void (document.title = title), [title]);

  return (
    <>
      <header>
        <button aria-label="Conversations" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          ☰
        </button>
        <h1>{title}</h1>
      </header>
      <nav data-open={isOpen}>
        <a className="new" href="/">
          New conversation
        </a>
        {conversations.map((listed) => (
          <a key={listed.id} href={`/c/${listed.id}`} aria-current={listed.id === id && "page"}>
            {listed.title}
          </a>
        ))}
      </nav>
    </>
  );
}
