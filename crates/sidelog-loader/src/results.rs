//! Types to [`parse`](crate::Reply::parse) a result into.
//!
//! Each ignores keys that it does not know, and may gain fields. A field that a later release adds needs a default,
//! because an earlier build may be the one that is loaded. What the plugin only carries stays raw JSON: its keys keep
//! their order, and it may hold half a surrogate pair.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::Input;

/// The names that a build takes.
///
/// ```
/// # // SAFETY: the library is our own.
/// # let plugin = unsafe { sidelog_loader::Plugin::load(sidelog_testkit::library_path()) }?;
/// assert!(plugin.capabilities()?.formats.iter().any(|format| format == "claude-code"));
/// # Ok::<(), sidelog_loader::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Capabilities {
    /// For `provider`, in a request.
    pub providers: Vec<String>,
    /// For `profile`, in a request.
    pub profiles: Vec<String>,
    /// For `format`, in opening a log.
    pub formats: Vec<String>,
    /// For `as`, in viewing a log.
    pub views: Vec<String>,
    /// For `as`, in saving a fork as a session.
    pub agents: Vec<String>,
}

/// What a side thread inherits: the result of [`Log::fork`](crate::Log::fork).
///
/// ```
/// use serde_json::json;
/// use sidelog_loader::Fork;
///
/// # // SAFETY: the library is our own.
/// # let plugin = unsafe { sidelog_loader::Plugin::load(sidelog_testkit::library_path()) }?;
/// # let path = sidelog_testkit::root().join("examples/sample.jsonl");
/// let log = plugin.open_log(json!({"path": path}))?;
/// let fork: Fork = log.fork(())?.parse()?;
///
/// let mut seed: Vec<_> = log.events(json!({"to": fork.keep}))?.parse()?;
/// seed.extend(fork.append);
/// assert!(fork.snapshot.is_some_and(|snapshot| snapshot.contains("npm test")));
/// # Ok::<(), sidelog_loader::Error>(())
/// ```
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Fork {
    /// How many of the log's first events the seed starts with.
    pub keep: u64,
    /// The events that follow those, and end the seed cleanly.
    pub append: Vec<Box<RawValue>>,
    /// What the seed lacks of the open turn, in words. Half a surrogate pair becomes U+FFFD.
    #[serde(deserialize_with = "optional_text")]
    pub snapshot: Option<String>,
}

/// A fork that a coding agent can resume: the result of [`Log::save_child`](crate::Log::save_child).
///
/// ```no_run
/// use std::process::Command;
///
/// use serde_json::json;
/// use sidelog_loader::SavedChild;
///
/// # // SAFETY: the library is our own.
/// # let plugin = unsafe { sidelog_loader::Plugin::load(sidelog_testkit::library_path()) }?;
/// # let path = sidelog_testkit::root().join("examples/sample.jsonl");
/// let log = plugin.open_log(json!({"path": path}))?;
/// let env = json!({"HOME": std::env::home_dir()});
/// let child: SavedChild = log.save_child(json!({"as": "codex", "env": env}))?.parse()?;
/// Command::new(&child.command[0]).args(&child.command[1..]).current_dir(&child.cwd).status()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct SavedChild {
    /// The new session's id.
    pub id: String,
    /// Its file.
    pub path: String,
    /// Its working directory.
    pub cwd: String,
    /// The program and the arguments that resume it there.
    pub command: Vec<String>,
    /// For OpenCode, whose sessions are in a database: run this in `cwd` first, and then delete the file.
    pub import: Option<Vec<String>>,
    /// What a hand-over lost to fit its budget.
    pub cut: Option<Cut>,
}

/// What was done to a history to make it fit a model.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Cut {
    /// The tokens that it was allowed.
    pub budget: u64,
    /// An estimate for all of it, which errs high.
    pub tokens: u64,
    /// How many results were shortened.
    pub shortened: u64,
    /// How many messages were left out.
    pub left_out: u64,
}

