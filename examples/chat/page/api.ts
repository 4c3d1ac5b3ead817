// What the page asks of either server. It sends the person's new words, and never a history.
import type { WebEvent } from "sidelog";

const RECONNECT_MS = 500;

export interface Listed {
  id: string;
  title: string;
}

/** An event of the log, or news of the stream: a `gap` says that all the events so far are void. */
export type Update = WebEvent | { t: "gap" } | { t: "connection"; isUp: boolean };

/** Throws an error whose message is fit to show. */
async function request(path: string, init?: RequestInit): Promise<Response> {
  const response = await fetch(`/api/conversations${path}`, init).catch((cause) => {
    throw new Error("The server cannot be reached.", { cause });
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const list = async (): Promise<Listed[]> => (await request("")).json();
export const send = (id: string, prompt: string) => request(`/${id}/prompt`, { method: "POST", body: prompt });
export const stop = (id: string) => request(`/${id}/stop`, { method: "POST" });

/** The answer to a side question, in pieces. */
export async function* askAside(id: string, question: string, signal: AbortSignal): AsyncGenerator<string> {
  const { body } = await request(`/${id}/btw`, { method: "POST", body: question, signal });
  let rest = "";
  for await (const piece of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const lines = (rest + piece).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) {
      const { text = "", error } = JSON.parse(line) as { text?: string; error?: string };
      if (error) throw new Error(error);
      yield text;
    }
  }
}

/** Gives `update` the whole conversation, and then all that happens in it, until the result is called. */
export function follow(id: string, update: (update: Update) => void): () => void {
  let source: EventSource | undefined;
  let timer: number | undefined;
  let after = "0";

  function disconnect(): void {
    source?.close();
    clearTimeout(timer);
  }

  function connect(): void {
    disconnect();
    // A browser has six connections for all its tabs on one server, so a hidden tab gives its own back.
    if (document.hidden) return;
    source = new EventSource(`/api/conversations/${id}/events?${new URLSearchParams({ after })}`);
    source.onopen = () => update({ t: "connection", isUp: true });
    source.onmessage = ({ data, lastEventId }) => {
      after = lastEventId || after;
      update(JSON.parse(data));
    };
    source.addEventListener("gap", () => {
      after = "0";
      update({ t: "gap" });
    });
    // Left to itself, an `EventSource` gives up for good at a proxy's 502.
    source.onerror = () => {
      disconnect();
      update({ t: "connection", isUp: false });
      timer = window.setTimeout(connect, RECONNECT_MS);
    };
  }

  connect();
  document.addEventListener("visibilitychange", connect);
  return () => {
    document.removeEventListener("visibilitychange", connect);
    disconnect();
  };
}
