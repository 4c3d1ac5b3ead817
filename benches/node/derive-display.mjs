// `derive_display` in plain JavaScript, bytes to bytes. It trusts its input, where sidelog checks every field.
import { compare } from "./compare.mjs";

function deriveDisplay(events) {
  const blocks = [];
  const tools = new Map();
  const permissions = new Map();
  let mark = -1;
  let active;

  const close = () => {
    if (active) active.complete = true;
    active = undefined;
  };
  const open = (block) => {
    close();
    blocks.push(block);
    return block;
  };
  const take = (slots, { callId, offset }) => {
    const block = slots.get(callId);
    slots.delete(callId);
    if (block) block.endOffset = offset;
    return block;
  };

  for (const event of events) {
    const { kind, offset } = event;
    if (offset <= mark) continue;
    mark = offset;
    if (kind === "message") {
      const { role, messageId, text } = event;
      if (active && !event.start && active.role === role && active.messageId === messageId) {
        active.text = event.mode === "snapshot" ? text : active.text + text;
        active.endOffset = offset;
      } else {
        active = open({
          kind: "text",
          id: `text:${offset}`,
          role,
          messageId,
          text,
          startOffset: offset,
          endOffset: offset,
          complete: false,
        });
      }
      if (event.final) close();
    } else if (kind === "tool-call") {
      const { name, callId, args } = event;
      const tool = { name, offset, callId, args };
      tools.set(callId, open({ kind: "tool", id: `tool:${offset}`, tool, startOffset: offset, endOffset: offset }));
    } else if (kind === "tool-result") {
      const block = take(tools, event);
      if (block) block.tool.result = { ok: event.ok, offset, content: event.content };
    } else if (kind === "permission" && event.phase === "request") {
      const { callId, policy, options, toolName, title, reason } = event;
      const permission = { callId, policy, options, offset, toolName, title, reason };
      const id = `permission:${offset}`;
      permissions.set(callId, open({ kind, id, permission, startOffset: offset, endOffset: offset }));
    } else if (kind === "permission") {
      const block = take(permissions, event);
      if (block) block.permission.resolved = { allowed: event.allowed, optionId: event.optionId, offset, by: event.by };
    } else if (kind === "turn") {
      close();
    }
  }
  return blocks;
}

await compare(deriveDisplay);