/// The result of [`Log::side_request`](crate::Log::side_request) and of
/// [`Plugin::side_request`](crate::Plugin::side_request).
///
/// ```
/// use serde_json::json;
/// use sidelog_loader::SideRequest;
///
/// # // SAFETY: the library is our own.
/// # let plugin = unsafe { sidelog_loader::Plugin::load(sidelog_testkit::library_path()) }?;
/// # let path = sidelog_testkit::root().join("examples/sample.jsonl");
/// let log = plugin.open_log(json!({"path": path}))?;
/// let asked: SideRequest = log.side_request(json!({"provider": "openai", "question": "What is left?"}))?.parse()?;
///
/// for repair in &asked.repairs {
///     eprintln!("{}: {}", repair.rule, repair.message);
/// }
/// let body: &str = asked.request.get();
/// assert!(body.contains("What is left?"));
/// # Ok::<(), sidelog_loader::Error>(())
/// ```
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct SideRequest {
    /// The body to post.
    pub request: Box<RawValue>,
    /// Every change that was made to the parent's request.
    pub repairs: Vec<Problem>,
    /// How many of the parent's leading messages or items are unchanged.
    pub kept: u64,
    /// An estimate of the input, which errs high.
    pub tokens: u64,
    /// The profile that was applied.
    pub profile: String,
    /// How many stream payloads were not understood.
    pub skipped: u64,
    /// From a log: the API that it is for.
    #[serde(default)]
    pub provider: Option<String>,
    /// From a log: the model that it is for, which Gemini takes in the URL.
    #[serde(default)]
    pub model: Option<String>,
    /// From a log: the HTTP headers to send with it.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// From a log: a sentence for each thing that the log could not give.
    #[serde(default)]
    pub missing: Vec<String>,
    /// From a log: the agent's name for the server that it used, if the log has one.
    #[serde(default)]
    pub server: Option<String>,
    /// From a log: the conversation has been to the server of `provider`'s own maker. If not, post it only where the
    /// user has chosen.
    #[serde(default, rename = "atMaker")]
    pub at_maker: bool,
}

/// A rule that a request breaks, or broke until it was repaired.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// The rule's name, such as `O1`.
    pub rule: String,
    /// The position of the message at fault, or `None` for the rest of the request.
    pub index: Option<u64>,
    /// What is wrong, for people.
    pub message: String,
}

/// The result of [`Log::view`](crate::Log::view), whichever view was asked for.
///
/// ```
/// use serde_json::json;
/// use sidelog_loader::View;
///
/// # // SAFETY: the library is our own.
/// # let plugin = unsafe { sidelog_loader::Plugin::load(sidelog_testkit::library_path()) }?;
/// # let path = sidelog_testkit::root().join("examples/sample.jsonl");
/// let log = plugin.open_log(json!({"path": path}))?;
/// let display = plugin.open_display(())?;
/// let view: View = log.view(json!({"as": "transcript"}))?.parse()?;
/// for item in &view.items {
///     display.apply(item)?;
/// }
///
/// let since: View = log.view(json!({"as": "transcript", "from": view.next}))?.parse()?;
/// assert!(!view.items.is_empty() && since.items.is_empty());
/// # Ok::<(), sidelog_loader::Error>(())
/// ```
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct View {
    /// The items, in order.
    pub items: Vec<ViewItem>,
    /// The `from` of the next call, to get only what is new.
    pub next: u64,
}

/// One item of a [`View`]. It is valid [`Input`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ViewItem {
    /// Its place in the view.
    pub offset: u64,
    /// The whole item, in the view's own vocabulary.
    pub json: Box<RawValue>,
}

impl<'de> Deserialize<'de> for ViewItem {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Place {
            offset: u64,
        }
        let json = Box::<RawValue>::deserialize(parser)?;
        let Place { offset } = serde_json::from_str(json.get()).map_err(D::Error::custom)?;
        Ok(Self { offset, json })
    }
}

impl Input for ViewItem {
    fn to_bytes(&self) -> Cow<'_, [u8]> {
        self.json.to_bytes()
    }
}

/// Read as bytes, a string may hold half a surrogate pair: three bytes that start with 0xED, then 0xA0 or more.
fn optional_text<'de, D: Deserializer<'de>>(parser: D) -> Result<Option<String>, D::Error> {
    let Some(mut bytes) = serde_bytes::deserialize::<Option<Vec<u8>>, _>(parser)? else { return Ok(None) };
    for at in 0..bytes.len() {
        if let [0xED, 0xA0..=0xBF, _, ..] = bytes[at..] {
            bytes[at..at + 3].copy_from_slice("\u{FFFD}".as_bytes());
        }
    }
    String::from_utf8(bytes).map(Some).map_err(D::Error::custom)
}
