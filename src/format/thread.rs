//! A side thread's file: its own questions and answers, and where its parent stood at the fork. The module `thread`
//! writes it. The parent's history is not copied, so this log alone cannot give a request.
//!
//! # On-disk format, version 1
//!
//! A thread is `<id>.jsonl` in `dir`, or in the user's state folder: `sidelog/threads` under `$XDG_STATE_HOME`,
//! `%LOCALAPPDATA%` or `~/.local/state`. The first question makes the file, for its owner alone. Streamed text is added
//! at most ten times a second, and a reply is written before its end is reported, so a kill loses no finished answer.
//! The file is not synced, so a power cut can. The credentials in a request's body are left out, and the library never
//! sees a key.
//!
//! Each line has a `type`, and a `time` in milliseconds since 1970.
//!
//! | `type` | Members |
//! | --- | --- |
//! | `thread` | `version`, `id`, and the `parent`: `{format, id, path, cwd}` |
//! | `fork` | The parent's `format` and `path`. How it was read (`from`, `skipped`), and how far (`bytes`, `lines`, `at`). The `crc` of its last line. What was known of it: `live`, `cwd`, `state`, `account`, `blocksImages` |
//! | `question` | The `question`, and the options of `thread_ask`. `withheld` says that credentials were taken out of `base` |
//! | `request` | `provider`, `model`, `profile`, `headers`, `server`, `atMaker`, `parentExchange`, `blocksImages`. One made from the parent has the `crc` of its body. Any other has `changes` to the last that was answered: `keep` counts the messages that stay, `removed` names members, and `body` has the other members and messages |
//! | `text` | More of the answer's `text` or `reasoning` |
//! | `reply` | As a wire log's `end` |
//! | `result` | A `message` that answers a call, and whether the host `ran` it |
//! | `end` | `outcome`, `reason`, `message`, `status` and `stopReason`, as `thread_next` gives them |

use super::records::each_record;
use super::wire::emitter::{Emitter, end_turn};
use crate::builder::{Builder, BuilderState, Ending};
use crate::error::{ErrorKind, Result};
use crate::json::{Json, JsonBuf, Obj, is_blank, record};
use crate::log::{self, Draft, Format, LastRequest, OpenLog, Reader, Resolver, Span, Warnings};
use crate::model::{Author, Message, Part, Role, Usage, Voice};
use crate::provider::{self, Dialect};
use crate::side::{BOUNDARY_PROMPT, thread};

pub const NAME: &str = "thread";
pub const VERSION: u64 = 1;
/// The options of a question that shape all later requests too.
pub const LASTING_OPTIONS: [&str; 6] = ["provider", "boundaryPrompt", "base", "maxTokens", "useTools", "budget"];

record! {
    struct Line {
        kind: "type", time: "time",
    }
}

pub struct SideThread;

impl Format for SideThread {
    fn name(&self) -> &'static str {
        NAME
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [kind, version, parent] = line.pick(["type", "version", "parent"]);
        kind.is(NAME) && version.exists() && parent.is_object()
    }

    fn last_request(&self, _reader: &dyn Reader, _log: Resolver<'_>) -> LastRequest {
        let why = "this log is a side thread, which lacks its parent's history; go on with the thread instead";
        LastRequest { refusal: Some(ErrorKind::InvalidArgument.because(why)), ..LastRequest::default() }
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<ThreadReader>::default()
    }
}

/// The thread's state, as folded from the lines so far. A `JsonBuf` here is a whole line, unless its comment says
/// otherwise.
#[derive(Default)]
pub struct Saved {
    pub header: JsonBuf,
    pub fork: JsonBuf,
    pub title: Option<String>,
    /// The `route` member of the last question that had one.
    pub route: JsonBuf,
    /// The agent's settings have been seen to keep images from providers.
    pub blocks_images: bool,
    pub questions: u64,
    /// Each question and each request takes the next number.
    pub exchange: u64,
    /// Each question that got some text in reply, with that text.
    pub answers: Vec<[String; 2]>,
    /// The [`LASTING_OPTIONS`] of the questions that a server has answered, merged.
    pub options: JsonBuf,
    /// The `base` of an answered question had credentials, which its line lacks.
    pub had_credentials: bool,
    /// `None` if the next request has to be made from the parent.
    pub answered: Option<Answered>,
    pub turn: Option<Turn>,
    /// How the last turn ended.
    pub end: JsonBuf,
}

/// How to make again the last request that a server answered.
pub struct Answered {
    pub dialect: &'static dyn Dialect,
    pub exchange: u64,
    /// The question that was put to the parent's history, and how many of the `answers` came before it.
    pub question: JsonBuf,
    pub earlier: usize,
    /// Its request, and then each that changed the one before.
    pub requests: Vec<JsonBuf>,
    /// The messages since: the reply and its results.
    pub later: Vec<JsonBuf>,
}

