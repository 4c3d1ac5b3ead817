//! Benchmarks of display.

pub fn run() {}
