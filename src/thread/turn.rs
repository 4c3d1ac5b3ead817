//! A turn of a thread, from the question to the end of its answer: the request, the reply, and what is sent next.
//!
//! The library opens no socket, so the host drives the turn: `ask` gives a request to post, `read` takes the reply's
//! bytes, `calls` and `answer_calls` deal with its tool calls, and `next` gives the following request, if there is one.
//! An exchange is one request with its reply. The host passes its number back, so that a late reply cannot be taken for
//! that of a newer question.

use std::borrow::Cow;
use std::path::PathBuf;

use super::parent::{Parent, at_fork, caught_up};
use super::reply::{NO_TEXT, Reply, end_line, ending};
use super::request::{Body, Recipe, Request, made_again};
use crate::clock;
use crate::error::{Error, ErrorKind, Reason, Result};
use crate::format::thread::{LASTING_OPTIONS, NAME, Saved, Turn, VERSION};
use crate::format::wire::reader::CREDENTIALS_LEFT_OUT;
use crate::json::{Args, Encode, Json, JsonBuf, Obj, Output, is_blank, object};
use crate::log::{Environment, OpenLog};
use crate::memory;
use crate::provider::{Missing, SideOptions, open_part};
use crate::recorder::Credentials;
use crate::sessions::{input_of, new_uuid};

/// The `maxSteps` of a question that gives none.
const DEFAULT_STEPS: u64 = 8;
/// After so many replies whose calls were all turned down, the model is made to answer in words.
const MAX_IDLE_STEPS: u64 = 2;
/// How servers refuse a request's shape. llama.cpp answers 500 when a chat template does.
const SHAPE_REFUSED: [u64; 3] = [400, 422, 500];
/// The profile with which a request is retried, once, after such a refusal.
const PORTABLE: &str = "portable";
/// Streamed text is logged at most this often. With a line for each delta, the log would be mostly JSON framing.
const LOG_EVERY_MILLIS: i64 = 100;
const MADE_ANEW: &str = "The thread's last request could not be made again, so the prompt cache may not hold.";

/// The state of a thread's handle that is in memory, and not in its log.
#[derive(Default)]
pub struct Held {
    /// The parent's handle.
    pub parent: Option<u64>,
    /// The file that the first question will make.
    pub path: Option<PathBuf>,
    /// The body of the last answered request, which a follow-up starts with.
    pub answered: Option<Body>,
    /// The reply that is being read.
    pub reply: Option<Reply>,
    /// The open question's line with its credentials. It is not exported.
    pub question: Option<JsonBuf>,
}

/// A new thread's id, and the lines that it starts with.
pub fn first_lines(parent: Parent<'_>, args: &Args<'_>, max_bytes: usize) -> Result<(String, Vec<u8>)> {
    let (id, live) = (new_uuid().to_string(), args.optional::<Vec<Json>>("live")?.map(JsonBuf::of).unwrap_or_default());
    let fork = parent.fork_line(args.optional("at")?, live.json(), Environment::optional(args)?, max_bytes)?;
    let parent = parent.identity(fork.json());
    let header = object! { "type": NAME, "version": VERSION, "time": clock::now(), "id": &id, "parent": parent };
    let lines = format!("{}\n{}\n", JsonBuf::of(header).json().one_line(), fork.json().one_line());
    Ok((id, lines.into()))
}

/// A call that the turn's last reply makes.
struct OpenCall {
    id: String,
    name: String,
    arguments: JsonBuf,
    /// The index of its message in the reply.
    message: usize,
    /// Whether the host is to run it: the question's `tools` names it, and `maxSteps` is not used up.
    is_run: bool,
}

/// What an ended reply leads to.
enum Next {
    /// The server refused the turn's first request: send it again with the `portable` profile.
    Retry,
    /// Answer these calls, and send another request. There may be none if the server paused the reply.
    Step(Vec<OpenCall>),
    /// The turn is over, and this is its `end` line.
    End(JsonBuf),
}

/// One operation on a thread. It collects new lines, which must be appended to the log before the next operation,
/// because `saved` reflects only what the log has read.
pub struct Thread<'a> {
    log: &'a OpenLog,
    saved: &'a Saved,
    held: &'a mut Held,
    parent: Option<Parent<'a>>,
    max_bytes: usize,
    lines: Vec<u8>,
}

