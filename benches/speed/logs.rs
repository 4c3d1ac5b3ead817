//! The two large logs that several areas are measured on.

use sidelog_testkit::{Shape, synthetic_log};
use tempfile::{NamedTempFile, TempPath};

pub const CHUNKY: (Shape, usize) = (Shape::Chunky, 200_000);
pub const SETTLED: (Shape, usize) = (Shape::Settled, 40_000);

pub fn text((shape, events): (Shape, usize)) -> String {
    synthetic_log(shape, events).join("\n") + "\n"
}

pub fn file_of(bytes: impl AsRef<[u8]>) -> TempPath {
    let path = NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&path, bytes).unwrap();
    path
}
