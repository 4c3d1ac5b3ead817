import type { Session, SessionEvent } from "@deepseek-ai/dsh-session";
import { type Fork, Log } from "sidelog";

/** A session's events in a log handle, so that forking it costs the open turn and not the whole session. */
export class Mirror {
  readonly #log = new Log();
  #length = 0;

  constructor(private readonly session: Session) {}

  add(event: SessionEvent): void {
    if (event.seq === this.#length) this.#append(event);
    else this.#catchUp();
  }

  fork(): Fork {
    this.#catchUp();
    return this.#log.fork();
  }

  close(): void {
    this.#log.close();
  }

  /** The host does not publish a seed's events, and a listener ahead of ours may fork before we have seen an event. */
  #catchUp(): void {
    // The host copies its array at each read of `events`, so read it only when behind.
    if (this.#length < this.session.seq) this.session.events.slice(this.#length).forEach(this.#append, this);
  }

  #append(event: SessionEvent): void {
    this.#log.appendEvent(event);
    this.#length++;
  }
}
