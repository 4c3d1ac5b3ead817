// The package's public API. What is not exported here is private.

export * from "./bus.js";
export * from "./capabilities.js";
export * from "./constants.js";
export { Context, type ContextOptions } from "./context.js";
export * from "./display.js";
export { AskError, type ErrorCode, SidelogError } from "./error.js";
export type { Handle, HandleOptions } from "./handle.js";
export type * from "./history-record.js";
export * from "./history.js";
export * from "./live.js";
export * from "./log.js";
export * from "./place.js";
export * from "./post.js";
export * from "./provider.js";
export * from "./sessions.js";
export * from "./side.js";
export * from "./tap.js";
export * from "./taps.js";
export type { RedisClient } from "./redis.js";
export * from "./thread.js";
export * from "./threads.js";
export type { Sse, SseOptions, SseResponseOptions } from "./sse.js";
export * from "./transcript.js";
export * from "./web-event.js";