impl<'a> Thread<'a> {
    pub fn of(log: &'a OpenLog, held: &'a mut Held, parent: Option<Parent<'a>>, max_bytes: usize) -> Result<Self> {
        let saved = Saved::of(log)?;
        // If the held reply is no longer open, its request is kept only if it is now the last answered one.
        let is_open = |reply: &Reply| {
            saved.turn.as_ref().is_some_and(|it| !it.reply.json().exists()) && reply.request.exchange == saved.exchange
        };
        let answered = saved.answered.as_ref().map(|it| it.exchange);
        let ended = held.reply.take_if(|reply| !is_open(reply)).map(|reply| reply.request);
        held.answered = ended.into_iter().chain(held.answered.take()).find(|body| Some(body.exchange) == answered);
        Ok(Self { log, saved, held, parent, max_bytes, lines: Vec::new() })
    }

    pub fn into_lines(self) -> Vec<u8> {
        self.lines
    }

    /// Validates the arguments of a question, and makes its `question` line.
    pub fn question(args: &Args<'_>) -> Result<JsonBuf> {
        SideOptions::read(args)?;
        for name in args.optional::<Vec<Json>>("tools")?.unwrap_or_default() {
            name.required::<Cow<str>>("tools")?;
        }
        args.optional::<u64>("maxSteps")?;
        let names = ["question", "route", "tools", "maxSteps", "profile"].into_iter().chain(LASTING_OPTIONS);
        let given = names.map(|name| (name, args.get(name))).filter(|(_, value)| !value.is_nullish());
        let start = JsonBuf::of(object! { "type": "question", "time": clock::now() });
        let members =
            start.json().entries().into_iter().map(|(key, value)| (key.unquoted().unwrap_or_default(), value));
        Ok(JsonBuf::of(Obj(Vec::from_iter(members.chain(given)))))
    }

    /// Begins a turn, and gives its first request.
    pub fn ask(&mut self, mut question: JsonBuf, args: &Args<'_>) -> Result<Output<'static>> {
        let (saved, env) = (self.saved, Environment::optional(args)?);
        let provider = question.json().get("provider").str();
        let goes_on = saved.answered.as_ref().is_some_and(|it| provider.is_none_or(|name| name == it.dialect.name()));
        let (mut fork, anew) = (None, saved.with_lasting_options(question.json()));
        let recipe = Recipe::of(saved, anew.json(), env);
        let mut request = if args.optional("catchUp")? == Some(true) {
            caught_up(recipe.fork, self.parent, env, self.max_bytes, |parent, line| {
                let fork = fork.insert(line).json();
                Request::from_parent(parent, parent.log.events(), Recipe { fork, ..recipe })
            })?
        } else if let Some(request) = goes_on.then(|| self.follow_up(question.json(), true, env)).transpose()?.flatten()
        {
            request
        } else {
            let mut request = self.first_request(recipe)?;
            goes_on.then(|| request.note(MADE_ANEW));
            request
        };
        if saved.had_credentials && Credentials::of(request.body.dialect, request.body.json.json()).is_empty() {
            request.note(CREDENTIALS_LEFT_OUT);
        }
        if args.optional("dryRun")? == Some(true) {
            return Ok(request.post(0));
        }
        if !request.is_change {
            question = anew;
        }
        self.end_abandoned_turn();
        fork.into_iter().for_each(|line| self.write(line));
        let base = question.json().get("base");
        let withheld = Credentials::withhold_any(base);
        let (base, is_withheld) = (withheld.as_ref().map_or(base, JsonBuf::json), withheld.is_some());
        let line = question.json().with(&[("base", &base)]);
        self.write(if is_withheld { line.json().with(&[("withheld", &true)]) } else { line });
        self.held.question = Some(question);
        Ok(self.send(request, None, saved.exchange + 2))
    }

    /// A request built from the parent as it was at the fork, and not from an earlier request of the thread.
    fn first_request(&self, recipe: Recipe<'_>) -> Result<Request> {
        at_fork(recipe.fork, self.parent, self.max_bytes, |parent, events| Request::from_parent(parent, events, recipe))
    }

    /// A request that extends the last answered one: with the question if `asks`, else only with the reply and its
    /// results. `None` if that request is neither held nor can be rebuilt.
    fn follow_up(&mut self, question: Json<'_>, asks: bool, env: Option<Environment<'_>>) -> Result<Option<Request>> {
        let Self { saved, log, .. } = *self;
        let Some(answered) = &saved.answered else { return Ok(None) };
        if self.held.answered.is_none() {
            let recipe = Recipe::of(saved, question, env);
            self.held.answered = made_again(answered, recipe, self.parent, self.max_bytes)?;
        }
        // What a turn that was never ended has streamed is no part of the last answer.
        let own = if asks && saved.turn.is_some() { log.events().until(0) } else { log.events() };
        self.held.answered.as_ref().map(|body| Request::after(body, answered, own, question, asks)).transpose()
    }

    /// Logs `request` and returns what the host is to post. `in_words` is the same request with calls forbidden. If
    /// given, it is posted instead, but `request` is still the one kept, so that follow-ups may call tools again.
    fn send(&mut self, request: Request, in_words: Option<Request>, exchange: u64) -> Output<'static> {
        let is_saved = self.log.file.is_some() || self.held.path.is_some();
        let line = JsonBuf::of(request.line(self.held.answered.as_ref(), is_saved));
        self.write(line);
        let post = in_words.as_ref().unwrap_or(&request).post(exchange);
        self.held.reply = Some(Reply::to(Body { exchange, ..request.body }));
        post
    }

