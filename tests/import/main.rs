//! Other hosts' logs, read into the log handle.

mod acp;
mod any_format;
mod claude_code;
mod claude_code_today;
mod codex;
mod codex_late;
mod codex_today;
mod copilot;
mod gemini_cli;
mod opencode;
mod pi;
mod qwen_code;
mod support;