/// The question that is being answered. `words` is the text of its answer so far.
#[derive(Default)]
pub struct Turn {
    pub question: JsonBuf,
    pub first_exchange: u64,
    pub words: String,
    /// How many replies have led to another request.
    pub steps: u64,
    /// How many of those were not paused, and had no call that the host `ran`.
    pub idle_steps: u64,
    /// The last request, how many bytes of its reasoning and its text are logged, and its reply once that has ended.
    pub request: JsonBuf,
    pub logged: [usize; 2],
    pub reply: JsonBuf,
    has_run: bool,
}

impl Saved {
    pub fn of(log: &OpenLog) -> Result<&Self> {
        let why = || format!("this log has the format {}, and is no side thread", log.format.name());
        let saved = log.reading.reader.as_a::<ThreadReader>().map(|reader| &reader.saved);
        saved.filter(|it| it.header.json().exists()).ok_or_else(|| ErrorKind::InvalidArgument.because(why()))
    }

    pub fn title(&self) -> &str {
        self.title.as_deref().unwrap_or(thread::NEW_THREAD_TITLE)
    }

    /// The options of `question`, with those that it leaves out taken from the earlier ones.
    pub fn with_lasting_options(&self, question: Json<'_>) -> JsonBuf {
        let (earlier, provider) = (self.options.json(), question.get("provider"));
        if !provider.is_nullish() && !provider.same_text(earlier.get("provider")) {
            return question
                .with(&[("boundaryPrompt", &question.get("boundaryPrompt").or(earlier.get("boundaryPrompt")))]);
        }
        let mut base = earlier.get("base").entries();
        base.retain(|(key, _)| !question.get("base").has(&key.str().unwrap_or_default()));
        base.extend(question.get("base").entries());
        let values = LASTING_OPTIONS.map(|name| question.get(name).or(earlier.get(name)));
        let changes = Vec::from_iter(LASTING_OPTIONS.into_iter().zip(&values).map(|(name, value)| (name, value as _)));
        question.with(&changes).json().with(&[("base", &Obj(base))])
    }

    fn close_turn(&mut self) {
        if let Some(Turn { question, words, .. }) = self.turn.take().filter(|turn| !is_blank(&turn.words)) {
            self.answers.push([question.json().get("question").str().unwrap_or_default().into(), words]);
        }
    }

    /// Makes the turn's last request the one that the thread goes on from.
    fn settle(&mut self, dialect: &'static dyn Dialect, messages: Json<'_>) {
        let Some(Turn { question, request, .. }) = &self.turn else { return };
        self.options = self.with_lasting_options(question.json().with(&[("provider", &dialect.name())]).json());
        self.had_credentials |= question.json().has("withheld");
        if !request.json().has("changes") {
            let (question, earlier, requests, later) = (question.clone(), self.answers.len(), Vec::new(), Vec::new());
            self.answered = Some(Answered { dialect, exchange: 0, question, earlier, requests, later });
        }
        if let Some(answered) = &mut self.answered {
            answered.requests.push(request.clone());
            (answered.exchange, answered.later) =
                (self.exchange, messages.items().into_iter().map(Json::to_buf).collect());
        }
    }
}

impl Turn {
    pub fn dialect(&self) -> Result<&'static dyn Dialect> {
        provider::named(&self.request.json().get("provider").str().unwrap_or_default())
    }
}

#[derive(Default)]
struct ThreadReader {
    saved: Saved,
    emitter: Emitter,
    builder: BuilderState,
}

impl Reader for ThreadReader {
    fn read(&mut self, line: log::Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        each_record(&line, r#"{"type""#, warnings, |&Line { json, kind, time }: &Line<'_>, warnings| {
            let (kind, Self { saved, emitter, builder }) = (kind.str().unwrap_or_default(), &mut *self);
            if kind == NAME {
                warnings.refuse_if_newer("thread", json.get("version"), VERSION, number);
            }
            if warnings.damage.is_some() {
                return;
            }
            let builder = &mut builder.builder(log);
            builder.set_time(time.int());
            saved.blocks_images |= matches!(&*kind, "fork" | "request") && json.get("blocksImages").is_true();
            match &*kind {
                NAME if saved.header.json().exists() => warnings.line(number, "skipped: a second header"),
                NAME => {
                    let id = json.get("id").str().unwrap_or_default();
                    builder.log.set_header(&id, time.int().unwrap_or(0), json.get("parent").get("cwd").if_string());
                    saved.header = json.to_buf();
                }
                "fork" => (saved.fork, saved.answered) = (json.to_buf(), None),
                "question" => read_question(saved, emitter, builder, json),
                "request" | "text" | "reply" | "result" | "end" => {
                    if read_answer(saved, emitter, builder, &kind, json).is_none() {
                        warnings
                            .line(number, "skipped: the question or the request that it belongs to is not in the log");
                    }
                }
                unknown => warnings.unknown_type(unknown),
            }
        });
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.builder.builder(log).flush();
    }
}

