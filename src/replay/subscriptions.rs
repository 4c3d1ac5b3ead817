//! Subscriptions that each have a number, such as their bus or their position, and can be found by either.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Default)]
pub struct SubscriptionIndex {
    numbers: BTreeMap<u64, u64>,
    /// The same pairs, number first.
    in_order: BTreeSet<(u64, u64)>,
}

impl SubscriptionIndex {
    pub fn numbers(&self) -> &BTreeMap<u64, u64> {
        &self.numbers
    }

    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    pub fn get(&self, subscription: u64) -> Option<u64> {
        self.numbers.get(&subscription).copied()
    }

    /// The lowest number, and the oldest subscription under it.
    pub fn first(&self) -> Option<(u64, u64)> {
        self.in_order.first().copied()
    }

    pub fn set(&mut self, subscription: u64, number: u64) {
        if let Some(before) = self.numbers.insert(subscription, number) {
            self.in_order.remove(&(before, subscription));
        }
        self.in_order.insert((number, subscription));
    }

    pub fn remove(&mut self, subscription: u64) -> Option<u64> {
        let number = self.numbers.remove(&subscription)?;
        self.in_order.remove(&(number, subscription));
        Some(number)
    }

    pub fn remove_all_under(&mut self, number: u64) {
        for (_, subscription) in self.in_order.extract_if((number, 0)..=(number, u64::MAX), |_| true) {
            self.numbers.remove(&subscription);
        }
    }

    /// Moves `subscription`, if it is here, with its number.
    pub fn hand_over(&mut self, subscription: u64, to: &mut Self) {
        if let Some(number) = self.remove(subscription) {
            to.set(subscription, number);
        }
    }
}

impl From<BTreeMap<u64, u64>> for SubscriptionIndex {
    fn from(numbers: BTreeMap<u64, u64>) -> Self {
        let mut index = Self::default();
        numbers.into_iter().for_each(|(subscription, number)| index.set(subscription, number));
        index
    }
}
