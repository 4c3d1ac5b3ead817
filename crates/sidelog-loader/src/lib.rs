//! Loads the sidelog plugin into a Rust host, and swaps it for a new build while conversations are streaming.
//!
//! A [`Plugin`] has a method for each pure entry point and opens the handles, which close when they drop. Input and
//! results are the JSON that `sidelog.h` describes. A result is a [`Reply`], which can be passed on as it is, or parsed
//! into a [`Fork`], a [`SideRequest`], a [`View`] or a type of your own. A [`Thread`] asks side questions. Every
//! type is `Send` and `Sync`.
//!
//! ```
//! use serde_json::json;
//! use sidelog_loader::{Fork, Plugin};
//!
//! # let (path, sample) = (sidelog_testkit::library_path(), sidelog_testkit::root().join("examples/sample.jsonl"));
//! // SAFETY: the file is a build of sidelog that this host trusts.
//! let plugin = unsafe { Plugin::load(path) }?;
//! let log = plugin.open_log(json!({"path": sample}))?;
//!
//! // SAFETY: as above. If the new build is refused, the old one carries on.
//! let swap = unsafe { plugin.swap(path) }?;
//! println!("{} to {}, paused for {:?}", swap.from, swap.to, swap.pause);
//!
//! let fork: Fork = log.fork(())?.parse()?;
//! assert!(fork.snapshot.unwrap().contains("npm test"));
//! # Ok::<(), sidelog_loader::Error>(())
//! ```

mod candidate;
mod error;
mod handles;
mod handover;
mod instance;
mod json;
mod lines;
mod options;
mod plugin;
mod probe;
mod results;
mod subscribers;
mod subscription;
mod system;
mod table;
mod thread;
#[cfg(feature = "watch")]
mod watch;

pub use error::{Error, Reason, Result};
pub use handles::{Bus, Display, History, LiveBuffer, Log};
pub use json::{Input, Reply};
pub use lines::Lines;
pub use options::Options;
pub use plugin::{Plugin, Swap};
pub use results::{Capabilities, Cut, Fork, Problem, SavedChild, SideRequest, View, ViewItem};
pub use subscribers::Delivery;
pub use subscription::Subscription;
pub use thread::{
    Call, DeletedThread, Done, KeptThread, Next, Piece, Post, Thread, ThreadInfo, ThreadList, ThreadParent,
};
#[cfg(feature = "watch")]
pub use watch::Watcher;