    /// The turn in progress, if `exchange` is its last.
    fn turn(&self, exchange: u64) -> Result<&'a Turn> {
        self.saved
            .turn
            .as_ref()
            .filter(|_| exchange == self.saved.exchange)
            .ok_or_else(|| not_open(exchange, self.saved))
    }

    /// Takes more of the reply, and returns the text that this adds.
    pub fn read(
        &mut self,
        exchange: u64,
        status: Option<u64>,
        bytes: &[u8],
        has_ended: bool,
        headers: Json<'_>,
    ) -> Result<String> {
        let turn = self.turn(exchange)?;
        let reply = self.held.reply.as_mut().ok_or_else(|| not_open(exchange, self.saved))?;
        if reply.bytes.len() + bytes.len() > self.max_bytes {
            return Err(
                ErrorKind::TooLarge.because(format_args!("the reply is over the limit of {} bytes", self.max_bytes))
            );
        }
        memory::room_for(4, reply.bytes.len() + bytes.len())?;
        let (given, now) = (reply.texts_so_far[1].len(), clock::now());
        reply.take(status, bytes);
        let whole = has_ended.then(|| reply.end(headers));
        let (text, follows_words) = (&reply.texts_so_far[1][given..], given == 0 && !turn.words.is_empty());
        let text = format!("{}{text}", if follows_words && !text.is_empty() { "\n\n" } else { "" });
        let [reasoning, words] =
            [0, 1].map(|it| reply.texts_so_far[it].get(turn.logged[it]..).filter(|more| !more.is_empty()));
        if reasoning.or(words).is_some() && (has_ended || now.abs_diff(reply.logged_at) >= LOG_EVERY_MILLIS as u64) {
            let line = JsonBuf::of(object! { "type": "text", "time": now, "reasoning": reasoning, "text": words });
            reply.logged_at = now;
            self.write(line);
        }
        whole.into_iter().for_each(|line| self.write(line));
        Ok(text)
    }

    /// Ends the turn if its reply leads to nothing more. Returns the calls for the host to run.
    pub fn calls(&mut self, exchange: u64) -> Result<Vec<JsonBuf>> {
        let mut calls = Vec::new();
        match next_of(self.turn(exchange)?)? {
            Next::End(line) => self.write(line),
            Next::Step(all) => calls = all,
            Next::Retry => {}
        }
        let shown = |OpenCall { id, name, arguments, .. }| {
            JsonBuf::of(object! { "id": id, "name": name, "arguments": arguments })
        };
        Ok(calls.into_iter().filter(|call| call.is_run).map(shown).collect())
    }

    /// Answers the reply's calls: those that the host has run with its `results`, and the others as not run.
    pub fn answer_calls(&mut self, exchange: u64, results: &[Json<'_>]) -> Result<()> {
        let Ok(turn) = self.turn(exchange) else { return Ok(()) };
        let Next::Step(calls) = next_of(turn)? else { return Ok(()) };
        let run = calls.iter().filter(|call| call.is_run).count();
        if run != results.len() {
            return Err(
                ErrorKind::InvalidArgument.because(format_args!("`results` has {}, for {run} calls", results.len()))
            );
        }
        let (dialect, messages, mut results) =
            (turn.dialect()?, turn.reply.json().get("messages").items(), results.iter());
        for OpenCall { id, message, is_run, .. } in calls {
            let (content, failed) = match is_run.then(|| results.next()).flatten() {
                Some(it) => (it.get("content").required::<Cow<str>>("content")?, it.get("isError").is_true()),
                None => (Missing::NotRun.placeholder().into(), false),
            };
            if let Some(result) = dialect.result_for(&open_part(messages[message]), &id, &content, failed) {
                self.write(object! { "type": "result", "time": clock::now(), "ran": is_run, "message": result });
            }
        }
        Ok(())
    }

    /// The next request of the turn. `None` once that has ended.
    pub fn next(&mut self, exchange: u64) -> Result<Option<Output<'static>>> {
        let Ok(turn) = self.turn(exchange) else { return Ok(None) };
        let (saved, question) = (self.saved, self.held.question.clone().unwrap_or_else(|| turn.question.clone()));
        let next = next_of(turn)?;
        let requests = match &next {
            Next::End(_) => Ok(None),
            Next::Retry => {
                let question = question.json().with(&[("profile", &PORTABLE)]);
                let recipe = Recipe::of(saved, question.json(), None);
                let retry = match turn.request.json().has("changes") {
                    true => self.follow_up(question.json(), true, None),
                    false => self.first_request(recipe).map(Some),
                };
                // If it cannot be made, as when it is over the budget, the server's refusal is what the user needs.
                Ok(retry.ok().flatten().map(|request| (request.in_place_of(turn.request.json()), None)))
            }
            Next::Step(calls) => {
                let is_idle = !calls.is_empty() && calls.iter().all(|call| !call.is_run);
                let is_last =
                    turn.steps + 1 >= max_steps(turn) || turn.idle_steps + u64::from(is_idle) >= MAX_IDLE_STEPS;
                let in_words = question.json().with(&[("useTools", &false)]);
                let in_words = is_last.then(|| self.follow_up(in_words.json(), false, None)).transpose();
                in_words.and_then(|in_words| {
                    Ok(self.follow_up(question.json(), false, None)?.map(|it| (it, in_words.flatten())))
                })
            }
        };
        match requests {
            Ok(Some((request, in_words))) => return Ok(Some(self.send(request, in_words, exchange + 1))),
            Ok(None) => self.write(ending(turn, !calls_of(turn)?.is_empty())),
            Err(error) => self.write(end_line("interrupted", Some(("interrupted", error.message())))),
        }
        Ok(None)
    }

    /// `{done, reason, message, ...}` for the turn of `exchange`, which has ended.
    pub fn done(&self, exchange: u64) -> JsonBuf {
        let cut_short =
            JsonBuf::of(end_line("interrupted", Some(("interrupted", "a later question has taken its place"))));
        let is_last = self.saved.turn.is_none() && exchange == self.saved.exchange;
        let end = if is_last { self.saved.end.json() } else { cut_short.json() };
        end.with(&[("type", &Json::ABSENT), ("time", &Json::ABSENT), ("done", &true)])
    }

    /// Ends the turn that `exchange` is part of, or with `None` the one that this handle is reading, and keeps its
    /// text.
    pub fn cancel(&mut self, exchange: Option<u64>) -> Result<()> {
        let Some(turn) = &self.saved.turn else { return Ok(()) };
        let is_reading = self.held.reply.is_some();
        if exchange.map_or(is_reading, |exchange| (turn.first_exchange..=self.saved.exchange).contains(&exchange)) {
            if is_reading {
                self.read(self.saved.exchange, None, &[], true, Json::ABSENT)?;
            }
            self.end_abandoned_turn();
        }
        Ok(())
    }

    fn end_abandoned_turn(&mut self) {
        if self.saved.turn.is_some() {
            self.write(end_line("interrupted", Some(("interrupted", "the question was cancelled"))));
        }
    }

    /// Begins a turn for which no request is made here: the host gets the answer itself, and passes it to `record`.
    /// Returns the number of its exchange.
    pub fn begin_record(&mut self, args: &Args<'_>) -> Result<u64> {
        if args.optional("catchUp")? == Some(true) {
            let (fork, env) = (self.saved.fork.json(), Environment::optional(args)?);
            let line = caught_up(fork, self.parent, env, self.max_bytes, |_, line| Ok(line))?;
            self.write(line);
        }
        let [question, route] = ["question", "route"].map(|name| args.get(name));
        self.write(object! { "type": "question", "time": clock::now(), "question": question, "route": route });
        Ok(self.saved.exchange + 1)
    }

    /// Logs more `text` of a turn that `begin_record` began, and ends the turn on `error` or `end`.
    pub fn record(&mut self, exchange: u64, args: &Args<'_>) -> Result<u64> {
        let turn = Some(self.turn(exchange)?).filter(|turn| !turn.request.json().exists());
        let turn =
            turn.ok_or_else(|| ErrorKind::InvalidArgument.because("that exchange is a request; read its reply"))?;
        let (text, error) =
            (args.optional::<Cow<str>>("text")?.unwrap_or_default(), args.optional::<Cow<str>>("error")?);
        if !text.is_empty() {
            self.write(object! { "type": "text", "time": clock::now(), "text": &text });
        }
        if let Some(error) = &error {
            self.write(end_line("error", Some(("server-error", error))));
        } else if args.optional("end")? == Some(true) {
            let is_empty = is_blank(&text) && is_blank(&turn.words);
            self.write(end_line("completed", is_empty.then_some(NO_TEXT)));
        }
        Ok(exchange)
    }

    fn write(&mut self, line: impl Encode) {
        self.lines.extend_from_slice(JsonBuf::of(line).json().one_line().as_bytes());
        self.lines.push(b'\n');
    }
}

