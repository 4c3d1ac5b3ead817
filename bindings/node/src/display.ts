// Transcript events folded into the blocks that a person reads, in order.
import { type Output, readJson } from "./backend.js";
import { json, pure } from "./call.js";
import { Handle, type HandleOptions } from "./handle.js";
import type { DerivedPermission, DerivedTool, TranscriptEvent, TranscriptRole } from "./transcript.js";

interface Span {
  /** The block's kind and `startOffset`. It never changes. */
  readonly id: string;
  /** The offset of the event that opened the block. */
  readonly startOffset: number;
  /** The offset of the last event that added to it. */
  readonly endOffset: number;
}

/** One message, joined from its deltas. */
export interface DisplayTextBlock extends Span {
  readonly kind: "text";
  readonly role: TranscriptRole;
  readonly messageId?: string;
  readonly text: string;
  /** Whether the text has stopped growing. */
  readonly complete: boolean;
}

export interface DisplayToolBlock extends Span {
  readonly kind: "tool";
  readonly tool: DerivedTool;
}

export interface DisplayPermissionBlock extends Span {
  readonly kind: "permission";
  readonly permission: DerivedPermission;
}

/** A place where events are missing. */
export interface DisplayGapBlock {
  readonly kind: "gap";
  readonly id: string;
  /** Where the next block starts, once there is one. */
  readonly beforeOffset?: number;
}

export type DisplayBlock = DisplayTextBlock | DisplayToolBlock | DisplayPermissionBlock | DisplayGapBlock;

/** Every block that one call touched. Storing these by `id` keeps a copy equal to `blocks()`. */
export interface DisplayApplyResult {
  /** The block that the event opened or added to. */
  readonly changed?: DisplayBlock;
  /** Whether `changed` is new. */
  readonly appended: boolean;
  /** The newest gap that has just gained its `beforeOffset`. */
  readonly anchored?: DisplayBlock;
  /** The earlier gaps that have too. */
  readonly alsoAnchored?: readonly DisplayGapBlock[];
  /** A text block, other than `changed`, that has just become complete. */
  readonly closed?: DisplayTextBlock;
  /** The text that `changed` has gained at its end. */
  readonly delta?: string;
}

/** The result of a lean projection, which leaves `text` out of `changed` whenever there is a `delta`. */
export type LeanApplyResult =
  | (DisplayApplyResult & { readonly delta?: undefined })
  | { readonly changed: Omit<DisplayTextBlock, "text">; readonly appended: false; readonly delta: string };

/** A fold that takes events as they come. What it returns is frozen. */
export interface DisplayProjection<Result = DisplayApplyResult> {
  /** Takes in an event, unless its offset is at or below one already seen. */
  apply(event: TranscriptEvent): Result;
  /** Takes in all the events, or none if one is malformed. */
  applyAll(events: Iterable<TranscriptEvent>): void;
  /** Marks that events were lost between the last one and the next. */
  noteGap(): DisplayApplyResult;
  /** Every block, as it is now. */
  blocks(): readonly DisplayBlock[];
}

export interface DisplayOptions<Lean extends boolean = false> extends HandleOptions {
  /** Makes the cost of a delta independent of its block's length; see `LeanApplyResult`. */
  lean?: Lean;
}

/** A projection that is also a handle. */
export interface Display<Result = DisplayApplyResult> extends DisplayProjection<Result>, Handle {
  /** Like `applyAll`, with each event's result. */
  applyEach(events: Iterable<TranscriptEvent>): readonly Result[];
}

function frozen<T>(output: Output): T {
  const root = readJson(output);
  const pending = [root];
  for (const value of pending) {
    for (const member of Object.values(Object.freeze(value) as object)) {
      if (typeof member === "object" && member !== null) pending.push(member);
    }
  }
  return root as T;
}

class DisplayHandle<Result> extends Handle implements Display<Result> {
  apply(event: TranscriptEvent): Result {
    return this.call("display_apply", json(event), frozen<Result>);
  }

  applyAll(events: Iterable<TranscriptEvent>): void {
    this.call("display_apply_all", json({ events: [...events], results: false }));
  }

  applyEach(events: Iterable<TranscriptEvent>): readonly Result[] {
    return this.call("display_apply_all", json({ events: [...events] }), frozen<Result[]>);
  }

  noteGap(): DisplayApplyResult {
    return this.call("display_note_gap", undefined, frozen<DisplayApplyResult>);
  }

  blocks(): readonly DisplayBlock[] {
    return this.call("display_blocks", undefined, frozen<DisplayBlock[]>);
  }
}

/** An empty projection. */
export function createDisplayProjection(options: DisplayOptions<true> & { lean: true }): Display<LeanApplyResult>;
export function createDisplayProjection(options?: DisplayOptions): Display;
export function createDisplayProjection(options: DisplayOptions<boolean> = {}): Display<unknown> {
  return new DisplayHandle("display_open", options);
}

/** The blocks that these events add up to. */
export function deriveDisplay(events: Iterable<TranscriptEvent>): readonly DisplayBlock[] {
  return pure("derive_display", { events: [...events] }, frozen<DisplayBlock[]>);
}
