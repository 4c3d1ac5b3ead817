//! A reply that streams, is retried and settles, told so that each of its words shows once.

use super::items::Items;
use super::moment::{Block, Moment, Piece, Step, Voice};
use crate::json::{Json, Text};
use crate::log::{self, Delta};

/// What has been shown of the request in flight.
#[derive(Default)]
pub struct Reply {
    text: Text<'static>,
    reasoning: Text<'static>,
    reasoning_units: usize,
    /// The text block that a display of the transcript has open.
    active: Option<Block>,
}

impl Reply {
    /// Takes in the chunk of an `assistant/chunk`.
    pub fn chunk(&mut self, step: Step, chunk: Json<'_>, out: &mut Items) {
        match spoken(chunk) {
            Some((voice, text)) => out.tell(Moment::Piece(self.show(Block { voice, step }, &text))),
            // A retry need not log anything else.
            None if log::is_failed_finish(chunk) => self.reset(out),
            None => {}
        }
    }

    /// Takes in the deltas that a message or an attempt embeds.
    pub fn stream(&mut self, step: Step, stream: Json<'_>, out: &mut Items) {
        for (time, chunk) in log::stream_chunks(stream) {
            if let Some((voice, text)) = spoken(chunk.json()) {
                out.tell_delta(time, self.show(Block { voice, step }, &text));
            }
        }
    }

    /// Tells timed chunks that are not in the log, and so leave no trace here.
    pub fn preview<'a>(&self, step: Step, chunks: impl Iterator<Item = (i64, Json<'a>)>, out: &mut Items) {
        let mut ahead = Self { reasoning_units: self.reasoning_units, ..Self::default() };
        for (time, (voice, text)) in chunks.filter_map(|(time, chunk)| Some((time, spoken(chunk)?))) {
            out.tell_delta(time, ahead.show(Block { voice, step }, &text));
        }
    }

    /// Brings what is shown up to the `content` of the finished message.
    pub fn settle(&mut self, step: Step, content: Json<'_>, out: &mut Items) {
        let (mut text, mut reasoning) = (Text::default(), Text::default());
        for [kind, more] in content.items().into_iter().map(|block| block.pick(["type", "text"])) {
            match (kind.str().as_deref(), more.text()) {
                (Some("text"), Some(more)) => text.push(&more),
                (Some("reasoning"), Some(more)) => reasoning.push(&more),
                _ => {}
            }
        }
        if text.strip_prefix(&self.text).is_none() {
            self.take_back(out);
        }
        let rests = [reasoning.strip_prefix(&self.reasoning), text.strip_prefix(&self.text)];
        for (voice, rest) in [Voice::Reasoning, Voice::Reply].into_iter().zip(rests) {
            if let Some(rest) = rest.filter(|rest| !rest.is_empty()) {
                out.tell(Moment::Piece(self.show(Block { voice, step }, &rest)));
            }
        }
        if !text.is_empty() {
            out.tell(Moment::Reply(&text));
        }
        self.forget();
    }

    /// Voids whatever is shown.
    pub fn reset(&mut self, out: &mut Items) {
        if !self.text.is_empty() || !self.reasoning.is_empty() {
            self.take_back(out);
            self.forget();
        }
    }

    pub fn close(&mut self, out: &mut Items) {
        self.end_block(false, out);
    }

    /// Notes that a display has closed the active block by itself, as it does for any new block or turn.
    pub fn closed(&mut self) {
        self.active = None;
    }

    /// Starts on another request, leaving what is shown where it is.
    pub fn forget(&mut self) {
        *self = Self { active: self.active, ..Self::default() };
    }

    fn take_back(&mut self, out: &mut Items) {
        self.end_block(true, out);
        out.tell(Moment::Reset);
        self.text = Text::default();
    }

    fn end_block(&mut self, wiped: bool, out: &mut Items) {
        if let Some(block) = self.active.take() {
            out.tell(Moment::Close { block, wiped });
        }
    }

    fn show<'a>(&mut self, block: Block, text: &'a Text<'a>) -> Piece<'a> {
        match block.voice {
            Voice::Reply => self.text.push(text),
            Voice::Reasoning => {
                self.reasoning.push(text);
                self.reasoning_units += text.utf16_len();
            }
        }
        self.active = Some(block);
        Piece { block, text, reasoning_units: self.reasoning_units }
    }
}

/// What `chunk` adds to what the model has said, if anything.
fn spoken(chunk: Json<'_>) -> Option<(Voice, Text<'_>)> {
    let (voice, text) = match Delta::of(chunk)? {
        Delta::Text(text) => (Voice::Reply, text),
        Delta::Reasoning(text) => (Voice::Reasoning, text),
    };
    (!text.is_empty()).then_some((voice, text))
}
