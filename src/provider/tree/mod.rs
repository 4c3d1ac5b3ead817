//! A request as a shallow tree of spans, so that a repair can edit one part of it and keep the bytes of the rest.

mod blocks;
mod node;
mod parse;
mod write;

pub use blocks::{into_blocks, is_blank_text, message, text_block};
pub use node::Node;
pub use parse::{Arguments, open_part, open_request};