fn not_open(exchange: u64, saved: &Saved) -> Error {
    if exchange < saved.exchange {
        let why = "a later question in this thread has taken this one's place, so no more of its answer is kept";
        return ErrorKind::InvalidArgument.because(why).with_reason(Reason::Superseded);
    }
    ErrorKind::InvalidArgument.because(format_args!("the reply to exchange {exchange} is not being read"))
}

fn max_steps(turn: &Turn) -> u64 {
    turn.question.json().get("maxSteps").count().unwrap_or(DEFAULT_STEPS)
}

fn calls_of(turn: &Turn) -> Result<Vec<OpenCall>> {
    let (dialect, tools, mut calls) = (turn.dialect()?, turn.question.json().get("tools").items(), Vec::new());
    for (message, json) in turn.reply.json().get("messages").items().into_iter().enumerate() {
        for call in dialect.calls(&open_part(json)) {
            let [id, name] = [call.id, call.name].map(|text| String::from(text.str().unwrap_or_default()));
            let is_run = turn.steps < max_steps(turn) && tools.iter().any(|tool| tool.is(&name));
            calls.push(OpenCall { id, name, arguments: input_of(call).json().to_buf(), message, is_run });
        }
    }
    Ok(calls)
}

fn next_of(turn: &Turn) -> Result<Next> {
    let [outcome, status, messages] = turn.reply.json().pick(["outcome", "status", "messages"]);
    let Some(outcome) = outcome.unquoted() else {
        return Err(ErrorKind::InvalidArgument.because("the reply has not ended; give `end` when it has been read"));
    };
    let is_refused = status.count().is_some_and(|status| SHAPE_REFUSED.contains(&status));
    let may_retry = !turn.question.json().has("profile") && !turn.request.json().get("profile").is(PORTABLE);
    // At either limit the request forbade calls, so the turn ends even if the model has called a tool anyway.
    let was_last = turn.steps >= max_steps(turn).max(1) || turn.idle_steps >= MAX_IDLE_STEPS;
    let calls = calls_of(turn)?;
    Ok(match outcome {
        "error" if is_refused && may_retry && turn.steps == 0 => Next::Retry,
        "completed" | "cut-off" if !calls.is_empty() && !was_last => Next::Step(calls),
        "paused" if !was_last && !messages.items().is_empty() => Next::Step(calls),
        _ => Next::End(ending(turn, !calls.is_empty())),
    })
}
