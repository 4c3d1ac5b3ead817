//! Entry points for side threads that are kept.

use std::borrow::Cow;

use super::boundary::{Reply, reply};
use crate::context::{Context, ViewedLog};
use crate::error::{ErrorKind, Result};
use crate::format::thread::{NAME, Saved};
use crate::json::{Input, Output, object};
use crate::log::LogFile;
use crate::thread::{Folder, Parent, Thread, first_lines};

/// # Kept threads
///
/// Opens a side thread, which is a log of the format "thread" and has only its own events. docs/threads.md has the details.
///
/// Without `id`, it is a new one that forks from the log handle `parent` at this moment. `at`, `live` and `env` are as for
/// `sidelog_v1_log_side_request`. From its first question on it is saved in `dir`, or with `save` in the user's state
/// folder, which `env` tells. Otherwise it has no file.
///
/// With `id`, or the start of one, it is a thread that is kept there. Its parent's file is read when that is needed, unless
/// the handle `parent` is open. With `lines`, from `sidelog_v1_log_lines`, it is one that the host has kept itself.
///
/// Input:  {parent, dir?, save?, env?, at?, live?} or {id, dir?, env?, parent?} or {lines, parent?}
/// Errors: IO for an `id` that no thread has; UNSUPPORTED for a newer format version
pub fn thread_open(cx: &Context, input: Input<'_>) -> Result<ViewedLog> {
    let args = input.args()?;
    let parent = args.optional("parent")?;
    parent.map(|parent| cx.with(parent, |_: &mut ViewedLog| Ok(()))).transpose()?;
    let mut thread = match (args.optional::<Cow<str>>("id")?, parent) {
        _ if let Some(lines) = args.optional::<Cow<str>>("lines")? => {
            let mut thread = ViewedLog::open(None, u64::MAX, Some(NAME), input.max_bytes)?;
            thread.append(lines.as_bytes(), input.max_bytes)?;
            thread
        }
        (Some(id), _) => {
            let file = LogFile::new(&Folder::argument(&args)?.find(&id)?)?;
            ViewedLog::open(Some(file), u64::MAX, Some(NAME), input.max_bytes)?
        }
        (None, Some(parent)) => {
            let is_saved = args.optional("save")?.unwrap_or(!args.get("dir").is_nullish());
            let folder = is_saved.then(|| Folder::argument(&args)).transpose()?;
            let (id, lines) =
                cx.with(parent, |log: &mut ViewedLog| first_lines(log.as_parent(), &args, input.max_bytes))?;
            let mut thread = ViewedLog::open(None, u64::MAX, Some(NAME), input.max_bytes)?;
            thread.append(&lines, input.max_bytes)?;
            thread.held.path = folder.map(|folder| folder.file_of(&id));
            thread
        }
        (None, None) => {
            return Err(
                ErrorKind::InvalidArgument.because("give `parent` for a new thread, or `id` for one that is kept")
            );
        }
    };
    thread.held.parent = parent;
    Ok(thread)
}

/// Runs `work` on the log `handle`, with its parent if it is a thread and that is still open.
pub(super) fn with_parent<R>(
    cx: &Context,
    handle: u64,
    mut work: impl FnMut(&mut ViewedLog, Option<Parent<'_>>) -> Result<R>,
) -> Result<R> {
    cx.with(handle, |log: &mut ViewedLog| {
        // A parent is older than its thread, so two locks are always taken in the same order.
        let parent = log.held.parent.filter(|&parent| parent < handle);
        let result =
            parent.and_then(|id| cx.with(id, |parent: &mut ViewedLog| Ok(work(log, Some(parent.as_parent())))).ok());
        result.unwrap_or_else(|| work(log, None))
    })
}

/// Asks the first question or a follow-up, and gives the request to post. A follow-up starts with the thread's last
/// request, however far the parent has gone on. With `catchUp` the thread forks anew, and takes its turns along. A
/// question that is still open ends as interrupted, even if the new one then cannot be asked.
///
/// `tools` names the functions that the host will run, for at most `maxSteps` replies (8). `route` is the host's to
/// fill, and is stored. `dryRun` changes nothing. The rest are as for `sidelog_v1_log_side_request`.
///
/// Post the body untouched to a base URL and `path`, with `headers`, and with `keyPrefix` and the key in `keyHeader`.
/// `makerUrl` is the base URL of the provider's maker: unless `atMaker`, post there only if the user has chosen it. `path`
/// is null if it has to name a model and cannot. `parentExchange` is the `exchange` of a wire log's side request.
///
/// Input:  {question, tools?, maxSteps?, catchUp?, dryRun?, route?, provider?, boundaryPrompt?, profile?, base?, maxTokens?,
///          useTools?, budget?, env?}
/// Result: the line {exchange, provider, model, makerUrl, path, keyHeader, keyPrefix, headers, profile, tokens, missing,
///          repairs, server, atMaker, parentExchange?}, an LF, and then the body; not one JSON document
/// Errors: as `sidelog_v1_log_side_request`; INVALID_ARGUMENT if the parent is gone; IO if the file cannot be written
pub fn thread_ask<'a>(cx: &Context, handle: u64, input: Input<'a>) -> Reply<'a> {
    let args = input.args()?;
    with_parent(cx, handle, |log, parent| {
        let (question, is_dry) = (Thread::question(&args)?, args.optional("dryRun")?.unwrap_or(false));
        if !is_dry {
            log.in_thread(None, input.max_bytes, |thread| thread.cancel(None))?;
        }
        log.in_thread(parent, input.max_bytes, |thread| thread.ask(question, &args))
    })
}

