//! How far ahead the large buffers of a log grow.

/// Real records are longer than this.
const SHORT_LINE: usize = 32;

/// What to reserve in a text of `len` bytes so that `more` fit. It grows by a quarter, not by doubling, so that a log
/// takes little more memory than its text.
pub fn growth(len: usize, capacity: usize, more: usize) -> usize {
    if capacity - len < more { more.max(len / 4) } else { 0 }
}

/// How many entries to reserve in a list of `len` lines before `bytes` are read. A list that would more than double is
/// small beside those bytes, and is left to grow as they come.
pub fn lines_ahead(len: usize, bytes: usize) -> usize {
    len.min(bytes / SHORT_LINE + 1)
}
