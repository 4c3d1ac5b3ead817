//! The `end` line of a wire log, which holds a reply's outcome and its assembled messages.
//!
//! The payloads are folded here, so a reader of the log gets the reply without decoding the stream. Threads make their
//! `reply` line from it too.

use super::credentials::Credentials;
use super::framing::split;
use crate::clock;
use crate::format::wire::session::Exchange;
use crate::json::{Json, JsonBuf, clip, object};
use crate::provider::{Dialect, Stop, Stream};

/// An error's text is clipped to this. A server's error page can be long, and its start has the cause.
pub const MAX_ERROR_CHARS: usize = 1000;

/// The payloads of a reply that came before its last bytes.
pub struct Delivered<'a> {
    pub dialect: &'static dyn Dialect,
    pub payloads: &'a [JsonBuf],
    /// Looks up a numeric member of the request, such as `max_output_tokens`.
    pub limit: &'a dyn Fn(&str) -> Option<u64>,
}

pub fn end_line(exchange: &Exchange, body: &[u8], error_status: Option<u64>, credentials: &Credentials) -> JsonBuf {
    let limit = |member: &str| exchange.member(member)?.json().count();
    Delivered { dialect: exchange.dialect, payloads: &exchange.payloads, limit: &limit }.end_line(
        body,
        error_status,
        credentials,
    )
}

impl Delivered<'_> {
    /// `body` is the last bytes of the reply. With an `error_status`, they are the body of an error, not payloads.
    pub fn end_line(&self, body: &[u8], error_status: Option<u64>, credentials: &Credentials) -> JsonBuf {
        let (dialect, time) = (self.dialect, clock::now());
        let failure = |error: &str, status: Option<u64>| {
            let error = credentials.mask(error);
            let error = clip(&error, MAX_ERROR_CHARS);
            JsonBuf::of(object! { "type": "end", "time": time, "outcome": "error", "status": status, "error": error })
        };
        if let Some(status) = error_status {
            let text = String::from_utf8_lossy(body);
            let message = Json::parse(&text).ok().and_then(error_in).unwrap_or(text.trim().into());
            return failure(&if message.is_empty() { format!("HTTP status {status}") } else { message }, error_status);
        }
        let (mut stream, mut id, mut error) = (Stream::new(dialect), None, None);
        let mut take = |payload: Json<'_>| {
            let pushed = stream.push(payload).map_err(|refusal| refusal.to_string());
            id = id.take().or_else(|| dialect.reply_id(payload).filter(|_| stream.has_begun).map(Json::to_buf));
            if error.is_none() && (stream.progress.has_failed || !stream.has_begun) {
                error = pushed.err().or_else(|| error_in(payload));
            }
        };
        self.payloads.iter().for_each(|payload| take(payload.json()));
        split(body, true, &mut take);
        let progress = &stream.progress;
        let answer = match stream.answer() {
            Ok(_) if progress.has_failed || (error.is_some() && !stream.has_begun) => {
                return failure(&error.unwrap_or("the server gave up on the reply".into()), None);
            }
            Ok(answer) => answer,
            Err(refusal) => return failure(refusal.message(), None),
        };
        let reason = progress.stop_reason.json().str().unwrap_or_default();
        let vocabulary = dialect.vocabulary();
        let counts = vocabulary.output_tokens.iter().map(|key| progress.usage.json().get(key));
        let output_tokens = counts.fold(Json::ABSENT, Json::or).count();
        let limit = vocabulary.unreported_limit.and_then(self.limit);
        let outcome = match dialect.stop(&reason) {
            _ if !progress.is_complete => "interrupted",
            Stop::Finished if limit.is_some() && output_tokens >= limit => "max-tokens",
            Stop::Finished => "completed",
            Stop::Length => "max-tokens",
            Stop::Refused => "blocked",
            Stop::Paused => "paused",
            Stop::CutOff => "cut-off",
        };
        let reason = matches!(outcome, "paused" | "cut-off").then(|| clip(&reason, 80));
        let line = JsonBuf::of(object! {
            "type": "end", "time": time, "outcome": outcome, "stopReason": reason, "id": id, "messages": &answer.messages,
            "reasoning": Some(&answer.unsent.reasoning).filter(|text| !text.is_empty()),
            "inputTokens": progress.input_tokens, "outputTokens": output_tokens,
        });
        line.json().to_buf()
    }
}

/// The line that has ended the reply, or that would end it now.
pub fn end_so_far(exchange: &Exchange) -> JsonBuf {
    exchange.end.clone().unwrap_or_else(|| end_line(exchange, &[], None, &Credentials::default()))
}

/// The message of an error, in the shape of any provider.
fn error_in(body: Json<'_>) -> Option<String> {
    let body = body.items().first().copied().unwrap_or(body);
    let [error, message, response] = body.pick(["error", "message", "response"]);
    let error = error.or(response.get("error"));
    error.get("message").or(error).or(message).str().map(String::from)
}
