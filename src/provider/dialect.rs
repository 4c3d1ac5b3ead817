//! What the shared code needs to know of one provider's API.

use std::borrow::Cow;

use super::answer::Decoder;
use super::outgoing::Outgoing;
use super::request::{Purpose, Request};
use super::tree::Node;
use crate::json::Json;
use crate::model::Call;

pub trait Dialect: Sync {
    /// The value of `provider` that selects it.
    fn name(&self) -> &'static str;
    /// What its makers call the API.
    fn api(&self) -> &'static str;
    fn roles(&self) -> &'static [&'static str];
    fn max_messages(&self) -> usize {
        usize::MAX
    }

    /// Something in a request body that only this dialect has, in words for an error.
    fn sign_in_body(&self, body: &Node<'_>) -> Option<&'static str>;
    fn sign_in_message(&self, message: &Node<'_>) -> Option<&'static str>;
    fn sign_in_payload(&self, payload: Json<'_>) -> Option<&'static str>;

    /// The calls in a message that the client has to answer.
    fn calls<'n>(&self, message: &'n Node<'_>) -> Vec<Call<'n>>;
    /// The ids of the calls that a message answers.
    fn results<'a>(&self, message: &Node<'a>) -> Vec<Cow<'a, str>>;

    fn decoder(&self) -> Box<dyn Decoder>;

    /// A log's conversation as a request body.
    fn encode<'a>(&self, conversation: Outgoing<'a>) -> Node<'a>;
    /// A reply that is only `text`.
    fn encode_reply<'a>(&self, text: Node<'a>) -> Node<'a>;

    /// Repairs whatever the provider would refuse, and reports it.
    fn apply_rules(&self, request: &mut Request<'_>, purpose: Purpose);
    /// Removes what would make the model call a tool, and so keep it from answering.
    fn allow_words(&self, body: &mut Node<'_>);
}
