// `coalesce` in plain JavaScript, bytes to bytes. It trusts its input, where sidelog checks every field.
import { compare } from "./compare.mjs";

function belongTogether(first, next) {
  if (first?.t !== next.t) return false;
  if (next.t === "tool-args") return first.name === next.name && first.path === next.path;
  return next.t === "chunk" || next.t === "thinking";
}

function coalesce(events) {
  const merged = [];
  let run;
  for (const event of events) {
    if (!belongTogether(run, event)) {
      // The events were parsed for this call alone, so a run's first is changed in place.
      merged.push((run = event));
      continue;
    }
    run.seq = event.seq;
    if (event.t === "tool-args") run.content = event.content;
    else run.text += event.text;
    if (event.t === "thinking") run.chars = event.chars;
  }
  return merged;
}

await compare(coalesce);
