//! This process and its clock. Both are the standard library's; they are behind `platform` because WebAssembly has
//! neither.

pub use std::process::id as process_id;
use std::time::SystemTime;

pub fn now() -> SystemTime {
    SystemTime::now()
}
