//! Folding the payloads of a stream.

use std::borrow::Cow;

use super::answer::{Answer, Decoder};
use super::dialect::Dialect;
use super::recognise;
use crate::error::{ErrorKind, Result};
use crate::json::{Json, Output};
use crate::model::PartialReply;

pub struct Stream {
    dialect: &'static dyn Dialect,
    decoder: Box<dyn Decoder>,
    reply: PartialReply,
}

/// `{message, complete}`.
pub fn accumulate(dialect: &'static dyn Dialect, payloads: &[Json<'_>]) -> Result<Output<'static>> {
    Ok(Output::of(Stream::of(dialect, payloads)?.answer()?))
}

impl Stream {
    pub fn of(dialect: &'static dyn Dialect, payloads: &[Json<'_>]) -> Result<Self> {
        let is_unparsed = |text: Cow<str>| ["{", "data:", "event:"].iter().any(|start| text.starts_with(start));
        if let Some(nth) = payloads.iter().position(|payload| payload.str().is_some_and(is_unparsed)) {
            let why = format_args!("stream payload {nth} is a string; pass the JSON after each `data:` as an object");
            return Err(ErrorKind::BadInput.because(why));
        }
        recognise::check_payloads(dialect, payloads)?;
        let mut stream = Self { dialect, decoder: dialect.decoder(), reply: PartialReply::default() };
        payloads.iter().for_each(|payload| stream.decoder.decode(*payload, &mut stream.reply));
        Ok(stream)
    }

    pub fn answer(&self) -> Result<Answer<'_>> {
        let mut answer = self.decoder.answer(&self.reply);
        recognise::check_answer(self.dialect, &answer.message)?;
        answer.message.mend();
        Ok(answer)
    }
}
