//! An item that is kept to be sent as SSE, with what it means to a client that comes in after it.

use crate::json::{JsonBuf, Text};
use crate::model::{Call, Voice};

pub struct Recorded {
    pub offset: u64,
    pub effect: Effect,
    pub event: JsonBuf,
}

#[derive(PartialEq)]
pub enum Effect {
    None,
    /// A client needs this item to make sense of those that follow, until its scope is closed.
    Opens(Scope),
    Closes(Scope),
    /// A piece of text, under this key. Neighbours can be sent as one.
    Says(Voice, &'static str),
    /// The last text is closed, and void.
    Withdraws,
}

#[derive(PartialEq, Eq, Hash)]
pub enum Scope {
    Turn,
    Said(Voice),
    /// What AG-UI puts around a reasoning message.
    ReasoningPhase,
    Call(Text<'static>),
}

impl Scope {
    pub fn call(call: Call<'_>) -> Self {
        Self::Call(call.id.text().unwrap_or_default().into_owned())
    }
}

impl Recorded {
    pub fn starts_turn(&self) -> bool {
        self.effect == Effect::Opens(Scope::Turn)
    }

    pub fn ends_turn(&self) -> bool {
        self.effect == Effect::Closes(Scope::Turn)
    }

    /// Whether it is the start, a piece or the end of a reply's text.
    pub fn is_of_text(&self) -> bool {
        matches!(
            self.effect,
            Effect::Opens(Scope::Said(Voice::Text))
                | Effect::Says(Voice::Text, _)
                | Effect::Closes(Scope::Said(Voice::Text))
        )
    }
}
