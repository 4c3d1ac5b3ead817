//! Agent Client Protocol traffic, version 1: the JSON-RPC messages of one connection, in the order they were sent.
//!
//! Nothing in a line says which way it went, and each side numbers its own requests, so a response is matched by its
//! shape as well as its id.
//!
//! # How the lines are read
//!
//! The log is that of one session: the first that has any content, or the last that was loaded. The protocol has no
//! clock, so every time is 0. A tool's name is cut at 200 characters, and a `cwd` over 4096 bytes is left out.
//!
//! | Message | Becomes |
//! | --- | --- |
//! | `session/prompt` | A turn and its prompt. A resource becomes text: its URI, then any content |
//! | Its response | The end of the turn: `completed`; `aborted` for `cancelled`; `max-tokens`; `blocked` for `refusal` and `max_turn_requests`; `error` |
//! | `agent_message_chunk`, `agent_thought_chunk` | Chunks, then a piece of the step's reply. Output after the last result, or under a new `messageId`, starts a step |
//! | `tool_call`, `tool_call_update` | A call named by `name`, or else `kind`, with its `title`, and `rawInput` as its arguments. At `completed` or `failed`, a result of its `content`, or else `rawOutput`, with any diff |
//! | `session/request_permission` and its answer | `approval/asked` and `approval/decided` |
//! | `plan` | `todo/write` |
//! | `session/load` | An empty log, which the replayed history fills |
//! | `user_message_chunk` | A prompt, logged when the next message shows that it is whole. An echo of `session/prompt` is dropped |
//! | `agentInfo`, and the config option of category `model` | The provider and the model |
//!
//! **Dropped:** file and terminal requests, terminal output, tool locations, modes, commands, notices, `usage_update`,
//! and the agent's own compactions and sub-agents. The traffic has no system prompt or tool definitions.
//!
//! **Warns of** other sessions on the connection, and an agent that speaks a protocol version other than 1.
//!
//! # Sources
//!
//! The rows follow the protocol's types in its SDK. It is tested on traffic between a scripted agent and client that
//! run on `@agentclientprotocol/sdk` 2.12.1, not on that of a real agent. `tests/import/acp/record.mjs` records it.

mod line;
mod reader;
mod session;

pub use reader::{Acp, AcpReader, Approval, Connection, Pending};
pub use session::{Session, Tool};
