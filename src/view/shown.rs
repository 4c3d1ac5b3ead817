//! A reply that streams, is retried and settles, told so that each of its words shows once.

use super::items::Items;
use super::moment::{Block, Moment, Piece};
use crate::json::Text;
use crate::model::{EmbeddedStream, LiveEvent, Part, PartialReply, Step, StreamEvent, Voice};

/// What has been shown of the request in flight.
#[derive(Default)]
pub struct Shown {
    reply: PartialReply,
    reasoning_units: usize,
    /// The text block that a display of the transcript has open.
    active: Option<Block>,
}

impl Shown {
    /// Takes in the chunk of an `assistant/chunk`.
    pub fn chunk(&mut self, step: Step, event: &StreamEvent<'_>, out: &mut Items) {
        if let Some((voice, text)) = event.spoken() {
            out.tell(Moment::Piece(self.show(Block { voice, step }, text)));
        } else if matches!(event, StreamEvent::Restart) {
            self.reset(out);
        }
    }

    /// Takes in the deltas that a message or an attempt embeds.
    pub fn stream(&mut self, step: Step, stream: EmbeddedStream<'_>, out: &mut Items) {
        stream.each_spoken(|time, voice, text| out.tell_delta(time, self.show(Block { voice, step }, text)));
    }

    /// Tells chunks that are not in the log, and so leave no trace here.
    pub fn preview<'a>(&self, step: Step, chunks: impl Iterator<Item = LiveEvent<'a>>, out: &mut Items) {
        let mut ahead = Self { reasoning_units: self.reasoning_units, ..Self::default() };
        for LiveEvent { time, event, .. } in chunks {
            if let Some((voice, text)) = event.spoken() {
                out.tell_delta(time, ahead.show(Block { voice, step }, text));
            }
        }
    }

    /// Brings what is shown up to the `parts` of the finished message.
    pub fn settle<'a>(&mut self, step: Step, parts: &[Part<'a>], out: &mut Items) {
        let text = Text::join(parts.iter().filter_map(|part| part.words()?.text()), "");
        let thought = |part: &Part<'a>| if let Part::Reasoning { text, .. } = part { text.text() } else { None };
        if text.strip_prefix(&self.reply.said(Voice::Text)).is_none() {
            self.take_back(out);
        }
        for (voice, said) in
            [(Voice::Reasoning, &Text::join(parts.iter().filter_map(thought), "")), (Voice::Text, &text)]
        {
            if let Some(rest) = said.strip_prefix(&self.reply.said(voice)).filter(|rest| !rest.is_empty()) {
                out.tell(Moment::Piece(self.piece(Block { voice, step }, &rest)));
            }
        }
        if !text.is_empty() {
            out.tell(Moment::Reply(&text));
        }
        self.forget();
    }

    /// Voids whatever is shown.
    pub fn reset(&mut self, out: &mut Items) {
        if self.reply.parts().next().is_some() {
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
        self.reply.unsay(Voice::Text);
    }

    fn end_block(&mut self, wiped: bool, out: &mut Items) {
        if let Some(block) = self.active.take() {
            out.tell(Moment::Close { block, wiped });
        }
    }

    fn show<'a>(&mut self, block: Block, text: &'a Text<'a>) -> Piece<'a> {
        self.reply.say(block.voice, text);
        self.piece(block, text)
    }

    fn piece<'a>(&mut self, block: Block, text: &'a Text<'a>) -> Piece<'a> {
        if block.voice == Voice::Reasoning {
            self.reasoning_units += text.utf16_len();
        }
        self.active = Some(block);
        Piece { block, text, reasoning_units: self.reasoning_units }
    }
}
