//! A side request from a session log. Unlike a fork, it keeps a turn whose calls are running: here they can have
//! placeholders.
//!
//! Where the log cannot give the agent's request, or for another API, the request is written afresh:
//!
//! | Member | Unless `base` has it |
//! | --- | --- |
//! | `model` | The log's last. If it names none of this provider, the call is `INVALID_ARGUMENT`. Gemini's model is not in the body: put it in the URL |
//! | `max_tokens` | Anthropic only: the log's limit if the model is the log's, else 4096 plus any `thinking.budget_tokens` |
//! | `store` | `false` if the parent had that, and for Responses also unless the parent's requests were stored |
//! | System prompt | The log's, if it has one. For `openai` it is a message, so `base` cannot replace it |
//! | `tools` | The log's. For Anthropic, a log without them declares the tools it called by name, with `tool_choice` `none` |
//!
//! - A reply's text and calls stay together, and its results follow it. Several outputs of one call become one result.
//! - Tools are made to fit the provider. Those that a `tool_search_output` found are declared, and a name that is in
//!   several namespaces becomes `namespace__name`.
//! - The work of a provider's own tools becomes a note, such as `[Hosted tool web_search: {"query":"…"}]`, with at most
//!   1,000 characters each of what was asked and found. A generated image is only noted.
//! - Signed thinking goes to Anthropic only when `base` turns `thinking` on. A signature may be bound to the exact
//!   request before it (`SignedPrefixUnchanged`), which most logs do not keep. Other reasoning is left out, except
//!   under `CallsHaveReasoning`.
//! - Inline JPEG, PNG, GIF and WebP images and image URLs are carried. Any other attachment becomes a note such as
//!   `[image left out]`.
//! - Arguments that are not a JSON object are wrapped as `{"input": …}`.

use super::ask::{Asked, Parent, SideOptions, ask};
use crate::error::{ErrorKind, Reason, Result};
use crate::json::{Encode, Json, JsonBuf, Obj, OrNull};
use crate::live::LiveChunk;
use crate::log::{Events, LastRequest, SentRequest, Surface};
use crate::model::{Body, Conversation, Kind, Part, Voice};
use crate::provider::answer::{Answer, Unsent, settled};
use crate::provider::dialect::{Dialect, QualifiedNames};
use crate::provider::dialects::named;
use crate::provider::outgoing::Outgoing;
use crate::provider::profile::Profile;
use crate::provider::recognise::read_request;
use crate::provider::request::{Message, Origin, Request, Role, last_step};
use crate::provider::rule::Rule;
use crate::provider::stream::Stream;
use crate::provider::tree::{Node, open_part, open_request};
use crate::side::{InFlight, is_mid_step};

const NO_SYSTEM_PROMPT: &str = "The log does not have the agent's system prompt.";
const NO_TOOLS: &str = "The log does not have the definitions of the agent's tools.";
const SERVER_HELD: &str = "Whatever the server held of the conversation before the log began is left out.";
const SEALED_SUMMARY: &str =
    "The summary of the earlier conversation is encrypted for the agent's own API, and left out.";
const BLOCKED_IMAGE: Json<'_> = Json::trusted(r#""[image left out]""#);

/// A request that the side question is still to be added to.
struct Start<'a> {
    request: Request<'a>,
    model: Json<'a>,
    /// What the server counted for the answered part of it.
    input_tokens: Option<u64>,
    headers: Vec<(&'static str, String)>,
    /// Sentences on what this request lacks of the agent's own.
    missing: Vec<String>,
    /// Set if the request already ends with all that it can hold of the reply in flight.
    unsent: Option<Unsent>,
}

/// What a request that is made anew borrows from.
#[derive(Default)]
struct Kept<'e> {
    surface: Option<Surface<'e>>,
    settings: Option<JsonBuf>,
    names: QualifiedNames,
}

