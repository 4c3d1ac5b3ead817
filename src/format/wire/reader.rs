//! Reading the lines of a wire log.
//!
//! Each line goes first to `Session`, which restores the whole request and tracks the conversation, and then to
//! `Emitter`, which writes the events. The last request is the recorded one, so nothing has to be rebuilt from events.

use super::emitter::{Emitter, NO_RESULT_SENT};
use super::follow::Activity;
use super::session::{Session, VERSION};
use crate::builder::{BuilderState, Ending};
use crate::error::{Error, ErrorKind, Reason};
use crate::format::records::each_record;
use crate::json::{Json, JsonBuf, record};
use crate::log::{self, Draft, Format, LastRequest, Reader, Resolver, SentRequest, Warnings, Withheld};

record! {
    struct Line {
        kind: "type", time: "time", version: "version", message: "message", outcome: "outcome", error: "error",
    }
}

pub struct Wire;

const NAME: &str = "wire";
/// What a side request says if the credentials are not at hand: in another process, or after a swap.
pub const CREDENTIALS_LEFT_OUT: &str = "The credentials in the request's body, such as an MCP server's token, are not saved, and \
are left out. `base` can supply them.";
const AMBIGUOUS: &str = "the client has carried two conversations";

impl Format for Wire {
    fn name(&self) -> &'static str {
        NAME
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [kind, version] = line.pick(["type", "version"]);
        kind.is(NAME) && version.exists()
    }

    fn last_request(&self, reader: &dyn Reader, log: Resolver<'_>) -> LastRequest {
        let Some(WireReader { session, .. }) = reader.as_a() else { return LastRequest::default() };
        let refused =
            |error: Error, reason| LastRequest { refusal: Some(error.with_reason(reason)), ..LastRequest::default() };
        if session.followed.is_ambiguous {
            let why = format_args!(
                "{AMBIGUOUS}, so the answer could come from the wrong one. Name each turn's conversation with `Taps`, or give each its own tap"
            );
            return refused(ErrorKind::BadInput.because(why), Reason::AmbiguousConversation);
        }
        let Some(exchange) = &session.exchange else {
            let why = "no request to a model has been seen. Does the SDK use the tap's client, and HTTP?";
            return refused(ErrorKind::InvalidArgument.because(why), Reason::NoRequest);
        };
        let status = exchange.end.as_ref().and_then(|end| end.json().get("status").count());
        let missing = Vec::from_iter(exchange.lacks_credentials.then(|| CREDENTIALS_LEFT_OUT.into()));
        // Once their turn is over, calls are not running, whether or not they have a result.
        let (reply, is_over) = (exchange.reply(), session.followed.activity == Activity::Idle);
        let unanswered = if is_over { exchange.unanswered() } else { Vec::new() };
        let closed = unanswered.iter().filter_map(|id| exchange.result_for(&reply, id, NO_RESULT_SENT, false));
        let sent = SentRequest {
            body: exchange.body(log.source),
            later: reply.iter().map(JsonBuf::of).chain(exchange.results.clone()).chain(closed).collect(),
            was_rejected: matches!(status, Some(400 | 422)),
            streaming: exchange.payloads.clone(),
            ..SentRequest::default()
        };
        LastRequest { exchange: Some(session.number), ..LastRequest::rebuilt(exchange.dialect.name(), sent, missing) }
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<WireReader>::default()
    }
}

#[derive(Default)]
pub struct WireReader {
    pub session: Session,
    emitter: Emitter,
    builder: BuilderState,
}

impl Reader for WireReader {
    fn read(&mut self, line: log::Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        let read = |&Line { json: record, kind, time, version, message, outcome, error }: &Line<'_>,
                    warnings: &mut Warnings| {
            let kind = kind.str().unwrap_or_default();
            if kind == NAME {
                warnings.refuse_if_newer("log", version, VERSION, number);
            }
            if warnings.damage.is_some() {
                return;
            }
            if !log.header().exists() {
                log.set_header(NAME, time.int().unwrap_or(0), Json::ABSENT);
            }
            if let Err(error) = self.session.apply(log.source, &kind, record) {
                return warnings.line(number, format_args!("skipped: {error}"));
            }
            let builder = &mut self.builder.builder(log);
            builder.set_time(time.int());
            let continues = self.session.followed.current.as_ref().and_then(|it| it.continues.as_deref());
            match (&*kind, &self.session.exchange) {
                ("request", Some(exchange)) => self.emitter.request(builder, exchange, continues),
                ("bytes", Some(exchange)) => self.emitter.bytes(builder, exchange),
                ("end", Some(exchange)) => self.emitter.end(builder, exchange, record),
                ("result", Some(exchange)) => {
                    let results = exchange.dialect.decode([message]).messages;
                    results.iter().for_each(|result| self.emitter.message(builder, result));
                }
                ("ambiguous", _) => {
                    warnings.line(number, format_args!("{AMBIGUOUS}, so nothing more is recorded"));
                    builder.end_turn(Ending::Interrupted);
                }
                ("turn", _) => self.emitter.begin_scope(builder),
                ("turn-end", _) => self.emitter.end_scope(builder, &outcome.str().unwrap_or_default(), error),
                ("reopened", _) => self.emitter.end_scope(builder, "interrupted", Json::ABSENT),
                (NAME | "other" | "request" | "bytes" | "end" | "result", _) => {}
                (unknown, _) => warnings.unknown_type(unknown),
            }
        };
        each_record(&line, r#"{"type""#, warnings, read);
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.builder.builder(log).flush();
    }

    fn withheld(&self) -> Option<Withheld> {
        self.emitter.withheld
    }
}
