//! Turning a host's requests and replies into the lines of a wire log, and deciding which belong to the conversation.
//!
//! It changes nothing itself. It only returns lines, and learns where the conversation stands from the [`Session`] that
//! has read them back. So recording carries on after a hot swap, or when a log is reopened after a crash.

mod credentials;
mod end_line;
mod evidence;
mod framing;
pub mod place;
mod request_line;
mod turn;

use std::borrow::Cow;
use std::mem;

pub use self::credentials::Credentials;
pub use self::end_line::Delivered;
use self::end_line::{MAX_ERROR_CHARS, end_line, end_so_far};
use self::framing::encode_bytes;
pub use self::framing::{may_finish, split};
use self::request_line::request_line;
pub use self::turn::{Claim, is_held};
use crate::clock;
use crate::error::{ErrorKind, Result};
use crate::format::wire::follow::Verdict;
use crate::format::wire::reader::WireReader;
use crate::format::wire::session::{Exchange, Session, VERSION};
use crate::json::{Encode, Json, JsonBuf, clip, object};
use crate::log::{OpenLog, Source};
use crate::provider::Dialect;

/// The SDKs of OpenAI and Anthropic wait up to 8 seconds before a retry, or up to a minute if the server asks them to.
const RETRY_MS: i64 = 10_000;
const MAX_RETRY_AFTER_MS: f64 = 60_000.0;

/// One operation on a wire log. It collects new lines, which the caller takes with `into_lines` and appends.
pub struct Recorder<'l> {
    session: &'l Session,
    source: &'l Source,
    credentials: &'l mut Credentials,
    claim: &'l mut Claim,
    lines: Vec<u8>,
    /// The log has no `wire` header of this version yet, so one goes before the first new line.
    needs_header: bool,
    /// Until when an SDK may retry the reply that is being ended. It becomes `retryUntil` in the `end` line.
    retry_until: Option<i64>,
}

impl<'l> Recorder<'l> {
    pub fn of(log: &'l OpenLog, credentials: &'l mut Credentials, claim: &'l mut Claim) -> Result<Self> {
        let reader = log.reading.reader.as_a::<WireReader>().ok_or_else(|| {
            let why = format_args!("this log has the format {}; open one with the format wire", log.format.name());
            ErrorKind::InvalidArgument.because(why)
        })?;
        Ok(Self {
            session: &reader.session,
            source: &log.source,
            credentials,
            claim,
            lines: Vec::new(),
            retry_until: None,
            needs_header: reader.session.version < VERSION,
        })
    }

