//! New ids.

use uuid::{Builder, Uuid};

use crate::platform;

pub fn new_uuid() -> Uuid {
    let [high, low] = [platform::random(), platform::random()].map(u128::from);
    Builder::from_random_bytes((high << 64 | low).to_be_bytes()).into_uuid()
}
