// What the page shows is a fold of the log's events and nothing else, so every tab shows the same.
import { useEffect, useReducer } from "react";
import { follow, type Update } from "./api.js";

export interface Entry {
  kind: "user" | "reply" | "tool" | "notice" | "error";
  text: string;
  /** Of a call that is still running. */
  callId?: string;
}

export interface Conversation {
  entries: Entry[];
  isRunning: boolean;
  connection: "opening" | "up" | "down";
}

function fold(conversation: Conversation, update: Update): Conversation {
  const { entries } = conversation;
  const add = (entry: Entry, before = entries) => ({ ...conversation, entries: [...before, entry] });
  const last = entries.at(-1);
  const [beforeReply, reply] = last?.kind === "reply" ? [entries.slice(0, -1), last.text] : [entries, ""];
  switch (update.t) {
    case "user":
      return { ...add({ kind: "user", text: update.text }), isRunning: true };
    case "chunk":
      return add({ kind: "reply", text: reply + update.text }, beforeReply);
    case "reply-reset":
      return { ...conversation, entries: beforeReply };
    case "tool":
      return add({ kind: "tool", text: `${update.name} …`, callId: update.callId });
    case "tool-done": {
      const done: Entry = { kind: "tool", text: `${update.name} → ${update.output || "no result"}` };
      return { ...conversation, entries: entries.map((entry) => (entry.callId === update.callId ? done : entry)) };
    }
    case "notice":
    case "error":
      return add({ kind: update.t, text: update.text });
    case "turn-end":
      return { ...conversation, isRunning: false };
    case "gap":
      return { ...conversation, entries: [], isRunning: false };
    case "connection":
      return { ...conversation, connection: update.isUp ? "up" : "down" };
    default:
      return conversation;
  }
}

export function useConversation(id: string): Conversation {
  const [conversation, update] = useReducer(fold, { entries: [], isRunning: false, connection: "opening" });
  useEffect(() => follow(id, update), [id]);
  return conversation;
}