    pub fn session(&self) -> &'l Session {
        self.session
    }

    /// Whether the open turn, or else the last one, is this handle's.
    pub fn has_turn(&self) -> bool {
        self.claim.is_latest(self.session)
    }

    /// Whether a second conversation has ended the recording.
    pub fn has_stopped(&self) -> bool {
        self.session.followed.is_ambiguous
    }

    /// The line that ended the reply to the request `number`, if that is the last request.
    pub fn ending(&self, number: u64) -> Option<&'l JsonBuf> {
        self.session.exchange.as_ref().filter(|_| number == self.session.number)?.end.as_ref()
    }

    /// The lines to add to the log.
    pub fn into_lines(self) -> Vec<u8> {
        self.lines
    }

    /// Ends the open reply if its last event has come. A host may act on that event, and never read the stream's end.
    /// The line must have been read back before the next request is judged.
    pub fn end_whole_reply(&mut self) {
        let line = self.open_exchange().map(|exchange| end_line(exchange, &[], None, self.credentials));
        if let Some(line) = line.filter(|line| !line.json().get("outcome").is("interrupted")) {
            self.write(line);
        }
    }

    /// Records a request if it continues the conversation, and returns its number.
    pub fn request(&mut self, dialect: &'static dyn Dialect, body: Json<'_>, streams: bool) -> Result<Option<u64>> {
        let (session, credentials) = (self.session, Credentials::of(dialect, body));
        let withheld = credentials.withhold(body);
        let body = withheld.as_ref().map_or(body, JsonBuf::json);
        let line = request_line(session, self.source, dialect, body, streams, withheld.is_some())
            .filter(|_| !self.has_stopped() && (session.scope.is_none() || self.has_turn()));
        let Some(line) = line else { return Ok(None) };
        let next = session.read_request(self.source, line.json())?;
        let outline = next.outline();
        let evidence = evidence::gather(session, self.source, &next, &outline);
        let verdict = match session.scope {
            Some(before) => session.followed.judge_in_scope(&outline, &evidence, before == session.number),
            None => session.followed.judge(&outline, &evidence),
        };
        match verdict {
            Verdict::Follow | Verdict::HandOff => {
                let line = if verdict == Verdict::HandOff { line.json().with(&[("handOff", &true)]) } else { line };
                self.end_open_reply();
                self.write(session.strings.shorten(self.source, line.json()).unwrap_or(line));
                (*self.credentials, self.claim.number) = (credentials, Some(session.claims + 1));
                return Ok(Some(session.number + 1));
            }
            Verdict::Ignore => {}
            Verdict::SubAgent => self.write(object! { "type": "other", "history": &outline.history }),
            Verdict::Ambiguous => {
                self.end_open_reply();
                self.write(object! { "type": "ambiguous", "time": clock::now() });
            }
        }
        Ok(None)
    }

    /// Keeps the keys among the last request's HTTP `headers` out of its error.
    pub fn mask_headers(&mut self, headers: Json<'_>) {
        self.credentials.add_headers(headers);
    }

    /// Records more of the reply to the request `number`, unless a later request has taken its place.
    pub fn reply(&mut self, number: u64, status: Option<u64>, bytes: &[u8], has_ended: bool) {
        let Some(exchange) = self.open_exchange().filter(|_| number == self.session.number) else { return };
        let is_error = status.or(exchange.status) >= Some(400);
        let bytes: &[u8] = match is_error {
            true if self.credentials.has_secrets() => &self.credentials.whole_error(bytes, has_ended),
            false if !self.credentials.is_empty() => &self.credentials.whole_payloads(bytes, has_ended),
            _ => bytes,
        };
        if !has_ended && (is_error || !may_finish(&exchange.unfinished, bytes)) {
            return self.write_bytes(status, None, bytes);
        }
        let body: Cow<[u8]> =
            if exchange.unfinished.is_empty() { bytes.into() } else { [&exchange.unfinished, bytes].concat().into() };
        if has_ended {
            let error_status = status.or(exchange.status).filter(|_| is_error);
            let line = end_line(exchange, &body, error_status, self.credentials);
            let retried = self.retry_until.map(|until| line.json().with(&[("retryUntil", &until)]));
            return self.write(retried.unwrap_or(line));
        }
        let mut payloads = Vec::new();
        let rest = split(&body, false, &mut |payload| {
            payloads.push(exchange.dialect.without_echo(payload).as_ref().map_or(payload, JsonBuf::json).to_buf());
        });
        let has_moved = rest.len() < body.len();
        self.write_bytes(status, has_moved.then_some(&payloads), if has_moved { rest } else { bytes });
    }

    /// Like [`reply`](Self::reply) for the last bytes. It also records how long to expect an SDK's retry, if the server
    /// was busy or faulty, or the connection failed. `retry_after` is the wait that the server asked for, in
    /// milliseconds.
    pub fn last_bytes(&mut self, number: u64, status: Option<u64>, bytes: &[u8], retry_after: Option<f64>) {
        let may_retry = |exchange: &&Exchange| match status.or(exchange.status) {
            Some(status) => matches!(status, 408 | 409 | 429 | 500..),
            None => bytes.is_empty() && exchange.payloads.is_empty() && exchange.unfinished.is_empty(),
        };
        let wait = RETRY_MS + retry_after.unwrap_or(0.0).clamp(0.0, MAX_RETRY_AFTER_MS) as i64;
        let retried = self.open_exchange().filter(may_retry).filter(|_| self.session.scope.is_none());
        self.retry_until = retried.map(|_| clock::now().saturating_add(wait));
        self.reply(number, status, bytes, true);
    }

    /// Records a tool's result that no request has shown yet.
    pub fn result(&mut self, call_id: &str, content: &str, failed: bool) -> Result<()> {
        let answer = |exchange: &Exchange| {
            // A host may run a call while the reply that made it still streams.
            exchange.result_for(&end_so_far(exchange).json().get("messages").items(), call_id, content, failed)
        };
        let message = self.session.exchange.as_ref().and_then(answer).ok_or_else(|| {
            let why = format_args!("the current reply has no call {:?} that text can answer", clip(call_id, 80));
            ErrorKind::InvalidArgument.because(why)
        })?;
        self.write(object! { "type": "result", "time": clock::now(), "message": message });
        Ok(())
    }

    /// Begins a turn of the host's. One that this handle was recording without a scope is over.
    pub fn begin(&mut self) {
        self.end("completed", None);
        self.write(object! { "type": "turn", "time": clock::now() });
        self.claim.number = Some(self.session.claims + 1);
    }

    /// Ends the turn that this handle records. Unless `outcome` is `interrupted`, a last reply that failed overrides
    /// it.
    pub fn end(&mut self, outcome: &str, error: Option<&str>) {
        let (session, exchange) = (self.session, self.session.exchange_of_turn());
        let last = exchange.map(end_so_far).unwrap_or_default();
        let [last_outcome, last_error, retry_until] = last.json().pick(["outcome", "error", "retryUntil"]);
        if !self.has_turn() || !(session.is_busy() || retry_until.int() > Some(clock::now())) {
            return;
        }
        let (last_outcome, last_error) = (last_outcome.str(), last_error.str());
        let is_abandoned = session.scope.is_none() && exchange.is_some_and(|it| !it.unanswered().is_empty());
        let (outcome, error) = match (outcome, last_outcome.as_deref()) {
            ("interrupted", _) => (outcome, None),
            (_, Some("error")) => ("error", last_error.as_deref()),
            ("error", _) => (outcome, Some(error.unwrap_or("the agent failed"))),
            (_, Some(limit @ ("max-tokens" | "blocked"))) => (limit, None),
            (_, None | Some("completed")) if !is_abandoned => (outcome, None),
            _ => ("interrupted", None),
        };
        let error = error.map(|error| clip(&self.credentials.mask(error), MAX_ERROR_CHARS).into_owned());
        self.end_open_reply();
        self.write(object! { "type": "turn-end", "time": clock::now(), "outcome": outcome, "error": error });
    }

    /// Ends a turn that nobody records any more.
    pub fn end_orphaned(&mut self) {
        if self.session.is_busy() {
            self.end_open_reply();
            self.write(object! { "type": "reopened", "time": clock::now() });
        }
    }

    fn open_exchange(&self) -> Option<&'l Exchange> {
        self.session.exchange.as_ref().filter(|exchange| exchange.end.is_none())
    }

    fn end_open_reply(&mut self) {
        self.reply(self.session.number, None, &[], true);
    }

    fn write_bytes(&mut self, status: Option<u64>, payloads: Option<&[JsonBuf]>, rest: &[u8]) {
        let (time, rest) = (clock::now(), encode_bytes(rest));
        self.write(object! { "type": "bytes", "time": time, "status": status, "payloads": payloads, "rest": rest });
    }

    fn write(&mut self, line: impl Encode) {
        if mem::take(&mut self.needs_header) {
            self.write(object! { "type": "wire", "version": VERSION, "time": clock::now() });
        }
        line.encode(&mut self.lines);
        self.lines.push(b'\n');
    }
}
