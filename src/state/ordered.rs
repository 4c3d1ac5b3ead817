//! Building the ordered maps and sets that state is made of.

/// Like `collect`, which would add a sort to the library for each type of key and value, at 15 KB apiece.
pub fn ordered<C: Default + Extend<T>, T>(items: impl IntoIterator<Item = T>) -> C {
    let mut collection = C::default();
    collection.extend(items);
    collection
}
