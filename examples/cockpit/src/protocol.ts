// What the host tells the page. The plugin folds the log into blocks, so the page only stores them by id.
import type { BusEvent, DisplayBlock, DisplayTextBlock, Problem } from "sidelog";

/** A block, or a text block whose text the page already has. */
export type Patch = DisplayBlock | Omit<DisplayTextBlock, "text">;

export interface Status {
  session: string;
  cwd?: string;
  running: boolean;
  /** The size of the latest request and its reply. */
  tokens?: number;
  plan?: { text: string; state: string }[];
  /** Why the log cannot be read at the moment. */
  problem?: string;
}

export type PageEvent =
  // Everything drawn so far is void.
  | { t: "reset" }
  // With `turn`, these are all the blocks from that user message on, so a page can start here.
  | { t: "blocks"; blocks: readonly Patch[]; turn?: number }
  // The bus joins neighbouring events of this type for a page that is catching up.
  | { t: "chunk"; id: string; text: string }
  | { t: "status"; status: Status }
  // The turns that the backlog no longer holds, as far as history has them. `lost` counts those that it lacks.
  | { t: "history"; blocks: readonly DisplayBlock[]; lost: number };

/** One of those as the bus holds it. */
export type Published = PageEvent & BusEvent;

export interface Question {
  question: string;
  /** The thread to follow up in. */
  thread?: string;
}

/** A line of the response to a question. */
export type SideEvent =
  | { t: "inherits"; messages: number; last: { role: string; text: string }[]; repairs: Problem[] }
  | { t: "request"; request: object; sent: boolean }
  | { t: "text"; text: string }
  | { t: "done"; thread: string; complete: boolean; calls: string[] }
  | { t: "error"; message: string };
