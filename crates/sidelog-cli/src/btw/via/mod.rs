mod agent;
mod claude_code;
mod codex;
mod pi;
mod process;
mod words;
pub use agent::*;
pub use process::abandon;
