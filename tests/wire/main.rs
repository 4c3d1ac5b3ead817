//! The wire format: recording an SDK's traffic, and all that follows from it.

mod asking;
mod credentials;
mod files;
mod following;
mod recording;
mod support;
mod turns;
