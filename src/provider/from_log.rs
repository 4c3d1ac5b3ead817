//! A side request from a session log.

use super::answer::settled;
use super::calls::{Missing, Waiting};
use super::dialect::Dialect;
use super::outgoing::Outgoing;
use super::recognise::read_request;
use super::request::{Message, Role};
use super::side::Question;
use super::tree::{self, Node};
use crate::error::Result;
use crate::json::{Json, Output};
use crate::live::LiveChunk;
use crate::log::Events;
use crate::model::{Conversation, Voice};
use crate::side::reply_in_flight;

/// `{request, repairs}`. Unlike a fork, it keeps a turn whose calls are running: here they can have placeholders.
pub fn log_side_request(
    dialect: &dyn Dialect,
    events: Events<'_, '_>,
    live: &[LiveChunk<'_>],
    base: Json<'_>,
    question: Question,
) -> Result<Output<'static>> {
    let conversation = Conversation::read(events)?;
    let is_mid_step = conversation.is_mid_step;
    let mut body = dialect.encode(Outgoing::of(conversation, base)?);
    override_with(base, &mut body);

    let mut request = read_request(dialect, body).map_err(|error| error.within("`base`"))?;
    if is_mid_step {
        let from = request.messages.iter().rposition(|message| message.role == Role::Assistant);
        request.waiting = from.map(|from| Waiting { from, reason: Missing::Running });
    }
    let streaming = settled(&reply_in_flight(events, live).said(Voice::Text));
    if !streaming.is_blank() {
        let answer = Message::new(request.messages.len(), dialect.encode_reply(streaming));
        request.messages.push(Message { streamed: true, ..answer });
    }
    // The result cannot borrow from the log, whose lock is released before it is copied out.
    Ok(question.ask(dialect, request)?.parts().collect::<Vec<_>>().concat().into())
}

fn override_with<'a>(base: Json<'a>, body: &mut Node<'a>) {
    let members = base.entries().into_iter().filter_map(|(key, value)| Some((key.str()?, value)));
    let members = members.filter(|(key, _)| key != "messages" && key != "model");
    let (known, new): (Vec<_>, Vec<_>) = members.partition(|(key, _)| body.get(key).exists());
    known.iter().for_each(|(key, _)| body.remove(key));
    for (key, value) in known.into_iter().chain(new).filter(|(_, value)| !value.is_nullish()) {
        body.add(key, tree::open(value));
    }
}
