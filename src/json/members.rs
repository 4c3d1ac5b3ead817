//! The members of an object and the items of an array.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::{Json, read};

impl Json<'_> {
    pub fn has(self, key: &str) -> bool {
        read::has_member(self, key)
    }

    #[inline(never)]
    pub fn get(self, key: &str) -> Self {
        self.pick([key])[0]
    }

    /// The members named `keys`, in one scan. Of repeated keys the last wins.
    #[inline(never)]
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        read::Row::of(self, &keys).fields
    }

    /// An object's keys and values as written, repeats included.
    pub fn members(self) -> Vec<(Self, Self)> {
        let mut members = Vec::new();
        read::each_member(self, |key, value| members.push((key, value)));
        members
    }

    /// An object's keys and values as JavaScript reads them: a repeated key has its first place and its last value.
    pub fn entries(self) -> Vec<(Self, Self)> {
        let mut entries: Vec<(Self, Self)> = Vec::new();
        let mut places = BTreeMap::new();
        read::each_member(self, |key, value| match places.entry(key.text()) {
            Entry::Vacant(place) => {
                place.insert(entries.len());
                entries.push((key, value));
            }
            Entry::Occupied(place) => entries[*place.get()].1 = value,
        });
        entries
    }

    pub fn items(self) -> Vec<Self> {
        if self.is_array() { serde_json::from_str(self.raw()).unwrap_or_default() } else { Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(text: &str) -> Json<'_> {
        Json::parse(text).unwrap()
    }

    #[test]
    fn last_repeated_key_wins_however_it_is_escaped() {
        let object = json(r#"{"a":1,"\ud83d":2,"b":null,"\u0061":3}"#);
        assert_eq!(object.pick(["a", "b", "c"]).map(Json::raw), ["3", "null", ""]);
        assert_eq!(object.entries().iter().map(|(_, value)| value.raw()).collect::<Vec<_>>(), ["3", "2", "null"]);
    }

    #[test]
    fn wrong_shapes_read_as_empty() {
        assert!(!json("[1]").get("0").exists());
        assert!(json(r#"{"a":1}"#).items().is_empty());
        assert_eq!(json("7").text(), None);
    }
}