fn read_question(saved: &mut Saved, emitter: &mut Emitter, builder: &mut Builder<'_, '_>, line: Json<'_>) {
    let [text, route, boundary] = line.pick(["question", "route", "boundaryPrompt"]);
    let text = text.if_string().or(Json::EMPTY_STRING);
    saved.close_turn();
    builder.end_turn(Ending::Interrupted);
    if saved.title.is_none() {
        let title = saved.title.insert(thread::label(&text.str().unwrap_or_default()));
        builder.begin_thread(thread::descriptor(title));
        let boundary = builder.log.keep_text(boundary.str().unwrap_or(BOUNDARY_PROMPT.into()));
        builder.user_message(Span::default(), Author::Host, boundary);
    }
    emitter.message(builder, &Message::new(Role::User, vec![Part::Text(text)]));
    (saved.questions, saved.exchange) = (saved.questions + 1, saved.exchange + 1);
    (saved.route, saved.end) = (route.or(saved.route.json()).to_buf(), JsonBuf::default());
    saved.turn = Some(Turn { question: line.to_buf(), first_exchange: saved.exchange, ..Turn::default() });
}

/// Applies a `request`, `text`, `reply`, `result` or `end` line. `None` if the question or the request that it belongs
/// to is missing.
fn read_answer(
    saved: &mut Saved,
    emitter: &mut Emitter,
    builder: &mut Builder<'_, '_>,
    kind: &str,
    line: Json<'_>,
) -> Option<()> {
    let turn = saved.turn.as_mut()?;
    match kind {
        "request" => {
            let has_stepped = u64::from(turn.reply.json().has("messages"));
            turn.idle_steps += has_stepped * u64::from(!std::mem::take(&mut turn.has_run));
            (turn.steps, turn.logged, turn.reply) = (turn.steps + has_stepped, [0; 2], JsonBuf::default());
            (turn.request, saved.exchange) = (line.to_buf(), saved.exchange + 1);
            builder.set_provider(line.get("provider").if_string());
            builder.set_model(line.get("model").if_string());
        }
        "text" => {
            let [reasoning, text] = line.pick(["reasoning", "text"]);
            if let Some(words) = text.str() {
                turn.words += if turn.logged[1] == 0 && !turn.words.is_empty() { "\n\n" } else { "" };
                turn.words += &words;
                // Text in a turn with no `request` line is in none of the stored requests, so the next one has to be
                // made from the parent.
                saved.answered.take_if(|_| !turn.request.json().exists());
            }
            for ((voice, content), logged) in
                [(Voice::Reasoning, reasoning), (Voice::Text, text)].into_iter().zip(&mut turn.logged)
            {
                content
                    .str()
                    .inspect(|_| builder.stream(voice, content))
                    .into_iter()
                    .for_each(|it| *logged += it.len());
            }
        }
        "reply" => {
            let dialect = turn.dialect().ok()?;
            let [messages, outcome, input, output] = line.pick(["messages", "outcome", "inputTokens", "outputTokens"]);
            let parts = dialect.decode(messages.items()).messages.into_iter().flat_map(|message| message.parts);
            let calls: Vec<_> = parts.filter(|part| matches!(part, Part::Call(_))).collect();
            let has_words = turn.logged[1] > 0 && !is_blank(&turn.words);
            let is_kept = !messages.items().is_empty() && (has_words || !calls.is_empty() || outcome.is("paused"));
            (turn.reply, turn.has_run) = (line.to_buf(), outcome.is("paused"));
            emitter.reply(builder, calls.into_iter());
            let usage = builder.log.keep_usage(Usage::of([input, output, Json::ABSENT, Json::ABSENT]));
            builder.set_usage(usage, false);
            if outcome.is("paused") {
                builder.end_step();
            }
            if is_kept {
                saved.settle(dialect, messages);
            }
        }
        "result" => {
            let (message, answered) = (line.get("message"), saved.answered.as_mut()?);
            turn.has_run |= line.get("ran").is_true();
            answered.dialect.decode([message]).messages.iter().for_each(|result| emitter.message(builder, result));
            answered.later.extend(message.is_object().then(|| message.to_buf()));
        }
        _ => {
            let [outcome, message] = line.pick(["outcome", "message"]);
            end_turn(builder, outcome.unquoted().unwrap_or_default(), message);
            saved.close_turn();
            saved.end = line.to_buf();
        }
    }
    Some(())
}
