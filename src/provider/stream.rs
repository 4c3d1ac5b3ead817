//! Folding the payloads of a stream into a reply, with the dialect's `Decoder`. Keep-alives, errors and unknown
//! payloads are handled here, alike for every provider.
//!
//! The `message` that `accumulate` returns equals what the official SDK accumulates, less what the API would refuse: a
//! cut-off call, reasoning that is unsigned or that nothing follows, the thinking and calls before a `fallback` block,
//! blank text, and a trailing half of a character. Of audio it keeps the id.

use super::answer::{Answer, Decoded, Decoder, Progress};
use super::dialect::Dialect;
use super::recognise;
use crate::error::{ErrorKind, Result};
use crate::json::{FromJson, Json, JsonBuf, OrNull, Output, is_blank, object};
use crate::model::PartialReply;

/// A stream as an argument: its payloads, or a whole response.
#[derive(Default)]
pub struct Payloads<'a> {
    list: Vec<Json<'a>>,
    /// It was one object, so it has to be a whole response.
    is_bare: bool,
}

impl<'a> FromJson<'a> for Payloads<'a> {
    const EXPECTED: &'static str = "an array of payloads, or a whole response";

    fn from_json(json: Json<'a>) -> Option<Self> {
        let is_bare = json.is_object();
        Some(Self { list: if is_bare { vec![json] } else { Vec::from_json(json)? }, is_bare })
    }
}

/// One reply, as far as its payloads have been pushed.
pub struct Stream {
    dialect: &'static dyn Dialect,
    decoder: Box<dyn Decoder>,
    reply: PartialReply,
    pub progress: Progress,
    /// The server has begun to answer.
    pub has_begun: bool,
    /// How many payloads were not understood.
    pub skipped: usize,
}

/// `{message, complete, usage, stopReason, skipped}`.
pub fn accumulate(dialect: &'static dyn Dialect, payloads: &Payloads<'_>) -> Result<Output<'static>> {
    let stream = Stream::of(dialect, payloads)?;
    let (Answer { messages, .. }, progress) = (stream.answer()?, &stream.progress);
    let is_list = dialect.vocabulary().replies_with_list && !messages.is_empty();
    let no_reason = if progress.has_failed { Json::trusted(r#""error""#) } else { Json::NULL };
    Ok(Output::of(object! {
        "message": if is_list { JsonBuf::of(&messages) } else { JsonBuf::of(messages.first()) },
        "complete": progress.is_complete,
        "usage": OrNull(&progress.usage),
        "stopReason": progress.stop_reason.json().or(no_reason),
        "skipped": stream.skipped,
    }))
}

impl Stream {
    pub fn new(dialect: &'static dyn Dialect) -> Self {
        let (decoder, reply, progress) = (dialect.decoder(), PartialReply::default(), Progress::default());
        Self { dialect, decoder, reply, progress, has_begun: false, skipped: 0 }
    }

    pub fn of(dialect: &'static dyn Dialect, payloads: &Payloads<'_>) -> Result<Self> {
        let mut stream = Self::new(dialect);
        for (nth, payload) in payloads.list.iter().enumerate() {
            stream.push(*payload).map_err(|error| error.within(format_args!("stream payload {nth}")))?;
        }
        // In JavaScript, an iterator or an SDK's stream that is passed unread becomes such an object.
        if payloads.is_bare && !stream.has_begun && !stream.progress.has_failed {
            let why = format_args!("a stream must be {}; this object is neither", Payloads::EXPECTED);
            return Err(ErrorKind::InvalidArgument.because(why));
        }
        Ok(stream)
    }

    pub fn push(&mut self, payload: Json<'_>) -> Result<()> {
        match self.decoder.decode(payload, &mut self.reply, &mut self.progress) {
            Decoded::Reply => self.has_begun = true,
            Decoded::Ignored => {}
            Decoded::Unknown if is_keep_alive(payload) => {}
            Decoded::Unknown if is_error(payload) => self.progress.has_failed = true,
            Decoded::Unknown => {
                recognise::check_payload(self.dialect, payload)?;
                self.skipped += 1;
            }
        }
        Ok(())
    }

    pub fn reply(&self) -> &PartialReply {
        &self.reply
    }

    /// Like [`answer`](Self::answer), but nothing of an attempt that failed, and only what a request could hold.
    pub fn sendable(&self) -> Result<Answer<'_>> {
        let answer = if self.progress.has_failed { Answer::default() } else { self.answer()? };
        for node in &answer.messages {
            recognise::check_shape(self.dialect, node).map_err(|error| error.within("the stream's reply"))?;
        }
        Ok(answer)
    }

    pub fn answer(&self) -> Result<Answer<'_>> {
        let mut answer = self.decoder.answer(&self.reply, &self.progress);
        for node in &mut answer.messages {
            recognise::check_message(self.dialect, "stream", self.dialect.role(node), node)?;
            node.mend();
        }
        Ok(answer)
    }
}

fn is_keep_alive(payload: Json<'_>) -> bool {
    let kind = payload.get("type");
    let is_filler = payload.str().is_some_and(|text| text == "[DONE]" || is_blank(&text));
    is_filler || payload.is_nullish() || payload.compact() == "{}" || kind.is("ping") || kind.is("keepalive")
}

fn is_error(payload: Json<'_>) -> bool {
    let [kind, error] = payload.pick(["type", "error"]);
    kind.is("error") || !error.is_nullish()
}
