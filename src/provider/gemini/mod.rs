//! Gemini's `generateContent`.
//!
//! The model is in the URL, and a call need not have an id. Any member may be written in camel case or in snake case.
//! A signature belongs to its part, so signed parts are never joined.

mod decode;
mod dialect;
mod encode;
mod pairing;
mod part;
mod partial_args;
mod rules;
mod settings;
mod stream;
mod traffic;

pub use dialect::GenerateContent;
