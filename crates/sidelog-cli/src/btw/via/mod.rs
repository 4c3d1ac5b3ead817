//! `btw --via agent`: an answer through the installed program of the session's own agent, which has its own key.
//!
//! Left to its settings, each agent would run tools and hooks and save a session. Its file here lists the flags that
//! prevent that, and `tests/agents/test_via.py` tests them on the real programs.

mod agent;
mod claude_code;
mod codex;
mod copilot;
mod pi;
mod process;
mod qwen_code;
mod turn;
mod words;

pub use process::abandon;
pub use turn::ViaAgent;
