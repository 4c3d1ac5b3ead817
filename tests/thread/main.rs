//! Side threads that are kept: asking in them, and what their files hold.

mod asking;
mod keeping;
mod support;
