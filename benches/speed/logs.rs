//! The two large logs that several areas are measured on.

use sidelog_testkit::{Shape, synthetic_log};

pub const CHUNKY: (Shape, usize) = (Shape::Chunky, 200_000);
pub const SETTLED: (Shape, usize) = (Shape::Settled, 40_000);

pub fn text((shape, events): (Shape, usize)) -> String {
    synthetic_log(shape, events).join("\n") + "\n"
}
