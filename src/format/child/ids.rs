//! New ids.

use std::hash::{BuildHasher, RandomState};

use uuid::{Builder, Uuid};

/// Each `RandomState` has new keys, which start from the system's randomness.
pub fn new_uuid() -> Uuid {
    let [high, low] = [0, 1].map(|half: u8| u128::from(RandomState::new().hash_one(half)));
    Builder::from_random_bytes((high << 64 | low).to_be_bytes()).into_uuid()
}
