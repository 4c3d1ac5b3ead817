// Request bodies and streams of OpenAI Chat Completions and Anthropic Messages.
import { pure } from "./call.js";

export type Provider = "openai" | "anthropic";

/** A rule that a request breaks, or broke until it was repaired. */
export interface Problem {
  rule: string;
  /** The position in `messages` of the message at fault, or null for the rest of the request. */
  index: number | null;
  message: string;
}

export interface RepairedRequest<Request> {
  request: Request;
  repairs: Problem[];
}

export interface SideRequestOptions<Request> {
  provider: Provider;
  /** The parent's request body, with the tool results that have arrived since at the end of its `messages`. */
  request: Request;
  /** The payloads that the reply to it has streamed so far. */
  partial?: readonly object[];
  question: string;
  boundaryPrompt?: string;
  /** `request` is the thread's own previous request, and `partial` its answer. */
  followUp?: boolean;
}

export interface AccumulatedStream<Message> {
  /** The reply so far, fit to be appended to `messages`: no cut-off call, no unsigned thinking. Null if nothing is. */
  message: Message | null;
  /** Whether the stream reached its end. */
  complete: boolean;
}

/** A valid request that asks a side question, whatever the parent is in the middle of. */
export function sideRequest<Request extends object>(options: SideRequestOptions<Request>): RepairedRequest<Request> {
  return pure("side_request", options);
}

/** The rules that a request body breaks. */
export function checkRequest(provider: Provider, request: object): Problem[] {
  return pure<{ problems: Problem[] }>("check_request", { provider, request }).problems;
}

/** A request body with its problems mended, and nothing else changed. */
export function repairRequest<Request extends object>(provider: Provider, request: Request): RepairedRequest<Request> {
  return pure("repair_request", { provider, request });
}

/** The assistant message that a stream's payloads add up to. */
export function accumulateStream<Message = Record<string, unknown>>(
  provider: Provider,
  chunks: readonly object[],
): AccumulatedStream<Message> {
  return pure("accumulate_stream", { provider, chunks });
}
