//! Side threads: the plugin makes each request and reads each reply, and the host carries the bytes.
//!
//! Like those in `results`, the types here ignore keys that they do not know, and may gain fields.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::instance::slot;
use crate::{Input, Log, Plugin, Problem, Reason, Reply, Result};

/// A side thread. It is also the [`Log`] of its own turns.
///
/// ```no_run
/// use serde_json::json;
/// use sidelog_loader::{Next, Post};
///
/// # fn send(_: &Post) -> (u16, Vec<Vec<u8>>) { unimplemented!() }
/// # // SAFETY: the library is our own.
/// # let plugin = unsafe { sidelog_loader::Plugin::load(sidelog_testkit::library_path()) }?;
/// let log = plugin.open_log(json!({"path": "session.jsonl"}))?;
/// let thread = log.open_thread(json!({"dir": "threads"}))?;
/// let mut post = thread.ask(json!({"question": "What is left?", "base": {"stream": true}}))?;
/// let done = loop {
///     let (status, pieces) = send(&post);
///     for piece in pieces {
///         print!("{}", thread.read(post.exchange, Some(status), &piece, false)?.text);
///     }
///     print!("{}", thread.read(post.exchange, Some(status), &[], true)?.text);
///     match thread.next(json!({"exchange": post.exchange}))? {
///         Next::Post(next) => post = *next,
///         Next::Done(done) => break done,
///     }
/// };
/// assert_eq!(done.reason, None);
/// # Ok::<(), sidelog_loader::Error>(())
/// ```
#[derive(Debug)]
pub struct Thread(Log);

impl Plugin {
    /// `{id, dir | env, parent?}` → a [`Thread`] that was kept. `parent` is a [`Log::id`].
    ///
    /// See `sidelog_v1_thread_open`.
    pub fn open_thread(&self, options: impl Input) -> Result<Thread> {
        let bytes = options.to_bytes();
        let id = self.call(|build| build.open(slot!(thread_open), &bytes))?;
        Ok(Thread::adopt(self, id))
    }

    /// `{dir | env, parent?, parentId?, cwd?, id?}` → the threads that are kept.
    ///
    /// See `sidelog_v1_thread_list`.
    pub fn list_threads(&self, input: impl Input) -> Result<ThreadList> {
        let bytes = input.to_bytes();
        self.call(|build| build.pure(slot!(thread_list), &bytes))?.parse()
    }

    /// `{dir | env, id}` → the thread that was deleted.
    ///
    /// See `sidelog_v1_thread_delete`.
    pub fn delete_thread(&self, input: impl Input) -> Result<DeletedThread> {
        let bytes = input.to_bytes();
        self.call(|build| build.pure(slot!(thread_delete), &bytes))?.parse()
    }
}

impl Log {
    /// `{dir?, save?, env?, at?, live?}` → a [`Thread`] that forks from this log now. With `id`, one that was kept.
    ///
    /// See `sidelog_v1_thread_open`.
    pub fn open_thread(&self, options: impl Input) -> Result<Thread> {
        let bytes = options.to_bytes();
        let with_parent = || {
            let mut members: BTreeMap<String, Box<RawValue>> =
                if bytes.is_empty() { BTreeMap::new() } else { serde_json::from_slice(&bytes)? };
            members.insert("parent".into(), to_raw_value(&self.id())?);
            serde_json::to_vec(&members)
        };
        let not_an_object = |error| Reason::BadInput.because(format_args!("the options are no JSON object: {error}"));
        self.0.plugin.open_thread(with_parent().map_err(not_an_object)?)
    }
}

impl Thread {
    /// Takes charge of the handle that had this [`id`](Log::id) in the state that `plugin` imported.
    pub fn adopt(plugin: &Plugin, id: u64) -> Self {
        Self(Log::adopt(plugin, id))
    }

    /// Its own id, its title and its parent: the `thread` of [`Log::info`].
    pub fn describe(&self) -> Result<ThreadInfo> {
        #[derive(Deserialize)]
        struct Info {
            thread: ThreadInfo,
        }
        Ok(self.info()?.parse::<Info>()?.thread)
    }

    /// `{question, tools?, maxSteps?, catchUp?, dryRun?, route?, env?, provider?, boundaryPrompt?, profile?, base?,
    /// maxTokens?, useTools?, budget?}` → the request to post.
    ///
    /// See `sidelog_v1_thread_ask`.
    pub fn ask(&self, input: impl Input) -> Result<Post> {
        Post::of(self.0.0.call(slot!(thread_ask), &input.to_bytes())?)
    }

    /// Takes the reply's next `bytes`, cut anywhere. Send `end` once, also if the connection failed before a `status`.
    ///
    /// See `sidelog_v1_thread_read`.
    pub fn read(&self, exchange: u64, status: Option<u16>, bytes: &[u8], end: bool) -> Result<Piece> {
        let head = json!({"exchange": exchange, "status": status, "end": end});
        self.0.0.call(slot!(thread_read), &[format!("{head}\n").as_bytes(), bytes].concat())?.parse()
    }

    /// Like [`read`](Self::read) with `end`. Should the server's error quote a key among the request's `headers`, that is
    /// masked before it is stored.
    pub fn end(&self, exchange: u64, status: Option<u16>, headers: &BTreeMap<String, String>) -> Result<Piece> {
        let head = json!({"exchange": exchange, "status": status, "end": true, "headers": headers});
        self.0.0.call(slot!(thread_read), head.to_string().as_bytes())?.parse()
    }

