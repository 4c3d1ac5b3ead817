// The library's version and constants. They are read from it at import, so that each value is defined only there.

import { pure } from "./call.js";
import { library } from "./runtime.js";

/** The release of the library in use, such as "1.0.0". */
export const version = library.version;

const constants = pure<{
  SIDE_LABEL_PREFIX: "Side: ";
  SIDE_NEW_THREAD_TITLE: "Side: New thread";
  LABEL_MAX_CHARS: 48;
  SIDE_BOUNDARY_PREFIX: "Side conversation boundary";
  SIDE_INJECTION_PLUGIN: "dsh-better-sidebar";
  SIDE_BOUNDARY_PROMPT: string;
  MAX_BUFFERED: 5000;
}>("constants", {});

/** How every side thread's title begins. */
export const SIDE_LABEL_PREFIX = constants.SIDE_LABEL_PREFIX;
/** The title of a thread that has had no question yet. */
export const SIDE_NEW_THREAD_TITLE = constants.SIDE_NEW_THREAD_TITLE;
/** The length of the longest title in code points, prefix included. */
export const LABEL_MAX_CHARS = constants.LABEL_MAX_CHARS;
/** The words by which a boundary message is recognised. */
export const SIDE_BOUNDARY_PREFIX = constants.SIDE_BOUNDARY_PREFIX;
/** The plugin to name in the `source` of a boundary message. */
export const SIDE_INJECTION_PLUGIN = constants.SIDE_INJECTION_PLUGIN;
/** Tells a thread's model that the parent's history is background and not its task. */
export const SIDE_BOUNDARY_PROMPT = constants.SIDE_BOUNDARY_PROMPT;
/** How many events a bus holds by default. */
export const MAX_BUFFERED = constants.MAX_BUFFERED;
