// Side chats for DeepSeek Harness: `ctx.sideChat.open(agent)` forks an agent, whatever it is in the middle of.
import { randomUUID } from "node:crypto";
import { type Context, Service } from "@deepseek-ai/cordis";
import type { Agent, AgentHandle } from "@deepseek-ai/dsh-agent";
import { createUserMessage, type MessageSource } from "@deepseek-ai/dsh-llm";
import { type Session, type SessionEvent, SessionId } from "@deepseek-ai/dsh-session";
import {
  boundaryMessage,
  resolvePresetId,
  SIDE_INJECTION_PLUGIN,
  SIDE_NEW_THREAD_TITLE,
  type SidechatLogEvent,
  sideLabel,
} from "sidelog";
import { Mirror } from "./mirror.js";

declare module "@deepseek-ai/cordis" {
  interface Context {
    sideChat: SideChat;
  }
}

/** A child agent that knows what its parent knew at the fork. Nothing that it says reaches the parent. */
export interface SideThread extends AgentHandle {
  ask(question: string): void;
}

export default class SideChat extends Service {
  static inject = ["agents", "sessions"];

  private readonly mirrors = new Map<Session, Mirror>();

  constructor(ctx: Context) {
    super(ctx, "sideChat");
    ctx.on("session/event", (session, event) => this.mirror(session).add(event));
    ctx.on("session/disposed", (session) => {
      this.mirrors.get(session)?.close();
      this.mirrors.delete(session);
    });
    ctx.effect(() => () => this.mirrors.forEach((mirror) => mirror.close()));
  }

  /** Forks `parent` as it is at this call, and asks `question` if there is one yet. */
  async open(parent: Agent, question?: string): Promise<SideThread> {
    const { header, events } = parent.session;
    const { keep, append, snapshot } = this.mirror(parent.session).fork();
    // The host's own event objects make up the seed, so none of them crosses the boundary again.
    const seed: SidechatLogEvent[] = [...events.slice(0, keep), ...append];
    seed.push({ type: "subagent/descriptor", seq: seed.length, time: Date.now(), data: descriptor(parent, question) });

    const selections = seed.filter(({ type }) => type === "agent-preset/selected");
    const child = await this.ctx.agents.create({
      sessionId: SessionId(`side-${randomUUID()}`),
      seed: seed as SessionEvent[],
      agentOptions: parent.options,
      meta: {
        origin: "subagent",
        parentSession: parent.id,
        cwd: header.cwd,
        delegationDepth: (header.delegationDepth ?? 0) + 1,
        seedLength: seed.length,
        agentPreset: resolvePresetId(header, selections),
      },
    });

    // The log shows the boundary only once a turn has started, so it cannot tell us whether one is queued.
    let boundaryQueued = false;
    const ask = (text: string): void => {
      if (!boundaryQueued) {
        child.agent.inject(message(boundaryMessage(snapshot), { kind: "plugin", plugin: SIDE_INJECTION_PLUGIN }));
        boundaryQueued = true;
      }
      child.agent.followup(message(text, { kind: "user" }));
    };
    if (question !== undefined) ask(question);
    return { agent: child.agent, ask, dispose: () => child.dispose() };
  }

  private mirror(session: Session): Mirror {
    const mirror = this.mirrors.get(session) ?? new Mirror(session);
    this.mirrors.set(session, mirror);
    return mirror;
  }
}

/** What makes the child a side thread to the host. */
function descriptor({ options: { provider, model } }: Agent, question?: string): object {
  return {
    version: 2,
    mode: "continuable",
    provider: "sidechat",
    label: question === undefined ? SIDE_NEW_THREAD_TITLE : sideLabel(question),
    // The host refuses `undefined` in an event.
    ...(provider && { agentProvider: provider }),
    ...(model && { agentModel: model }),
  };
}

function message(text: string, source: MessageSource) {
  return createUserMessage({ content: [{ type: "text", text }], source });
}
