//! Other hosts' logs, read into the log handle.

mod acp;
mod any_format;
mod claude_code;
mod claude_code_context;
mod codex;
mod codex_background;
mod codex_scripts;
mod copilot;
mod gemini_cli;
mod opencode;
mod pi;
mod qwen_code;
mod support;
