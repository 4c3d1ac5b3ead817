//! Reading the lines of a wire log.

use super::credentials;
use super::session::{Session, VERSION};
use super::teller::{NAME, Teller};
use crate::error::{Error, ErrorKind, Reason};
use crate::format::native::records;
use crate::format::records::{each_record, warn};
use crate::format::writer::{Ending, WriterState, set_header};
use crate::json::{Json, JsonBuf};
use crate::log::{Damage, Draft, Format, LastRequest, Line, Reader, SentRequest, Warnings};

pub struct Wire;

const OPENER: &str = r#"{"type""#;
const AMBIGUOUS: &str = "the client has carried two conversations";

impl Format for Wire {
    fn name(&self) -> &'static str {
        NAME
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [kind, version] = line.pick(["type", "version"]);
        kind.is(NAME) && version.exists()
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<WireReader>::default()
    }

    fn last_request(&self, lines: Vec<Line<'_>>) -> LastRequest {
        let mut session = Session::default();
        for row in records(lines, OPENER, &["type"]) {
            // What is wrong with a line was reported when it was first read.
            drop(session.apply(&row.fields[0].str().unwrap_or_default(), row.json));
        }
        let refused =
            |error: Error, reason| LastRequest { refusal: Some(error.with_reason(reason)), ..LastRequest::default() };
        if session.followed.is_ambiguous {
            let why = format_args!("{AMBIGUOUS}, so the answer could come from the wrong one. Give each its own tap");
            return refused(ErrorKind::BadInput.because(why), Reason::AmbiguousConversation);
        }
        let Some(exchange) = session.exchange else {
            let why = "no request to a model has been seen. Does the SDK use the tap's client, and HTTP?";
            return refused(ErrorKind::InvalidArgument.because(why), Reason::NoRequest);
        };
        let status = exchange.end.as_ref().and_then(|end| end.json().get("status").count());
        let missing = Vec::from_iter(exchange.lacks_credentials.then(|| credentials::LEFT_OUT.into()));
        let sent = SentRequest {
            body: exchange.body(),
            later: exchange.reply().into_iter().map(JsonBuf::of).chain(exchange.results.clone()).collect(),
            was_rejected: matches!(status, Some(400 | 422)),
            streaming: exchange.payloads,
            ..SentRequest::default()
        };
        LastRequest { exchange: Some(session.number), ..LastRequest::rebuilt(exchange.dialect.name(), sent, missing) }
    }
}

#[derive(Default)]
pub struct WireReader {
    pub session: Session,
    teller: Teller,
    writer: WriterState,
}

impl Reader for WireReader {
    fn read(&mut self, line: Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        each_record(line, OPENER, &[], warnings, &mut |record, warnings| {
            let [kind, time, version] = record.pick(["type", "time", "version"]);
            let kind = kind.str().unwrap_or_default();
            if kind == NAME && version.count() > Some(VERSION) {
                let why = format_args!("the log has format version {}; this release reads {VERSION}", version.raw());
                let error = ErrorKind::Unsupported.because(why).with_reason(Reason::NewerVersion).at_line(number);
                warnings.damage = Some(Damage { error, is_fatal: true });
            }
            if warnings.damage.is_some() {
                return;
            }
            if !log.header().exists() {
                set_header(log, NAME, time.int().unwrap_or(0), Json::ABSENT);
            }
            if let Err(error) = self.session.apply(&kind, *record) {
                return warn(warnings, number, format_args!("skipped: {error}"));
            }
            let writer = &mut self.writer.writer(log);
            writer.set_time(time.int());
            let continues = self.session.followed.current.as_ref().and_then(|it| it.continues.as_deref());
            match (&*kind, &self.session.exchange) {
                ("request", Some(exchange)) => self.teller.request(writer, exchange, continues),
                ("bytes", Some(exchange)) => self.teller.bytes(writer, exchange),
                ("end", Some(exchange)) => self.teller.end(writer, exchange, *record),
                ("result", Some(exchange)) => {
                    exchange
                        .dialect
                        .decode_message(record.json.get("message"))
                        .iter()
                        .for_each(|it| self.teller.tell(writer, it));
                }
                ("ambiguous", _) => {
                    warn(warnings, number, format_args!("{AMBIGUOUS}, so nothing more is recorded"));
                    writer.end_turn(Ending::Interrupted);
                }
                ("reopened", _) => writer.end_turn(Ending::Interrupted),
                (NAME | "other" | "request" | "bytes" | "end" | "result", _) => {}
                (unknown, _) => warnings.unknown_type(unknown),
            }
        });
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.writer.writer(log).flush();
    }
}
