//! The wire format: recording an SDK's traffic, and all that follows from it.

mod files;
mod following;
mod recording;
mod support;
