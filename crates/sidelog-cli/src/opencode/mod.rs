//! OpenCode's database. The plugin has no SQLite, so the command runs the queries, and hands it the rows as lines.
//!
//! The same file holds the user's logins. It is opened to read only, where it is, and `database` can read only the
//! three tables that hold conversations. Sessions are added by `opencode import` alone.

mod database;
mod listing;
mod session;

pub use listing::{rows_around, rows_to_list};
pub use session::{Address, FORMAT, Watch, rows};