    /// `{exchange, results?, cancel?}` → what follows a reply's end.
    ///
    /// See `sidelog_v1_thread_next`.
    pub fn next(&self, input: impl Input) -> Result<Next> {
        let reply = self.0.0.call(slot!(thread_next), &input.to_bytes())?;
        Ok(if reply.as_bytes().contains(&b'\n') {
            Next::Post(Box::new(Post::of(reply)?))
        } else {
            Next::Done(reply.parse()?)
        })
    }

    /// `{question, route?, catchUp?, env?}` or `{exchange, text?, end?, error?}` → the exchange. It keeps an answer
    /// that came another way.
    ///
    /// See `sidelog_v1_thread_record`.
    pub fn record(&self, input: impl Input) -> Result<u64> {
        #[derive(Deserialize)]
        struct Recorded {
            exchange: u64,
        }
        Ok(self.0.0.call(slot!(thread_record), &input.to_bytes())?.parse::<Recorded>()?.exchange)
    }
}

impl Deref for Thread {
    type Target = Log;

    fn deref(&self) -> &Log {
        &self.0
    }
}

/// A request to post: its [`body`](Self::body), to an SDK's base URL followed by `path`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Post {
    /// Its number, for [`Thread::read`] and [`Thread::next`].
    pub exchange: u64,
    /// The API that it is for.
    pub provider: String,
    /// The model that it is for.
    pub model: Option<String>,
    /// The base URL of that API's maker.
    pub maker_url: String,
    /// What follows the base URL. `None` if that has to name the model, and cannot.
    pub path: Option<String>,
    /// The header that takes the key.
    pub key_header: String,
    /// What comes before the key in that header.
    pub key_prefix: String,
    /// The other headers.
    pub headers: BTreeMap<String, String>,
    /// The profile that was applied.
    pub profile: String,
    /// An estimate of the input, which errs high.
    pub tokens: u64,
    /// A sentence for each thing that the parent's log could not give.
    pub missing: Vec<String>,
    /// Every change that was made to the parent's request.
    pub repairs: Vec<Problem>,
    /// The agent's name for the server that it used, if the parent's log has one.
    pub server: Option<String>,
    /// The parent's conversation has been to `maker_url`. If not, post it only where the user has chosen.
    pub at_maker: bool,
    /// The number of the parent's wire request that the thread forked from.
    pub parent_exchange: Option<u64>,
    /// The whole result, and where the body starts in it. A body can be megabytes long, so it is not copied.
    #[serde(skip)]
    whole: Option<(Reply, usize)>,
}

impl Post {
    fn of(reply: Reply) -> Result<Self> {
        let line = reply.as_bytes().split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        let (post, start) = (crate::json::parse::<Self>(line)?, line.len());
        Ok(Self { whole: Some((reply, start)), ..post })
    }

    /// The bytes to post, untouched.
    pub fn body(&self) -> &[u8] {
        self.whole.as_ref().map_or(&[], |(reply, start)| &reply.as_bytes()[*start..])
    }
}

/// What some bytes of a reply add: the result of [`Thread::read`].
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Piece {
    /// The answer's new text, which may be empty.
    pub text: String,
    /// At the end, the calls of the host's `tools`. Their results go to [`Thread::next`], in this order.
    #[serde(default)]
    pub calls: Vec<Call>,
}

/// A call that the host is to run.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// The model's id for it.
    pub id: String,
    /// The tool.
    pub name: String,
    /// A JSON object.
    pub arguments: Box<RawValue>,
}

/// The result of [`Thread::next`].
#[derive(Debug)]
pub enum Next {
    /// The question goes on with this request: a retry, or the results of calls.
    Post(Box<Post>),
    /// The question is over.
    Done(Done),
}

/// How a question ended.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Done {
    /// `None` for a whole answer in words; else `server-error`, `blocked`, `cut-off`, `interrupted` or `no-text`.
    pub reason: Option<String>,
    /// The same as a sentence. For `server-error`, only the server's own words.
    pub message: Option<String>,
    /// The HTTP status of a failure.
    pub status: Option<u16>,
    /// The server's own word for why it stopped.
    pub stop_reason: Option<String>,
    /// The last reply's outcome, such as `max-tokens`.
    pub outcome: Option<String>,
}

/// What a thread is: the result of [`Thread::describe`].
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct ThreadInfo {
    /// The id by which it is opened again.
    pub id: String,
    /// Made from its first question.
    pub title: Option<String>,
    /// Its file, unless it lives in memory.
    pub path: Option<PathBuf>,
    /// The log that it forked from.
    pub parent: ThreadParent,
    /// What the host last stored with a question, or null.
    #[serde(default)]
    pub route: Value,
}

/// The log that a thread forked from, as far as that is known.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct ThreadParent {
    /// Its format.
    pub format: Option<String>,
    /// Its session's id.
    pub id: Option<String>,
    /// Its file.
    pub path: Option<PathBuf>,
    /// Its working directory.
    pub cwd: Option<String>,
}

/// The result of [`Plugin::list_threads`].
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct ThreadList {
    /// The latest first.
    pub threads: Vec<KeptThread>,
    /// A sentence for each file that could not be read.
    pub warnings: Vec<String>,
}

/// One thread of a [`ThreadList`].
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct KeptThread {
    /// What it is.
    #[serde(flatten)]
    pub info: ThreadInfo,
    /// How many questions it has.
    pub questions: u64,
    /// When it was last written, in milliseconds since 1970.
    pub last_active: u64,
}

/// The result of [`Plugin::delete_thread`].
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct DeletedThread {
    /// Its whole id.
    pub id: String,
    /// The file that it had.
    pub path: PathBuf,
}
