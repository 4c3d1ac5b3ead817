//! What it takes to follow a provider's HTTP traffic, beyond reading one request or one stream.

use super::tree::Node;
use crate::json::{Json, JsonBuf};

pub trait Traffic {
    /// How the paths of its URLs end.
    fn paths(&self) -> &'static [&'static str];

    /// `reason` is empty if a stream ended in good order and gave none.
    fn stop(&self, reason: &str) -> Stop;
    fn output_tokens(&self, usage: Json<'_>) -> Option<u64>;
    /// The member that limits an answer's tokens, if some servers call an answer finished when it has run into that.
    fn unreported_limit(&self) -> Option<&'static str> {
        None
    }

    /// Where a request can hold a credential. Each is a path of members from the body, and passes through any list.
    fn credentials(&self) -> &'static [&'static str];

    /// The id by which a later request can continue the reply, if `payload` has it.
    fn reply_id<'a>(&self, _payload: Json<'a>) -> Option<Json<'a>> {
        None
    }
    /// How `body` refers to a history that the server holds, if it does.
    fn continuation<'a>(&self, _body: Json<'a>) -> Option<Continuation<'a>> {
        None
    }
    /// `payload` without what it repeats of the request, if that is much.
    fn without_echo(&self, _payload: Json<'_>) -> Option<JsonBuf> {
        None
    }

    /// A message that answers the call `id` of `reply` with `text`. `None` if it has no such call, or no text fits it.
    fn result_for<'a>(&self, reply: &Node<'a>, id: &str, text: &str, failed: bool) -> Option<Node<'a>>;
}

/// Why a model stopped.
#[derive(PartialEq, Eq)]
pub enum Stop {
    Finished,
    /// The server waits for the client to send the reply back, and will then go on with it.
    Paused,
    Length,
    Refused,
    /// Any reason that is not known. The providers keep adding ways of ending early, so it is no success.
    CutOff,
}

pub struct Continuation<'a> {
    /// The id of the reply, or of the conversation, that the request carries on.
    pub of: Json<'a>,
    /// Set if that can be carried on only once, so that a side request needs the history written out.
    pub single_use: Option<SingleUse>,
}

pub struct SingleUse {
    /// The member that refers to the history.
    pub member: &'static str,
    /// The members that such a request leaves out, and takes from the one before.
    pub inherited: &'static [&'static str],
}
