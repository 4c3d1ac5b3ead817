//! Gemini CLI's chats.
//!
//! A message is written again under its id each time that it gains a call or a result, and only what is new in it is
//! read. Other lines change the header, rewind, or bring the file in step with the history that the CLI holds.

mod find;
mod line;
mod reader;

pub use reader::GeminiCli;
