// What the host tells the page. The plugin folds the log into blocks, so the page only stores them by id.
import type { BusEvent, DisplayBlock, DisplayGapBlock, DisplayTextBlock, Session } from "sidelog";

/** A display's block. A user's message also says how many pictures it has. */
export type Block = Exclude<DisplayBlock, DisplayGapBlock> & { images?: number };

/** A block, or a text block whose text the page already has. */
export type Patch = Block | Omit<DisplayTextBlock, "text">;

export interface Status {
  session: string;
  cwd?: string;
  /** "over" is the end of the sample's replay. */
  activity: "running" | "idle" | "over";
  /** When an idle session last did anything, in milliseconds since 1970. */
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

export type Listed = Pick<Session, "id" | "format" | "title" | "running" | "lastActive">;

export interface Question {
  question: string;
  /** The thread to follow up in. */
  thread?: string;
}

/** A line of a side thread. Each question's lines run from "question" to "done". */
export type SideEvent =
  | { t: "question"; thread: string; text: string }
  | { t: "forked"; at: number; messages: number; notes: string[] }
  // Only the end of the request, where the boundary and the question are.
  | { t: "request"; end: string; sent: boolean }
  | { t: "text"; text: string }
  // `note` says why the answer is not whole. A question that is not `answered` is offered again.
  | { t: "done"; answered: boolean; note?: string };
