//! Other hosts' logs, read into the log handle.

mod acp;
mod any_format;
mod claude_code;
mod codex;
mod support;
