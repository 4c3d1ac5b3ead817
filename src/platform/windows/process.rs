//! This process and its clock. Nothing is known of other processes.

use std::collections::HashSet;
pub use std::process::id as process_id;
use std::time::SystemTime;

pub fn now() -> SystemTime {
    SystemTime::now()
}

pub fn process_lives(_pid: u64, _started: Option<&str>) -> Option<bool> {
    None
}

pub fn locked_file_ids() -> Option<HashSet<u64>> {
    None
}
