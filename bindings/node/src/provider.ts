// Request bodies and streams of model providers.
import { pure } from "./call.js";

export type Provider = "openai" | "anthropic" | "openai-responses" | "gemini";

/** A kind of server, with the rules that it adds to the provider's own. */
export type Profile = "standard" | "template" | "mistral" | "deepseek" | "kimi" | "bedrock" | "portable";

/** A rule that a request breaks, or broke until it was repaired. */
export interface Problem {
  rule: string;
  /** The position of the message, item or content at fault, or null for the rest of the request. */
  index: number | null;
  message: string;
}

export interface RepairedRequest<Request> {
  request: Request;
  repairs: Problem[];
}

export interface SideRequest<Request> extends RepairedRequest<Request> {
  /** How many of the parent's leading messages or items are unchanged. */
  kept: number;
  /** An estimate of the input, which errs high. */
  tokens: number;
  /** The profile that was applied. */
  profile: Profile;
  /** How many stream payloads were not understood. */
  skipped: number;
}

export interface ProfileOptions {
  /** By default it follows from the model's name, and is otherwise "standard". */
  profile?: Profile;
}

/** What a side request takes, whether it is made from a request or from a log. */
export interface QuestionOptions extends ProfileOptions {
  question: string;
  boundaryPrompt?: string;
  /** Members of the request body, such as `model`, that override the parent's, or remove them if null. */
  base?: object;
  /** The most tokens of the answer, in the member that the model takes. */
  maxTokens?: number;
  /** With false, the model must answer in words. */
  useTools?: boolean;
  /** The most input tokens to send. */
  budget?: number;
}

export interface SideRequestOptions<Request> extends QuestionOptions {
  provider: Provider;
  /** The parent's request body, ending with the tool results that have arrived since. */
  request: Request;
  /** The payloads that the reply to it has streamed so far, or the whole response. */
  partial?: readonly object[] | object;
  /** The server took `request`, so its messages are kept as they are. */
  accepted?: boolean;
  /** `request` is the thread's own previous request, and `partial` its answer. */
  followUp?: boolean;
}

export interface AccumulatedStream<Message> {
  /**
   * The reply so far, fit for the next request: no cut-off call, no unsigned thinking. Null if nothing is. For
   * "openai-responses" it is an array of items.
   */
  message: Message | null;
  /** Whether the stream reached its end. */
  complete: boolean;
  /** The provider's own count of tokens. */
  usage: Record<string, unknown> | null;
  /** The provider's own word for why the reply ended. */
  stopReason: string | null;
  /** How many payloads were not understood. */
  skipped: number;
}

/** A valid request that asks a side question, whatever the parent is in the middle of. */
export function sideRequest<Request extends object>(options: SideRequestOptions<Request>): SideRequest<Request> {
  return pure("side_request", options);
}

/** The rules that a request body breaks. */
export function checkRequest(provider: Provider, request: object, options?: ProfileOptions): Problem[] {
  return pure<{ problems: Problem[] }>("check_request", { ...options, provider, request }).problems;
}

/** A request body with its problems mended, and nothing else changed. */
export function repairRequest<Request extends object>(
  provider: Provider,
  request: Request,
  options?: ProfileOptions,
): RepairedRequest<Request> {
  return pure("repair_request", { ...options, provider, request });
}

/** The reply that a stream's payloads add up to, or that a whole response holds. */
export function accumulateStream<Message = Record<string, unknown>>(
  provider: Provider,
  chunks: readonly object[] | object,
): AccumulatedStream<Message> {
  return pure("accumulate_stream", { provider, chunks });
}
