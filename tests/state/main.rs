//! State that a release exported carries on in this one.
//!
//! `v1.zst` and `v2.zst` hold scripts of calls, and the state that a release exported after each call. Never change
//! them. A new version's file is made by the library that writes it:
//!
//! ```text
//! SIDELOG_LIBRARY=libsidelog.so cargo test --test state record -- --ignored
//! ```

mod carry_on;
mod cbor;
mod fields;
mod logs;
mod play;
mod recording;
mod scripts;
