// The providers, formats and views that the loaded library supports. It may be a later release than this package.

import { pure } from "./call.js";
import type { Agent, LogFormat, ViewItems } from "./log.js";
import type { Profile, Provider } from "./provider.js";

export interface Capabilities {
  providers: Provider[];
  profiles: Profile[];
  agents: Agent[];
  formats: LogFormat[];
  views: (keyof ViewItems)[];
}

/** The names that the library in use takes. */
export function capabilities(): Capabilities {
  return pure("capabilities", {});
}
