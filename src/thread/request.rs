//! A thread's requests. The first is made from the parent, and each later one from the last that was answered.
//!
//! The file has no copy of the parent, so it holds only a checksum of the first request, and of each later one its
//! differences from the one before. `made_again` rebuilds a body from those.

use super::parent::{Parent, at_fork, status_at};
use crate::clock;
use crate::error::Result;
use crate::format::thread::{Answered, Saved};
use crate::format::wire::reader::CREDENTIALS_LEFT_OUT;
use crate::json::{Args, Encode, Input, Json, JsonBuf, Obj, OrNull, Output, object, to_size};
use crate::live::LiveChunk;
use crate::log::{Environment, Events, LastRequest, SentRequest, Server};
use crate::memory;
use crate::provider::{self, Dialect, SideOptions};
use crate::recorder::Credentials;

/// A request is held as it was answered, as it is sent, in the result, and in the host's buffer.
const COPIES: usize = 5;

/// A request's body, by the number of its exchange.
#[derive(Clone)]
pub struct Body {
    pub exchange: u64,
    pub dialect: &'static dyn Dialect,
    pub json: JsonBuf,
    /// Credentials were removed from `json` for export, so a follow-up reports them in `missing`.
    pub lacks_credentials: bool,
}

impl Body {
    /// The body as it may be stored.
    pub fn without_credentials(&self) -> Self {
        let withheld = Credentials::withhold_any(self.json.json());
        withheld.map_or_else(|| self.clone(), |json| Self { json, lacks_credentials: true, ..*self })
    }
}

/// A request that is ready to be logged and posted.
pub struct Request {
    pub body: Body,
    /// The other members of a side request's result.
    about: JsonBuf,
    /// It extends the thread's last answered request, and was not built from the parent.
    pub is_change: bool,
}

/// What a request from the parent is made of, beside the parent.
#[derive(Clone, Copy)]
pub struct Recipe<'a> {
    /// The thread's `fork` line.
    pub fork: Json<'a>,
    /// The `question` line, with its options.
    pub question: Json<'a>,
    /// The thread's earlier questions, each with its answer.
    pub earlier: &'a [[String; 2]],
    pub env: Option<Environment<'a>>,
    pub blocks_images: bool,
}

impl<'a> Recipe<'a> {
    pub fn of(saved: &'a Saved, question: Json<'a>, env: Option<Environment<'a>>) -> Self {
        Self { fork: saved.fork.json(), question, earlier: &saved.answers, env, blocks_images: saved.blocks_images }
    }
}

/// The members of a logged line, as the arguments of a call.
fn options_of(line: Json<'_>) -> Result<Args<'_>> {
    Input { bytes: line.raw().as_bytes(), max_bytes: usize::MAX }.args()
}

impl Request {
    pub fn from_parent(parent: Parent<'_>, events: Events<'_>, recipe: Recipe<'_>) -> Result<Self> {
        let Recipe { fork, question, earlier, env, blocks_images } = recipe;
        let (args, (missing, account)) = (options_of(question)?, status_at(fork));
        let last = parent.last_request(events, env, blocks_images)?;
        let (dialect, mut options) = (provider::argument_or(&args, last.provider)?, SideOptions::read(&args)?);
        options.set_parent_status(missing, account);
        options.set_earlier(earlier);
        let live = LiveChunk::argument(&options_of(fork)?)?;
        let (json, about) = provider::log_side_request(dialect, events, &last, &live, &options, |it| it.apart())?;
        let about = about.json().with(&[("blocksImages", &last.blocks_images.then_some(true))]);
        Ok(Self { body: Body { exchange: 0, dialect, json, lacks_credentials: false }, about, is_change: false })
    }

    /// The request that extends `body`, the body of `answered`, with its reply and results, and with `question` if
    /// `asks`. `own` is the thread's own events.
    pub fn after(body: &Body, answered: &Answered, own: Events<'_>, question: Json<'_>, asks: bool) -> Result<Self> {
        memory::room_for(COPIES, body.json.json().raw().len())?;
        let line = answered.requests.last().map(JsonBuf::json).unwrap_or_default();
        let [model, profile, headers, server, at_maker, exchange] =
            line.pick(["model", "profile", "headers", "server", "atMaker", "parentExchange"]);
        let question = question.with(&[("followUp", &true), ("profile", &question.get("profile").or(profile))]);
        let mut options = SideOptions::read(&options_of(question.json())?)?;
        if !asks {
            options.leave_out_question();
        }
        let sent = SentRequest { body: body.json.clone(), later: answered.later.clone(), ..SentRequest::default() };
        let missing = Vec::from_iter(body.lacks_credentials.then(|| CREDENTIALS_LEFT_OUT.into()));
        let server = server.str().map(|name| Server { name: name.into(), is_makers: at_maker.is_true() });
        let last = LastRequest {
            server,
            exchange: exchange.count(),
            ..LastRequest::rebuilt(body.dialect.name(), sent, missing)
        };
        let (json, about) = provider::log_side_request(body.dialect, own, &last, &[], &options, |it| it.apart())?;
        let about = about.json().with(&[("headers", &headers), ("model", &about.json().get("model").or(model))]);
        Ok(Self { body: Body { json, ..*body }, about, is_change: true })
    }

    /// Copies `server` and `atMaker` from the logged request `line` that this one retries. A retry has no `env`, so it
    /// cannot read them from the agent's settings again.
    pub fn in_place_of(self, line: Json<'_>) -> Self {
        let [server, at_maker] = line.pick(["server", "atMaker"]);
        Self { about: self.about.json().with(&[("server", &server), ("atMaker", &at_maker)]), ..self }
    }

    /// Adds `sentence` to the result's `missing`, once.
    pub fn note(&mut self, sentence: &str) {
        let (sentence, mut missing) = (JsonBuf::of(sentence), self.about.json().get("missing").items());
        missing.retain(|had| !had.same_text(sentence.json()));
        missing.push(sentence.json());
        self.about = self.about.json().with(&[("missing", &missing)]);
    }

    /// The `request` line. `before` is the body that this one may extend. Without `is_saved` no file keeps the line, so
    /// the checksum and the changes, which serve only to rebuild the body, are not computed.
    pub fn line(&self, before: Option<&Body>, is_saved: bool) -> impl Encode {
        let [provider, model, profile, headers, server, at_maker, exchange] =
            self.about.json().pick(["provider", "model", "profile", "headers", "server", "atMaker", "exchange"]);
        let changes = before.filter(|_| self.is_change).map(|before| is_saved.then(|| changes(before, &self.body)));
        let checksum = (is_saved && !self.is_change).then(|| checksum(&self.body));
        object! {
            "type": "request", "time": clock::now(), "provider": provider, "model": model, "profile": profile,
            "headers": headers, "server": server, "atMaker": at_maker, "parentExchange": exchange,
            "blocksImages": self.about.json().get("blocksImages"), "crc": checksum, "changes": changes.map(OrNull),
        }
    }

    /// A line that says where and how to post it, and then its body.
    pub fn post(&self, exchange: u64) -> Output<'static> {
        let (about, http) = (self.about.json(), &self.body.dialect.vocabulary().http);
        let fixed = [("content-type", "application/json")].iter().chain(http.headers);
        let mut headers = Vec::from_iter(fixed.map(|&(name, value)| (JsonBuf::of(name), JsonBuf::of(value))));
        // These come from a log. libcurl would send what follows a line break in one as a header of its own.
        let is_plain = |text: Json<'_>| text.str().is_some_and(|text| !text.contains(char::is_control));
        let logged =
            about.get("headers").entries().into_iter().filter(|&(name, value)| is_plain(name) && is_plain(value));
        headers.extend(logged.map(|(name, value)| (name.to_buf(), value.to_buf())));
        let head = about.with(&[
            ("exchange", &exchange),
            ("parentExchange", &about.get("exchange")),
            ("makerUrl", &http.makers_url),
            ("path", &OrNull(http.path_for(about.get("model").str().as_deref()))),
            ("keyHeader", &http.key_header),
            ("keyPrefix", &http.key_prefix),
            ("headers", &Obj(headers)),
            ("blocksImages", &Json::ABSENT),
            ("kept", &Json::ABSENT),
            ("skipped", &Json::ABSENT),
        ]);
        [head.json().one_line().as_bytes(), b"\n", self.body.json.json().raw().as_bytes()].concat().into()
    }
}