/// Takes the next bytes of the reply, decompressed and cut anywhere, and gives the answer's new text. `status` is the
/// HTTP status, and `end` says that no more will come, even if that is because the connection failed. With `end`, `calls`
/// has the calls of the host's `tools`, each with an object of `arguments`. With the `end` of an error, pass the request's
/// `headers`, so that a key which it quotes is masked.
///
/// Input:  the line {exchange, status?, end?, headers?}, an LF, and then the bytes; not one JSON document
/// Result: {text, calls?: [{id, name, arguments}]}
/// Errors: INVALID_ARGUMENT once a later question has been asked, in any process; IO
pub fn thread_read<'a>(log: &mut ViewedLog, input: Input<'a>) -> Reply<'a> {
    let (args, bytes) = input.line_and_bytes()?;
    let (exchange, status, end) = (args.required("exchange")?, args.optional("status")?, args.optional("end")?);
    let has_ended = end.unwrap_or(false);
    let text = log.in_thread(None, input.max_bytes, |thread| {
        thread.read(exchange, status, bytes, has_ended, args.get("headers"))
    })?;
    let calls = has_ended.then(|| log.in_thread(None, input.max_bytes, |thread| thread.calls(exchange))).transpose()?;
    reply(object! { "text": text, "calls": calls })
}

/// After a reply's end, gives the next request to post, or says how the answer ended. `results` answers the `calls`, in
/// their order. A call of any other tool is answered as not run. A request whose shape the server refused is tried once as
/// "portable", unless a `profile` was named. `cancel` ends the question at any moment, and keeps its words so far.
///
/// `reason` is null for a whole answer in words. Otherwise it is "server-error", "blocked", "cut-off", "interrupted" or
/// "no-text", and `message` is a sentence, or the server's own words. The rest are as from `sidelog_v1_wire_reply`.
///
/// Input:  {exchange, results?: [{content, isError?}], cancel?}
/// Result: as `sidelog_v1_thread_ask`, or only {done: true, reason, message, outcome, status?, stopReason?}
/// Errors: INVALID_ARGUMENT before the reply's end, or for the wrong number of results; IO
pub fn thread_next<'a>(cx: &Context, handle: u64, input: Input<'a>) -> Reply<'a> {
    let (args, max_bytes) = (input.args()?, input.max_bytes);
    with_parent(cx, handle, |log, parent| {
        let (exchange, is_cancelled) = (args.required("exchange")?, args.optional("cancel")?.unwrap_or(false));
        let results: Vec<_> = args.optional("results")?.unwrap_or_default();
        log.in_thread(None, max_bytes, |thread| match is_cancelled {
            true => thread.cancel(Some(exchange)),
            false => thread.answer_calls(exchange, &results),
        })?;
        match log.in_thread(parent, max_bytes, |thread| thread.next(exchange))? {
            Some(post) => Ok(post),
            None => log.in_thread(None, max_bytes, |thread| Ok(Output::of(thread.done(exchange)))),
        }
    })
}

/// Keeps an answer that comes another way, such as from an agent that was given `sidelog_v1_log_child` of the thread.
/// `question` begins its turn. Then `text` adds words, and `end` or `error` ends it.
///
/// Input:  {question, route?, catchUp?, env?} or {exchange, text?, end?, error?}
/// Result: {exchange}
/// Errors: as `sidelog_v1_thread_read`
pub fn thread_record<'a>(cx: &Context, handle: u64, input: Input<'a>) -> Reply<'a> {
    let args = input.args()?;
    let exchange = with_parent(cx, handle, |log, parent| match args.optional("exchange")? {
        Some(exchange) => log.in_thread(None, input.max_bytes, |thread| thread.record(exchange, &args)),
        None => {
            Saved::of(log).and(Thread::question(&args))?;
            log.in_thread(None, input.max_bytes, |thread| thread.cancel(None))?;
            log.in_thread(parent, input.max_bytes, |thread| thread.begin_record(&args))
        }
    })?;
    reply(object! { "exchange": exchange })
}

/// The threads in `dir`, or in the state folder that `env` tells, the latest first. Where these are given, only those
/// whose parent is the file `parent` or the session `parentId`, that are of the project of `cwd`, and whose id starts
/// with `id`. `warnings` name the files that could not be read.
///
/// Input:  {dir?, env?, parent?, parentId?, cwd?, id?}
/// Result: {threads: [{id, title, path, parent: {format, id, path, cwd}, route, questions, lastActive}], warnings}
/// Errors: IO
pub fn thread_list(input: Input<'_>) -> Reply<'_> {
    let args = input.args()?;
    reply(Folder::argument(&args)?.list(&args, input.max_bytes)?)
}

/// Deletes the one thread there whose id starts with `id`.
///
/// Input:  {id, dir?, env?}
/// Result: {id, path}
/// Errors: IO; INVALID_ARGUMENT if several ids start so
pub fn thread_delete(input: Input<'_>) -> Reply<'_> {
    let args = input.args()?;
    reply(Folder::argument(&args)?.delete(&args.required::<Cow<str>>("id")?)?)
}
