//! A side request: the parent's request as it stands, then what has happened since, the boundary and the question.

use std::borrow::Cow;
use std::collections::HashSet;

use super::calls::{Missing, Waiting};
use super::report::{Rule, quoted};
use super::request::{Message, Role};
use super::{Answer, Node, Provider, Request, message};
use crate::error::{ErrorKind, Reason, Result};
use crate::json::{Json, Output};
use crate::side::boundary_message;

pub struct Question {
    /// `None` in a thread that already has its boundary.
    boundary: Option<String>,
    text: Node<'static>,
}

impl Question {
    pub fn new(text: Cow<'_, str>, boundary_prompt: Option<Cow<'_, str>>, follow_up: bool) -> Result<Self> {
        let (boundary, text) = (boundary_message(boundary_prompt.as_deref(), None)?, Node::of(text));
        if text.is_blank() {
            return Err(ErrorKind::InvalidArgument
                .because("`question` is blank; it must have some text")
                .with_reason(Reason::BlankQuestion));
        }
        Ok(Self { boundary: (!follow_up).then_some(boundary), text })
    }

    /// Ends `request` with the question, and repairs it.
    pub(super) fn ask(self, mut request: Request<'_>) -> Result<Output<'_>> {
        for text in self.boundary.map(Node::of).into_iter().chain([self.text]) {
            request.messages.push(Message::new(request.messages.len(), message("user", text)));
        }
        for key in ["tool_choice", "function_call"] {
            if forces_a_call(request.body.get(key).json()) {
                request.body.remove(key);
            }
        }
        request.repair_or_keep(Json::ABSENT)
    }
}

/// `{request, repairs}`. `partial` is the stream that answers `request`, as far as it has come.
pub fn side_request<'a>(mut request: Request<'a>, partial: &[Json<'a>], question: Question) -> Result<Output<'a>> {
    let Answer { message: mut answer, cut_calls, .. } = Answer::accumulate(request.provider, partial)?;
    let (provider, messages) = (request.provider, &mut request.messages);
    // A refusal reads as an answer to any server, not only to those that know the field.
    if answer.get("content").is_nullish() && answer.get("refusal").has_text() {
        answer.set("content", answer.get("refusal").clone());
    }

    let results = messages.iter().rev().take_while(|message| result_ids(message).next().is_some()).count();
    let tail = messages.len() - results;
    let last_step = tail - messages[..tail].iter().rev().take_while(|message| message.role == Role::Assistant).count();
    let reason = if question.boundary.is_some() { Missing::Running } else { Missing::NotRun };
    request.waiting = Some(Waiting { from: last_step, reason });

    let (step, results) = messages[last_step..].split_at(tail - last_step);
    let at = tail + answer_place(provider, &answer, step, results);
    if answer.exists() && !repeats(provider, &answer, step) {
        messages[at..].iter_mut().for_each(|message| message.index += 1);
        messages.insert(at, Message { streamed: true, ..Message::new(at, answer) });
    }
    for name in cut_calls {
        request.report.add(Rule::C4, at, format_args!("a call of {} is cut off", quoted(&name)), "left it out");
    }
    question.ask(request)
}

/// How many of the `results` that end the request come before `answer`. The rest have arrived for its own calls.
fn answer_place<'a>(provider: Provider, answer: &Node<'a>, step: &[Message<'a>], results: &[Message<'a>]) -> usize {
    let id = |call: &Node<'a>| call.get("id").str();
    let own: HashSet<_> = calls(provider, answer).map(id).collect();
    let mut earlier: HashSet<_> = step.iter().flat_map(|message| calls(provider, &message.node)).map(id).collect();
    let mut is_own = |message| result_ids(message).any(|id| !earlier.remove(&*id) && own.contains(&*id));
    results.iter().position(&mut is_own).unwrap_or(results.len())
}

/// Whether the host has already added `answer` to the request. Ids alone do not tell: some servers reuse them.
fn repeats<'a>(provider: Provider, answer: &Node<'a>, step: &[Message<'a>]) -> bool {
    let identity = |call: &Node<'a>| {
        let function = call.get("function");
        [call.get("id"), function.get("name"), function.get("arguments")].map(Node::str)
    };
    let logged = step.iter().flat_map(|message| calls(provider, &message.node)).map(identity);
    calls(provider, answer).next().is_some() && calls(provider, answer).map(identity).eq(logged)
}

fn calls<'n, 'a>(provider: Provider, message: &'n Node<'a>) -> impl Iterator<Item = &'n Node<'a>> {
    let list = message.get(if provider == Provider::OpenAi { "tool_calls" } else { "content" });
    list.items().iter().filter(move |item| provider == Provider::OpenAi || item.has_type("tool_use"))
}

fn result_ids<'a>(message: &Message<'a>) -> impl Iterator<Item = Cow<'a, str>> {
    let blocks = message.blocks().iter().filter(|block| block.has_type("tool_result"));
    let own = (message.role == Role::Tool).then(|| message.node.get("tool_call_id"));
    own.into_iter().chain(blocks.map(|block| block.get("tool_use_id"))).map(Node::str)
}

/// Whether the model would have to call a tool, and so could not answer.
fn forces_a_call(choice: Json<'_>) -> bool {
    let [kind, name, allowed] = choice.pick(["type", "name", "allowed_tools"]);
    let forced = ["function", "custom", "any", "tool"].iter().any(|forced| kind.is(forced));
    forced || name.exists() || choice.is("required") || choice.is("any") || allowed.get("mode").is("required")
}
