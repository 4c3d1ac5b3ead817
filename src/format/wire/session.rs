//! The state that a wire log's lines fold into: the current request in full, its reply, and their conversation.
//!
//! A `request` line holds only what differs from the one before, so each can be restored only from this state.

use std::collections::HashSet;
use std::sync::Arc;

use super::follow::{Activity, Followed};
use super::outline::{self, Fingerprint, Outline};
use super::strings::Strings;
use crate::error::{ErrorKind, Result};
use crate::json::{Array, Json, JsonBuf, Obj};
use crate::log::{Source, Span};
use crate::model::{Conversation, Ledger, Message, Part, Role, is_boundary};
use crate::provider::{self, Dialect, open_part};

pub const VERSION: u64 = 2;

#[derive(Default)]
pub struct Session {
    /// The `version` of the last `wire` line, or 0.
    pub version: u64,
    /// The number of the last request.
    pub number: u64,
    /// How many requests and beginnings of turns there have been.
    pub claims: u64,
    /// While a turn that the host has begun is open: the number of the last request before it.
    pub scope: Option<u64>,
    pub strings: Strings,
    pub exchange: Option<Exchange>,
    pub followed: Followed,
}

/// One request, and as much of its reply as has arrived.
pub struct Exchange {
    pub dialect: &'static dyn Dialect,
    /// The members of the request. If it has a list of messages, that member is null here.
    pub members: Vec<(String, Arc<JsonBuf>)>,
    pub messages: Option<Vec<Arc<SentMessage>>>,
    streams: bool,
    /// Another agent has taken over, with a history that leaves out the call that handed it over.
    pub is_hand_off: bool,
    /// Credentials were taken out of it before it was recorded.
    pub lacks_credentials: bool,
    /// If its history was written out: the reply that it continued, and how many messages that stood for.
    pub resumes: JsonBuf,
    /// The reply's payloads while it is open, and the bytes after them.
    pub payloads: Vec<JsonBuf>,
    pub unfinished: Vec<u8>,
    pub status: Option<u64>,
    /// The line that ended the reply.
    pub end: Option<JsonBuf>,
    /// The results that the host has reported since, as messages.
    pub results: Vec<JsonBuf>,
}

/// One message of a request, with its digests. It is parsed once, and shared by all the requests that repeat it.
pub struct SentMessage {
    /// Where it is in the log's source, or else a copy of it.
    text: std::result::Result<Span, JsonBuf>,
    pub is_reply: bool,
    /// The names of the tools that it declares, as an `additional_tools` item of Responses does.
    pub tools: Box<[String]>,
    history: Box<[Fingerprint]>,
    prompts: Box<[Fingerprint]>,
    replies: Box<[Fingerprint]>,
    instructions: Option<Fingerprint>,
    has_boundary: bool,
}

impl SentMessage {
    fn read(dialect: &dyn Dialect, json: Json<'_>, span: Option<Span>) -> Arc<Self> {
        let Conversation { messages, tools, .. } = dialect.decode([json]);
        Arc::new(Self {
            text: span.ok_or_else(|| JsonBuf::of(json)),
            // An item that only its provider can read is, as a rule, part of a reply.
            is_reply: tools.is_empty() && messages.iter().all(|it| it.role == Role::Assistant),
            tools: tools.into_iter().map(|tool| tool.name.into()).collect(),
            history: outline::of_history(&messages).into(),
            prompts: outline::of_role(&messages, Role::User).into(),
            replies: outline::of_role(&messages, Role::Assistant).into(),
            instructions: instructions_in(&messages),
            has_boundary: messages
                .iter()
                .any(|it| it.role == Role::User && it.parts.iter().filter_map(|part| part.words()).any(is_boundary)),
        })
    }

    pub fn json<'a>(&'a self, source: &'a Source) -> Json<'a> {
        self.text.as_ref().map_or_else(JsonBuf::json, |&span| source.json(span).unwrap_or_default())
    }
}

