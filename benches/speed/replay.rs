//! Benchmarks of replay.

pub fn run() {}
