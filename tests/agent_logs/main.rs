//! Coding agents' logs, made up here: the requests rebuilt from them, and the sessions forked from them.
//!
//! `tests/agents` checks the same against the real agents.

mod claude_code;
mod codex;
mod excerpts;
mod forks;
mod hand_over;
mod pi;
mod servers;
mod support;
