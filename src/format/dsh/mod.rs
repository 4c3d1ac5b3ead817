//! Reading the lines of a DeepSeek Harness log, format versions 0 to 4.
//!
//! Damage is judged as the host judges it. Near the end it is a crash, and the log ends before it. Followed by a
//! `turn/end`, it has destroyed finished work, and the log is refused.

mod reader;
mod upgrade;

pub use reader::Dsh;
