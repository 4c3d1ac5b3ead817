//! A side request from a session log. Unlike a fork, it keeps a turn whose calls are running: here they can have
//! placeholders.

use super::ask::{Parent, ask};
use super::options::SideOptions;
use crate::error::{ErrorKind, Reason, Result};
use crate::json::{Encode, Json, Output};
use crate::live::LiveChunk;
use crate::log::{Events, Kind};
use crate::model::{Conversation, Voice};
use crate::provider::answer::{Unsent, settled};
use crate::provider::dialect::Dialect;
use crate::provider::outgoing::Outgoing;
use crate::provider::profile::Profile;
use crate::provider::recognise::read_request;
use crate::provider::report::Rule;
use crate::provider::request::{Message, Origin, Request, Role, last_step};
use crate::provider::tree::{Node, open_part, open_request};
use crate::side::InFlight;

/// The request that an agent last sent, as its log records it.
pub struct Recorded<'a> {
    pub dialect: &'static dyn Dialect,
    pub body: Json<'a>,
    /// The messages that the log has after it, in the same dialect.
    pub later: Vec<Json<'a>>,
    pub input_tokens: Option<u64>,
}

/// The result also has the members `more`.
pub fn log_side_request<'a>(
    dialect: &'static dyn Dialect,
    events: Events<'a, '_>,
    recorded: Option<Recorded<'a>>,
    live: &[LiveChunk<'_>],
    options: &SideOptions<'a>,
    more: &[(&str, &dyn Encode)],
) -> Result<Output<'static>> {
    let (mut request, input_tokens) = match recorded {
        Some(recorded) if recorded.dialect.name() == dialect.name() => resend(recorded, options)?,
        Some(recorded) => (encode(dialect, decode(recorded), options)?, None),
        None => (encode(dialect, Conversation::read(events)?, options)?, None),
    };
    let last = events.last(&[Kind::TurnStart, Kind::TurnEnd, Kind::StepEnd, Kind::AssistantMessage]);
    let is_mid_step = events.open_turn().is_some() && last.is_some_and(|event| event.kind == Kind::AssistantMessage);
    let last_reply = request.messages.iter().rposition(|message| message.role == Role::Assistant);
    let open_step = last_reply.filter(|_| is_mid_step).map(|last| last_step(&request.messages[..=last]));
    let has_shown_results = request.all().any(|it| it.is_answered() && !dialect.results(&it.node).is_empty());

    let (in_flight, index, mut unsent) = (InFlight::read(events, live), request.next_index(), Unsent::default());
    in_flight.reply.parts().for_each(|part| unsent.add(part));
    let text = settled(&in_flight.said(Voice::Text));
    if !text.is_blank() {
        let node = dialect.say(Role::Assistant, text);
        request.messages.push(Message { index, role: Role::Assistant, origin: Origin::Reply, node });
    }
    if in_flight.lacks_start {
        request.report.note(Rule::S5, Some(index), "`live` lacks the start of the reply", "said so in its text");
    }
    let side = ask(dialect, Parent { request, open_step, unsent, input_tokens, has_shown_results }, options)?;
    // The result cannot borrow from the log, whose lock is released before it is copied out.
    Ok(side.write(&[&[("skipped", &0 as &dyn Encode)], more].concat()).parts().collect::<Vec<_>>().concat().into())
}

/// The recorded request itself, and how many tokens it had.
fn resend<'a>(recorded: Recorded<'a>, options: &SideOptions<'a>) -> Result<(Request<'a>, Option<u64>)> {
    let (dialect, mut body) = (recorded.dialect, open_request(recorded.body));
    let is_answered = !options.changes_model(&body);
    options.apply_base(dialect, &mut body);
    let mut request = read_request(dialect, body, options.profile, is_answered)?;
    if is_answered {
        request.messages.iter_mut().for_each(|message| message.origin = Origin::Answered);
    }
    for node in recorded.later.into_iter().map(open_part) {
        request.messages.push(Message::added(request.messages.len(), dialect.role(&node), node));
    }
    Ok((request, recorded.input_tokens.filter(|_| is_answered)))
}

/// The recorded conversation, for a provider to which its model's name would mean nothing.
fn decode(Recorded { dialect, body, later, .. }: Recorded<'_>) -> Conversation<'_> {
    let mut conversation = Conversation { model: None, ..dialect.decode_body(body) };
    let list = body.get(dialect.vocabulary().list);
    let messages = if list.is_array() { list.items() } else { vec![list] };
    conversation.messages.extend(messages.into_iter().chain(later).flat_map(|message| dialect.decode_message(message)));
    conversation
}

fn encode<'a>(
    dialect: &'static dyn Dialect,
    conversation: Conversation<'a>,
    options: &SideOptions<'a>,
) -> Result<Request<'a>> {
    let model = options.base.get("model").or(conversation.model.unwrap_or_default());
    if Node::from(model).is_blank() && dialect.vocabulary().has_model {
        let why = r#"the log names no model of this provider; supply one in `base`, as {"model": NAME}"#;
        return Err(ErrorKind::InvalidArgument.because(why).with_reason(Reason::NoModel));
    }
    let profile = options.profile.unwrap_or_else(|| Profile::of_model(&model.str().unwrap_or_default()));
    let mut body = dialect.encode(Outgoing::of(conversation, model, options.base, profile));
    options.apply_base(dialect, &mut body);
    read_request(dialect, body, Some(profile), false).map_err(|error| error.within("`base`"))
}
