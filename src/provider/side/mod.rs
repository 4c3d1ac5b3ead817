//! A side request: the parent's request as it stands, then what has happened since, the boundary and the question.
//!
//! - **An answered request is kept byte for byte.** Once `partial` shows that the server began to answer, only what
//!   came later is repaired. An unknown role, block or member is carried, and never causes a repair.
//! - The reply so far is added, unless `request` already ends with it or the stream ended in an error. Reasoning and
//!   cut-off calls that a request cannot hold are described in the boundary.
//! - A call without a result gets one that says it is still running. Calling it failed would invite the model to run it
//!   again.
//! - **It never acts on the parent.** Members that can be used only once go. Anthropic's `thread` that continues, and
//!   `conversation` in Responses, are `UNSUPPORTED`, with the reason `server-held-history`. `previous_response_id`
//!   stays, since a stored response can be continued many times.
//! - A `tool_choice` that forces a call goes, and so does a response format that `base` does not set. Other members
//!   stay, `stream` included.
//!
//! # What keeps a prompt cache
//!
//! A server reuses its work up to the first token that differs. By default a side request only adds to the parent's, so
//! all of that can come from the cache. It is so when `kept` is the length of the parent's conversation and no repair
//! has a null `index`.
//!
//! | Change | What has to be computed again |
//! | --- | --- |
//! | The reply, placeholders, boundary and question; `stream`, sampling or the answer's limit in `base`; `SingleUseRemoved` and `StreamOptionsRemoved` | Nothing of the parent's |
//! | `useTools: false`, or a forcing `tool_choice` removed | With llama.cpp, nothing. With Anthropic, the messages, but not the tools and the system prompt |
//! | `thinking` or the effort changed or removed | With Anthropic, the messages |
//! | A response format removed | Possibly everything, since servers put the schema in the prompt |
//! | A repair of a message, or a cut for `budget` | Everything from message `kept` on |
//! | Another model, system prompt or `tools`, also through `LegalToolName`, `UniqueToolName`, `ObjectSchema`, `ToolLimit` or `CalledToolDeclared` | Everything |
//! | A request from a log that does not record the agent's own | Everything, since its bytes are not the agent's |
//!
//! - Anthropic caches only up to a `cache_control` mark. The parent's marks stay, and sidelog adds none.
//! - A self-hosted server may keep a cache for each slot apart. While the parent is still streaming, a side request
//!   goes to another slot and starts cold. Once it has stopped, llama.cpp takes over 95% of the parent's tokens from
//!   its cache.
//! - The templates of Mistral Nemo and Mistral Small 3.2 move the tools to the last user message. With them, any new
//!   question loses the cache from the previous one on.

mod ask;
pub mod budget;
mod from_log;
mod from_request;

pub use ask::SideOptions;
pub use from_log::log_side_request;
pub use from_request::side_request;
