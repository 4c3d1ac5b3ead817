//! `sidelog search`: the sessions and kept threads in which some words were said.
//!
//! There is no index. A scan of a log's bytes rules it out if it lacks a word (`scan`). The plugin reads any other, and
//! the words are looked for in its display blocks (`matches`), which leaves out keys, pictures, system prompts and what
//! was rewound. Logs are taken newest first on several threads, until there are as many as will be printed.

mod command;
mod matches;
mod read;
mod scan;
mod words;

pub use command::Search;
