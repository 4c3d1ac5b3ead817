//! This process and its clock.

pub use std::process::id as process_id;
use std::time::SystemTime;

pub fn now() -> SystemTime {
    SystemTime::now()
}
