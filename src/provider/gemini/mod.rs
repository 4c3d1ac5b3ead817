//! Gemini's `generateContent`.
//!
//! The model is in the URL, and a call need not have an id. Any member may be written in camel case or in snake case.
//! A signature belongs to its part, so signed parts are never joined.

mod conversation;
mod dialect;
mod part;
mod rules;
mod stream;

pub use conversation::GenerateContent;
