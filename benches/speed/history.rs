//! Benchmarks of history.

pub fn run() {}
