//! State that a release exported carries on in this one.
//!
//! The `.zst` files hold scripts of calls, and the state that a release exported after each call. Never change them.
//! `v1` and `v2` have every kind of handle in that version of the state, and `release-1.1.0` has a log of every format.
//! A new one is made by the library that writes it, with the test `record_version` or `record_release`:
//!
//! ```text
//! SIDELOG_LIBRARY=libsidelog.so cargo test --test state record_release -- --ignored
//! ```

mod carry_on;
mod cbor;
mod fields;
mod logs;
mod play;
mod recording;
mod scripts;
