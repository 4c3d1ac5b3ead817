//! Benchmarks of provider.

pub fn run() {}