/// `last` is what the log has of its agent's own request, as of `events`. The request borrows from all that it is
/// made of, so `finish` makes of it what is to outlive that.
pub fn log_side_request<'a, R>(
    dialect: &'static dyn Dialect,
    events: Events<'a>,
    last: &'a LastRequest,
    live: &[LiveChunk<'_>],
    options: &SideOptions<'a>,
    finish: impl FnOnce(Asked<'_>) -> R,
) -> Result<R> {
    let (own, mut kept) = (last.provider.map(named).transpose()?, Kept::default());
    let Start { mut request, model, input_tokens, headers, missing, unsent } =
        start(dialect, own, events, &mut kept, last, options)?;
    let last_reply = request.messages.iter().rposition(|message| message.role == Role::Assistant);
    let open_step = last_reply.filter(|_| is_mid_step(events) || unsent.is_some());
    let open_step = open_step.map(|last| last_step(&request.messages[..=last]));
    let has_shown_results = request.all().any(|it| it.is_answered() && !dialect.results(&it.node).is_empty());
    let unsent = unsent.unwrap_or_else(|| add_reply_in_flight(dialect, &mut request, &InFlight::read(events, live)));
    let went_to_maker = last.server.as_ref().is_some_and(|server| server.is_makers)
        && own.is_some_and(|own| own.vocabulary().maker == dialect.vocabulary().maker);
    let more: [(&str, &dyn Encode); 8] = [
        ("skipped", &0),
        ("provider", &dialect.name()),
        ("model", &OrNull(model)),
        ("headers", &Obj(headers)),
        ("missing", &missing),
        ("exchange", &last.exchange),
        ("server", &OrNull(last.server.as_ref().map(|server| &server.name))),
        ("atMaker", &went_to_maker),
    ];
    let parent = Parent { request, open_step, unsent, input_tokens, has_shown_results };
    ask(dialect, parent, options, &more).map(finish)
}

/// Adds the text of the reply, and returns the rest of it.
fn add_reply_in_flight(dialect: &dyn Dialect, request: &mut Request<'_>, in_flight: &InFlight) -> Unsent {
    let (index, text, mut unsent) = (request.next_index(), settled(&in_flight.text_of(Voice::Text)), Unsent::default());
    if !text.is_blank() {
        request.messages.push(dialect.reply(index, dialect.text_message(Role::Assistant, text)));
    }
    if in_flight.lacks_start {
        request.report.note(
            Rule::ReplyStartMissing,
            Some(index),
            "`live` lacks the start of the reply",
            "said so in its text",
        );
    }
    in_flight.reply.parts().for_each(|part| unsent.add(part));
    unsent
}

/// The agent's own request if the log has it in this `dialect`. Otherwise one encoded afresh, from the agent's request
/// in its `own` dialect or from the events.
fn start<'a, 'e: 'a>(
    dialect: &'static dyn Dialect,
    own: Option<&'static dyn Dialect>,
    events: Events<'e>,
    kept: &'a mut Kept<'e>,
    last: &'a LastRequest,
    options: &SideOptions<'a>,
) -> Result<Start<'a>> {
    let is_own = last.provider == Some(dialect.name());
    let sent = own.zip(last.sent.as_ref());
    if let Some((_, sent)) = sent.filter(|_| is_own) {
        return Ok(Start { missing: last.missing.clone(), ..resend(dialect, sent, events, options)? });
    }
    // Nearly all of a body is its messages, so they are set apart, and the rest can be read as often as need be.
    let (settings, messages) =
        sent.map(|(own, sent)| split_settings_and_messages(own, sent.body.json())).unwrap_or_default();
    let settings = kept.settings.insert(settings).json();
    let mut missing = Vec::new();
    match sent {
        Some((own, _)) if own.continuation(settings).is_some() => missing.push(SERVER_HELD.into()),
        // The events have the agent's last replies in the summary's place.
        Some((_, sent)) if sent.has_sealed_summary => missing.push(SEALED_SUMMARY.into()),
        Some(_) => {}
        None => missing.extend(last.missing.iter().filter(|_| is_own).cloned()),
    }
    let mut conversation = match sent.filter(|_| missing.is_empty()) {
        Some((own, sent)) => {
            let messages = messages.into_iter().chain(sent.later.iter().map(JsonBuf::json));
            own.decode_request(settings, messages.collect(), &mut kept.names)
        }
        None => kept.surface.insert(Surface::read(events)?).conversation(),
    };
    if last.blocks_images {
        let parts = conversation.messages.iter_mut().flat_map(|message| &mut message.parts);
        parts.filter(|part| matches!(part, Part::Image(_))).for_each(|image| *image = Part::Text(BLOCKED_IMAGE));
    }
    if own.is_some_and(|own| own.vocabulary().maker != dialect.vocabulary().maker) {
        conversation.model = None;
    }
    let store = forbids_storage(dialect, sent.map(|(own, _)| (own, settings))).then_some(false);
    encode(dialect, conversation, store, missing, options)
}