fn instructions_in(messages: &[Message<'_>]) -> Option<Fingerprint> {
    let has_words =
        |it: &&Message| it.role == Role::Instructions && it.parts.iter().any(|part| matches!(part, Part::Text(_)));
    messages.iter().find(has_words).map(|it| outline::of_words(&it.parts))
}

impl Session {
    /// Whether a turn is open, so that whoever records it has yet to end it.
    pub fn is_busy(&self) -> bool {
        self.scope.is_some() || self.followed.activity != Activity::Idle
    }

    /// The last request, if it is of the open scope, or there is no scope.
    pub fn exchange_of_turn(&self) -> Option<&Exchange> {
        self.exchange.as_ref().filter(|_| self.scope != Some(self.number))
    }

    /// Takes in a line of the type `kind`.
    pub fn apply(&mut self, source: &Source, kind: &str, line: Json<'_>) -> Result<()> {
        match (kind, &mut self.exchange) {
            ("request", _) => {
                let whole = self.strings.restore(source, line);
                let whole = whole.as_ref().map(|whole| whole.as_ref().map_or(line, JsonBuf::json));
                let exchange = whole.map_err(Clone::clone).and_then(|whole| self.read_request(source, whole));
                self.number = line.get("exchange").count().unwrap_or(self.number);
                self.strings.add(source, self.number, line, whole.map_or(0, |whole| whole.raw().len()));
                (self.exchange, self.claims) = (None, self.claims + 1);
                let exchange = self.exchange.insert(exchange?);
                self.followed.follow(exchange.outline(), exchange.is_hand_off);
            }
            ("bytes", Some(exchange)) if exchange.end.is_none() => {
                let [status, payloads, rest] = line.pick(["status", "payloads", "rest"]);
                exchange.status = status.count().or(exchange.status);
                if payloads.exists() {
                    exchange.unfinished.clear();
                }
                exchange.payloads.extend(payloads.items().into_iter().map(JsonBuf::of));
                read_bytes(rest, &mut exchange.unfinished);
            }
            ("end", Some(exchange)) => {
                (exchange.end, exchange.payloads, exchange.unfinished) = (Some(line.to_buf()), Vec::new(), Vec::new());
                let [id, outcome] = line.pick(["id", "outcome"]);
                let reply = exchange.dialect.decode(exchange.reply()).messages;
                let calls = outline::of_history(&reply);
                self.followed.replies.extend(outline::of_role(&reply, Role::Assistant));
                let is_waiting = (outcome.is("completed") || outcome.is("cut-off"))
                    && !calls.is_empty()
                    && !outline::is_output(reply.iter().flat_map(|message| &message.parts));
                self.followed.activity = if is_waiting { Activity::RunningTools } else { Activity::Idle };
                self.followed.calls = calls;
                self.followed.own_ids.extend(id.str().map(String::from));
            }
            ("result", Some(exchange)) => exchange.results.push(line.get("message").to_buf()),
            ("other", _) => {
                let history = line.get("history").items().into_iter().filter_map(Json::count).collect();
                self.followed.remember(history, HashSet::new());
            }
            ("ambiguous", _) => self.followed.is_ambiguous = true,
            ("turn", _) => {
                (self.scope, self.claims) = (Some(self.number), self.claims + 1);
                (self.followed.activity, self.followed.is_ambiguous) = (Activity::Idle, false);
            }
            ("turn-end" | "reopened", _) => (self.scope, self.followed.activity) = (None, Activity::Idle),
            ("wire", _) => self.version = line.get("version").count().unwrap_or(self.version),
            _ => {}
        }
        Ok(())
    }

    /// The request that `line` describes. It names what it repeats of the one before, and holds only the rest.
    pub fn read_request(&self, source: &Source, line: Json<'_>) -> Result<Exchange> {
        let [number, name, streams, withheld, hand_off, resumes, body, same, listed] = line
            .pick(["exchange", "provider", "streams", "withheld", "handOff", "resumes", "body", "same", "messages"]);
        let dialect = provider::named(&name.str().unwrap_or_default())?;
        let before = self.exchange.as_ref().filter(|_| number.count() == self.number.checked_add(1));
        let lost = || ErrorKind::BadInput.because("it repeats part of a request that is not in the log");

        let same = same.items();
        let mut members = Vec::new();
        for (key, value) in body.entries() {
            let (is_same, key) = (same.contains(&key), key.str().unwrap_or_default().into_owned());
            let value = if is_same {
                before.and_then(|it| it.member(&key)).ok_or_else(lost)?.clone()
            } else {
                Arc::new(JsonBuf::of(value))
            };
            members.push((key, value));
        }
        let mut messages = Vec::new();
        let earlier = before.and_then(|it| it.messages.as_deref()).unwrap_or_default();
        let mut repeated = 0;
        for entry in listed.items() {
            match entry.items()[..] {
                [from, to] if from.count() >= Some(repeated as u64) => {
                    let range = from.required("from")?..to.required("to")?;
                    repeated = range.end;
                    messages.extend_from_slice(earlier.get(range).ok_or_else(lost)?);
                }
                _ if entry.is_array() => return Err(lost()),
                _ => messages.push(SentMessage::read(dialect, entry, source.locate(entry))),
            }
        }
        Ok(Exchange {
            dialect,
            members,
            messages: listed.exists().then_some(messages),
            streams: streams.is_true(),
            is_hand_off: hand_off.is_true(),
            lacks_credentials: withheld.is_true(),
            resumes: resumes.to_buf(),
            payloads: Vec::new(),
            unfinished: Vec::new(),
            status: None,
            end: None,
            results: Vec::new(),
        })
    }
}

impl Exchange {
    pub fn member(&self, key: &str) -> Option<&Arc<JsonBuf>> {
        self.members.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// The request without its list of messages.
    pub fn settings(&self) -> JsonBuf {
        JsonBuf::of(Obj(self.members.iter().map(|(key, value)| (key, &**value)).collect::<Vec<_>>()))
    }

    pub fn body(&self, source: &Source) -> JsonBuf {
        let Some(messages) = &self.messages else { return self.settings() };
        let list = Array(messages.iter().map(|message| message.json(source)));
        self.settings().json().with(&[(self.dialect.vocabulary().list, &list)])
    }

    /// Its messages, even if it has a string in place of a list.
    pub fn history(&self) -> Vec<Arc<SentMessage>> {
        let only = self.member(self.dialect.vocabulary().list).filter(|only| !only.json().is_nullish());
        let only = only.map(|only| SentMessage::read(self.dialect, only.json(), None));
        self.messages.clone().unwrap_or_else(|| Vec::from_iter(only))
    }

    /// The messages of a reply that has ended.
    pub fn reply(&self) -> Vec<Json<'_>> {
        self.end.as_ref().map(|end| end.json().get("messages").items()).unwrap_or_default()
    }

    /// A message that answers the call `id` among the `reply`'s messages with `text`.
    pub fn result_for(&self, reply: &[Json<'_>], id: &str, text: &str, failed: bool) -> Option<JsonBuf> {
        let answer = |&message| self.dialect.result_for(&open_part(message), id, text, failed).map(JsonBuf::of);
        reply.iter().find_map(answer)
    }

    /// The ids of the ended reply's calls for which the host has reported no result.
    pub fn unanswered(&self) -> Vec<String> {
        let mut calls = Ledger::default();
        for message in
            self.dialect.decode(self.reply().into_iter().chain(self.results.iter().map(JsonBuf::json))).messages
        {
            if let Role::Result { call_id, .. } = message.role {
                calls.take(&call_id.text().unwrap_or_default());
            }
            for part in message.parts {
                if let Part::Call(call) = part {
                    calls.open_another(&call.id.text().unwrap_or_default(), call.id);
                }
            }
        }
        calls.waiting().filter_map(|id| id.str().map(String::from)).collect()
    }

    /// The model's messages for some of its `history`.
    pub fn decode<'a>(&self, source: &'a Source, history: &'a [Arc<SentMessage>]) -> Vec<Message<'a>> {
        self.dialect.decode(history.iter().map(|message| message.json(source))).messages
    }

    pub fn outline(&self) -> Outline {
        let (settings, history) = (self.settings(), self.history());
        let decoded = self.dialect.decode_settings(settings.json());
        let has_tools = self.member("tools").is_some_and(|tools| !tools.json().items().is_empty());
        let in_messages = history.iter().flat_map(|message| &message.tools).map(String::as_str);
        let tools: Vec<_> = decoded.tools.iter().map(|tool| &*tool.name).chain(in_messages).collect();
        Outline {
            instructions: instructions_in(&decoded.messages).or(history.first().and_then(|first| first.instructions)),
            // The provider's own tools have no name to go by.
            tools: (!tools.is_empty()).then(|| outline::print(tools)).or(has_tools.then_some(0)),
            streams: self.streams,
            history: history.iter().flat_map(|message| message.history.iter().copied()).collect(),
            prompts: history.iter().flat_map(|message| message.prompts.iter().copied()).collect(),
            replies: history.iter().flat_map(|message| message.replies.iter().copied()).collect(),
            is_side_request: history.iter().any(|message| message.has_boundary),
            continues: self.dialect.continuation(settings.json()).and_then(|it| it.of.str().map(String::from)),
        }
    }
}

/// `pieces` is a list of strings, and of numbers for the bytes between them that are not UTF-8.
fn read_bytes(pieces: Json<'_>, bytes: &mut Vec<u8>) {
    for piece in pieces.items() {
        bytes.extend_from_slice(piece.str().unwrap_or_default().as_bytes());
        bytes.extend(piece.count().and_then(|byte| u8::try_from(byte).ok()));
    }
}
