//! Reading the reply to a thread's request as its bytes arrive, and making the lines that end the reply and the turn.
//!
//! It shares the recorder's framing and `end` line, so a reply has the same outcome here as in a wire log.

use super::request::Body;
use crate::clock;
use crate::format::thread::Turn;
use crate::json::{Encode, Json, JsonBuf, OrNull, Text, is_blank, object};
use crate::model::{PartialReply, Voice};
use crate::provider::Stream;
use crate::recorder::{Credentials, Delivered, may_finish, split};

/// The reason and the sentence for an answer that is whole and blank.
pub const NO_TEXT: (&str, &str) = ("no-text", "the model's answer has no text");

/// A reply that is being read, with the request that it answers.
pub struct Reply {
    pub request: Body,
    pub status: Option<u64>,
    /// The HTTP body so far. After a hot swap, the fields below are rebuilt from it.
    pub bytes: Vec<u8>,
    /// How many of those have been cut into payloads.
    cut: usize,
    stream: Stream,
    /// The reasoning (0) and the text (1) that have been passed on, as the stream has them. New text is what follows
    /// these.
    shown: [Text<'static>; 2],
    /// The same two as valid UTF-8, for the host and the log.
    pub texts_so_far: [String; 2],
    /// When a `text` line was last logged, in milliseconds since 1970.
    pub logged_at: i64,
}

impl Reply {
    pub fn to(request: Body) -> Self {
        let (stream, (shown, texts_so_far)) = (Stream::new(request.dialect), Default::default());
        Self { request, status: None, bytes: Vec::new(), cut: 0, stream, shown, texts_so_far, logged_at: 0 }
    }

    fn error_status(&self) -> Option<u64> {
        self.status.filter(|status| !(200..300).contains(status))
    }

    /// Adds more `bytes` of the body, and decodes the payloads that they complete.
    pub fn take(&mut self, status: Option<u64>, bytes: &[u8]) {
        self.status = status.or(self.status);
        let may_be_whole = may_finish(&self.bytes[self.cut..], bytes) && self.error_status().is_none();
        self.bytes.extend_from_slice(bytes);
        if may_be_whole {
            // An error can be dropped here: `end` decodes all the bytes again, and decides the outcome.
            let rest = split(&self.bytes[self.cut..], false, &mut |payload| drop(self.stream.push(payload)));
            self.cut = self.bytes.len() - rest.len();
            append_new_text(&mut self.shown, &mut self.texts_so_far, self.stream.reply());
        }
    }

    /// The `reply` line, which holds the whole reply. The keys among the request's `headers` are kept out of an error.
    pub fn end(&mut self, headers: Json<'_>) -> JsonBuf {
        let (dialect, body) = (self.request.dialect, self.request.json.json());
        let limit = |member: &str| body.get(member).count();
        let delivered = Delivered { dialect, payloads: &[], limit: &limit };
        let mut line = delivered.end_line(&self.bytes, self.error_status(), &Credentials::default());
        if line.json().has("error") {
            let mut credentials = Credentials::of(dialect, body);
            credentials.add_headers(headers);
            line = delivered.end_line(&self.bytes, self.error_status(), &credentials);
        }
        // A last event may lack its blank line, and some servers give the text only there.
        let mut whole = PartialReply::default();
        let messages = dialect.decode(line.json().get("messages").items()).messages;
        messages.iter().flat_map(|message| &message.parts).for_each(|part| whole.add_part(*part));
        append_new_text(&mut self.shown, &mut self.texts_so_far, &whole);
        line.json().with(&[("type", &"reply"), ("reasoning", &Json::ABSENT), ("id", &Json::ABSENT)])
    }

    /// Its bytes as they may be stored. A server may repeat the request in them.
    pub fn bytes_without_credentials(&self) -> Vec<u8> {
        // A refusal of the key may quote it, and the host gives the headers to mask only with the reply's end.
        if matches!(self.status, Some(401 | 403)) {
            return Vec::new();
        }
        let credentials = Credentials::of(self.request.dialect, self.request.json.json());
        let chunks = self.bytes.utf8_chunks();
        chunks.flat_map(|chunk| [credentials.mask(chunk.valid()).as_bytes(), chunk.invalid()].concat()).collect()
    }
}

/// Appends to `shown` and `texts_so_far` whatever reasoning and text `reply` has beyond `shown`.
fn append_new_text(shown: &mut [Text<'static>; 2], texts_so_far: &mut [String; 2], reply: &PartialReply) {
    for ((voice, shown), texts_so_far) in [Voice::Reasoning, Voice::Text].into_iter().zip(shown).zip(texts_so_far) {
        let whole = reply.text_of(voice);
        if let Some(more) = whole.without_trailing_half().strip_prefix(shown) {
            *texts_so_far += &more.lossy();
            shown.push(&more);
        }
    }
}

/// The line that ends a turn. `reason` is why it has no whole answer, with a sentence on that.
pub fn end_line<'a>(outcome: &'a str, reason: Option<(&'a str, &'a str)>) -> impl Encode + 'a {
    let (reason, message) = (OrNull(reason.map(|it| it.0)), OrNull(reason.map(|it| it.1)));
    object! { "type": "end", "time": clock::now(), "outcome": outcome, "reason": reason, "message": message }
}

/// The same for a turn whose last reply leads to no other request. `has_calls` is whether that calls a tool.
pub fn ending(turn: &Turn, has_calls: bool) -> JsonBuf {
    let [outcome, error, status, stop] = turn.reply.json().pick(["outcome", "error", "status", "stopReason"]);
    let (outcome, error) = (outcome.unquoted().unwrap_or_default(), error.str().unwrap_or_default());
    let early = format!("the server ended the answer early, for the reason `{}`", stop.str().unwrap_or_default());
    let reason = match outcome {
        "completed" if has_calls => Some(("no-text", "the model went on calling tools, and gave no answer in words")),
        "completed" if is_blank(&turn.words) => Some(NO_TEXT),
        "completed" => None,
        "error" => Some(("server-error", &*error)),
        "blocked" => Some(("blocked", "the model or its provider declined to answer")),
        "max-tokens" => Some(("cut-off", "the answer stopped at its limit of tokens")),
        "paused" | "cut-off" => Some(("cut-off", &*early)),
        _ => Some(("interrupted", "the stream ended before the answer was whole")),
    };
    JsonBuf::of(end_line(outcome, reason)).json().with(&[("status", &status), ("stopReason", &stop)])
}