/// Whether a request that is made anew for `dialect` needs `store: false`. It does if the agent opted out of storage.
/// It also does where the provider would keep it unasked, unless the agent's own requests are known to be kept.
fn forbids_storage(dialect: &dyn Dialect, own: Option<(&dyn Dialect, Json<'_>)>) -> bool {
    let Some(stores_by_default) = dialect.vocabulary().stores_by_default else { return false };
    let Some((own, settings)) = own else { return stores_by_default };
    match settings.get("store").bool() {
        Some(stores) => !stores,
        None => stores_by_default && own.vocabulary().stores_by_default != Some(true),
    }
}

/// The agent's request itself, and what the log has after it.
fn resend<'a>(
    dialect: &'static dyn Dialect,
    sent: &'a SentRequest,
    events: Events<'_>,
    options: &SideOptions<'a>,
) -> Result<Start<'a>> {
    let mut body = open_request(sent.body.json());
    let model = options.base.get("model").or(body.get("model").span());
    let is_answered = !sent.was_rejected && !options.changes_model(&body);
    options.apply_base(dialect, &mut body);
    let mut request = read_request(dialect, body, options.profile, is_answered)?;
    if is_answered {
        request.messages.iter_mut().for_each(|message| message.origin = Origin::Answered);
    }
    let mut stream = Stream::new(dialect);
    sent.streaming.iter().try_for_each(|payload| stream.push(payload.json()))?;
    let Answer { messages, unsent } = stream.sendable()?;
    request.messages.extend((request.messages.len()..).zip(messages).map(|(index, node)| dialect.reply(index, node)));
    let logged_tokens = || last_input_tokens(events).filter(|_| !sent.later.is_empty() && !stream.has_begun);
    for node in sent.later.iter().map(|message| open_part(message.json())) {
        request.messages.push(Message::added(request.messages.len(), dialect.role(&node), node));
    }
    Ok(Start {
        request,
        model,
        input_tokens: stream.progress.input_tokens.or_else(logged_tokens).filter(|_| is_answered),
        headers: sent.headers.clone(),
        missing: Vec::new(),
        unsent: stream.has_begun.then_some(unsent),
    })
}

/// What the server counted for the request that the last reply answers.
fn last_input_tokens(events: Events<'_>) -> Option<u64> {
    // One piece of the last reply has its counts, and it need not be the last.
    let last = events.last(&[Kind::AssistantMessage])?;
    let start = events.until(last.seq).last(&[Kind::StepStart]).map_or(last.seq, |start| start.seq);
    let counts = events.select(start, |kind| kind == Kind::AssistantMessage).filter_map(|piece| {
        let Body::Reply(reply) = piece.read().body else { return None };
        reply.usage?.whole_input().try_into().ok()
    });
    counts.last().filter(|&tokens| tokens > 0)
}

/// Splits `body` into its settings and its messages.
fn split_settings_and_messages<'a>(dialect: &dyn Dialect, body: Json<'a>) -> (JsonBuf, Vec<Json<'a>>) {
    let (list, settings): (Vec<_>, _) =
        body.members().into_iter().partition(|(key, _)| key.is(dialect.vocabulary().list));
    let messages = list.last().map(|&(_, list)| if list.is_array() { list.items() } else { vec![list] });
    (JsonBuf::of(Obj(settings)), messages.unwrap_or_default())
}

fn encode<'a>(
    dialect: &'static dyn Dialect,
    conversation: Conversation<'a>,
    store: Option<bool>,
    mut missing: Vec<String>,
    options: &SideOptions<'a>,
) -> Result<Start<'a>> {
    let model = options.base.get("model").or(conversation.model.unwrap_or_default());
    if Node::from(model).is_blank() && dialect.vocabulary().has_model {
        let why = r#"the log names no model of this provider; supply one in `base`, as {"model": NAME}"#;
        return Err(ErrorKind::InvalidArgument.because(why).with_reason(Reason::NoModel));
    }
    let profile = options.profile.unwrap_or_else(|| Profile::of_model(&model.str().unwrap_or_default()));
    let outgoing = Outgoing::of(conversation, model, options.base, profile);
    missing.extend(outgoing.system.is_empty().then(|| NO_SYSTEM_PROMPT.into()));
    missing.extend(outgoing.tools.is_empty().then(|| NO_TOOLS.into()));

    let mut body = dialect.encode(outgoing);
    if let Some(store) = store {
        body.set("store", Node::of(store));
    }
    options.apply_base(dialect, &mut body);
    let request = read_request(dialect, body, Some(profile), false).map_err(|error| error.within("`base`"))?;
    Ok(Start { request, model, input_tokens: None, headers: Vec::new(), missing, unsent: None })
}
