// Shows a session while its log arrives.
import { createDisplayProjection, Log } from "sidelog/web";

const log = new Log();
const display = createDisplayProjection();
let from = 0;

function show(bytes) {
  log.append(bytes);
  const { items, next } = log.view({ as: "transcript", from });
  from = next;
  display.applyAll(items);
  const paragraph = (block) => Object.assign(document.createElement("p"), { textContent: block.text ?? block.kind });
  document.body.replaceChildren(...display.blocks().map(paragraph));
}

// In small pieces, as a slow connection would bring them.
const reader = (await fetch("/session.jsonl")).body.getReader({ mode: "byob" });
for (let read; !(read = await reader.read(new Uint8Array(100))).done; ) show(read.value);
document.body.className = "done";
