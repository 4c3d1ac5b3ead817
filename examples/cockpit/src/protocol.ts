// What the host tells the page. The plugin folds the log into blocks, so the page only stores them by id.
import type { BusEvent, DisplayBlock, DisplayGapBlock, DisplayTextBlock, ListedThread, SessionState } from "sidelog";

/** A display's block. `images` are keys for the route `/image`, and null for a picture that the log does not hold. */
export type Block = Exclude<DisplayBlock, DisplayGapBlock> & { images?: (string | null)[]; compaction?: true };

/** A block, or a text block whose text the page already has. */
export type Patch = Block | Omit<DisplayTextBlock, "text">;

export interface Status {
  session: string;
  cwd?: string;
  /** "over" is the end of the sample's replay. */
  state: SessionState | "over";
  /** What the session waits for, or why its state is not known. */
  detail?: string;
  /** When a session that is not working last did anything, in milliseconds since 1970. */
  lastActive?: number;
  /** The size of the latest request and its reply. */
  tokens?: number;
  plan?: { text: string; state: string }[];
  /** What is missing from the page, or why the log cannot be read at the moment. */
  problems: string[];
}

export type PageEvent =
  // Everything drawn so far is void.
  | { t: "reset" }
  // With `turn`, these are all the blocks from that user message on, so a page can start here.
  | { t: "blocks"; blocks: readonly Patch[]; turn?: number }
  // These are all the blocks from the offset `from` on. The page keeps those of its own that are the same.
  | { t: "replace"; from: number; blocks: readonly Block[]; status?: Status }
  // The bus joins neighbouring events of this type for a page that is catching up.
  | { t: "chunk"; id: string; text: string }
  | { t: "status"; status: Status }
  // From a replica: the turns that the backlog no longer holds. `lost` counts those that history lacks too.
  | { t: "history"; blocks: readonly Block[]; lost: number };

/** One of those as the bus holds it. */
export type Published = PageEvent & BusEvent;

/** A session that the page can open. `isFirst` marks the one that the host was started on. */
export interface Listed {
  id: string;
  agent?: string;
  state: Status["state"];
  title: string | null;
  isFirst?: boolean;
}

export interface Question {
  question: string;
  /** The thread to follow up in. */
  thread?: string;
}

/** The thread that has taken a question, or why none has, with the end of the request if one could be made. */
export type Asked = { thread: string } | { refusal: string; request?: string };

/** All that the side panel shows. */
export interface Side {
  /** The session's id. */
  session: string;
  threads: Pick<ListedThread, "id" | "title">[];
  /** Those of the thread that the page has named. */
  blocks: Block[];
  /** What this host knows of that thread's latest question: `btw`'s notes, and why the answer is not whole. */
  run?: { question: string; startedAt: number; isBusy: boolean; notes: string[]; error?: string };
}
