//! OpenCode's database.
