// The package's errors: `SidelogError` for a status of the C ABI, and `AskError` for a question without a whole answer.

/** The library's statuses from 1 up. */
const CODES = [
  "INVALID_ARGUMENT",
  "BAD_INPUT",
  "TOO_LARGE",
  "BAD_HANDLE",
  "IO",
  "UNSUPPORTED",
  "INTERNAL",
  "BUSY",
] as const;

/** Why a call failed. `UNKNOWN` stands for a status that a later library has added. */
export type ErrorCode = (typeof CODES)[number] | "UNKNOWN";

/** The JSON that the library returns for a failed call. */
export interface ErrorDetails {
  message: string;
  reason?: string;
  line?: number;
  path?: string;
}

/** A call that the library refused. */
export class SidelogError extends Error {
  override readonly name = "SidelogError";
  readonly code: ErrorCode;
  /** A stable word for the cause, such as "not-found", if it has one. `sidelog.h` lists them. */
  declare readonly reason?: string;
  /** The line of the log or file at fault, from 1. */
  declare readonly line?: number;
  /** The file at fault. */
  declare readonly path?: string;

  constructor(code: ErrorCode, { message, ...details }: ErrorDetails) {
    super(message);
    Object.assign(this, details);
    this.code = code;
  }
}

/** A side question got no whole answer. `reason` says why. */
export class AskError extends SidelogError {
  /** The server's status, if it answered with an error. */
  declare readonly status?: number;
  /** How a thread's last reply ended, as in `WireReply`. For "cut-off", "max-tokens" is the limit of tokens. */
  declare readonly outcome?: string;

  constructor(reason: string, message: string, details?: { status?: number; outcome?: string; cause?: unknown }) {
    super("IO", { message, reason, ...details });
  }
}

export function serverError(status: number | undefined, words?: string | null): AskError {
  const message = `the server answered with an error${status ? ` (status ${status})` : ""}: ${words || "no message"}`;
  return new AskError("server-error", message, { status });
}

export function codeOf(status: number): ErrorCode {
  return CODES[status - 1] ?? "UNKNOWN";
}