fn checksum(body: &Body) -> u64 {
    crc32fast::hash(body.json.json().raw().as_bytes()).into()
}

/// `{keep, removed, body}`: `body` has the members that differ, and in its list the messages after the first `keep`.
fn changes(before: &Body, after: &Body) -> JsonBuf {
    let list = after.dialect.vocabulary().list;
    let [old, mut new] = [before, after].map(|body| body.json.json().entries());
    let is_in = |members: &[(Json, Json)], key: Json| members.iter().any(|(name, _)| *name == key);
    let removed = Vec::from_iter(old.iter().map(|&(key, _)| key).filter(|&key| !is_in(&new, key)));
    let [had, has] =
        [&old, &new].map(|it| it.iter().find(|(key, _)| key.is(list)).map(|it| it.1.items()).unwrap_or_default());
    let keep = had.iter().zip(&has).take_while(|(had, has)| had.raw() == has.raw()).count();
    new.retain(|member| !member.0.is(list) && !old.contains(member));
    let body = JsonBuf::of(Obj(new)).json().with(&[(list, &&has[keep..])]);
    let body = Credentials::withhold_any(body.json()).unwrap_or(body);
    JsonBuf::of(object! { "keep": keep, "removed": removed, "body": body })
}

/// Makes the last answered request again. `None` if the parent gives another first request than it did: a release may
/// have corrected its reader, or the credentials in it are not at hand.
pub fn made_again(
    answered: &Answered,
    recipe: Recipe<'_>,
    parent: Option<Parent<'_>>,
    max_bytes: usize,
) -> Result<Option<Body>> {
    let [first, later @ ..] = &answered.requests[..] else { return Ok(None) };
    let [provider, profile, expected] = first.json().pick(["provider", "profile", "crc"]);
    let question = answered.question.json().with(&[("provider", &provider), ("profile", &profile)]);
    let recipe = Recipe { question: question.json(), earlier: &recipe.earlier[..answered.earlier], ..recipe };
    let Request { body, .. } =
        at_fork(recipe.fork, parent, max_bytes, |parent, events| Request::from_parent(parent, events, recipe))?;
    if expected.count() != Some(checksum(&body)) {
        return Ok(None);
    }
    let (list, mut members) = (body.dialect.vocabulary().list, body.json.json().entries());
    let mut messages = body.json.json().get(list).items();
    for line in later {
        let [keep, removed, changed] = line.json().get("changes").pick(["keep", "removed", "body"]);
        let Some(keep) = keep.count().map(to_size).filter(|&keep| keep <= messages.len()) else { return Ok(None) };
        messages.splice(keep.., changed.get(list).items());
        members.retain(|(key, _)| !removed.items().contains(key));
        for (key, value) in changed.entries() {
            match members.iter_mut().find(|(name, _)| *name == key) {
                Some(member) => member.1 = value,
                None => members.push((key, value)),
            }
        }
    }
    let json = JsonBuf::of(Obj(members)).json().with(&[(list, &messages)]);
    Ok(Some(Body { exchange: answered.exchange, json, ..body }))
}
