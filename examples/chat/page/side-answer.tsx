// A side question and its answer. Closing it cancels the question.
import { useEffect, useState } from "react";
import { askAside } from "./api.js";

export function SideAnswer({ id, question, onClose }: { id: string; question: string; onClose: () => void }) {
  const [answer, setAnswer] = useState("");
  const [error, setError] = useState("");

  useEffect(() => {
    const closed = new AbortController();
    async function ask(): Promise<void> {
      for await (const text of askAside(id, question, closed.signal)) setAnswer((answer) => answer + text);
    }
    ask().catch((error: Error) => setError(error.message));
    return () => closed.abort();
  }, [id, question]);

  return (
    <aside aria-label="Side answer">
      <button aria-label="Close" onClick={onClose}>
        ×
      </button>
      <div>
        <b>/btw {question}</b>
        <p>{answer || (error ? "" : "…")}</p>
        {error && <p className="error">{error}</p>}
      </div>
    </aside>
  );
}
