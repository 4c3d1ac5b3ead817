//! A side request: the parent's request as it stands, then what has happened since, the boundary and the question.

use std::borrow::Cow;
use std::collections::HashSet;

use super::answer::Answer;
use super::calls::{Missing, Waiting};
use super::dialect::Dialect;
use super::repair::repair_or_keep;
use super::report::{Rule, quoted};
use super::request::{Message, Request, Role};
use super::stream::Stream;
use super::tree::{Node, message};
use crate::error::{ErrorKind, Reason, Result};
use crate::json::{Json, Output};
use crate::model::Call;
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
    pub(super) fn ask<'a>(self, dialect: &dyn Dialect, mut request: Request<'a>) -> Result<Output<'a>> {
        for text in self.boundary.map(Node::of).into_iter().chain([self.text]) {
            request.messages.push(Message::new(request.messages.len(), message("user", text)));
        }
        dialect.allow_words(&mut request.body);
        repair_or_keep(dialect, request, Json::ABSENT)
    }
}

/// `{request, repairs}`. `partial` is the stream that answers `request`, as far as it has come.
pub fn side_request<'a>(
    dialect: &'static dyn Dialect,
    mut request: Request<'a>,
    partial: &[Json<'_>],
    question: Question,
) -> Result<Output<'a>> {
    let stream = Stream::of(dialect, partial)?;
    let Answer { message: answer, cut_calls, .. } = stream.answer()?;
    let (mut answer, messages) = (answer.into_owned(), &mut request.messages);
    // A refusal reads as an answer to any server, not only to those that know the field.
    if answer.get("content").is_nullish() && answer.get("refusal").has_text() {
        answer.set("content", answer.get("refusal").clone());
    }

    let results = messages.iter().rev().take_while(|message| !dialect.results(&message.node).is_empty()).count();
    let tail = messages.len() - results;
    let last_step = tail - messages[..tail].iter().rev().take_while(|message| message.role == Role::Assistant).count();
    let reason = if question.boundary.is_some() { Missing::Running } else { Missing::NotRun };
    request.waiting = Some(Waiting { from: last_step, reason });

    let (step, results) = messages[last_step..].split_at(tail - last_step);
    let at = tail + answer_place(dialect, &answer, step, results);
    if answer.exists() && !repeats(dialect, &answer, step) {
        messages[at..].iter_mut().for_each(|message| message.index += 1);
        messages.insert(at, Message { streamed: true, ..Message::new(at, answer) });
    }
    for name in cut_calls {
        request.report.add(Rule::C4, at, format_args!("a call of {} is cut off", quoted(&name)), "left it out");
    }
    question.ask(dialect, request)
}

/// How many of the `results` that end the request come before `answer`. The rest have arrived for its own calls.
fn answer_place(dialect: &dyn Dialect, answer: &Node<'_>, step: &[Message<'_>], results: &[Message<'_>]) -> usize {
    let own: HashSet<_> = dialect.calls(answer).iter().filter_map(|call| call.id.str()).collect();
    let earlier = step.iter().flat_map(|message| dialect.calls(&message.node));
    let mut earlier: HashSet<_> = earlier.filter_map(|call| call.id.str()).collect();
    let mut is_own = |id: &Cow<str>| !earlier.remove(&**id) && own.contains(&**id);
    results.iter().position(|message| dialect.results(&message.node).iter().any(&mut is_own)).unwrap_or(results.len())
}

/// Whether the host has already added `answer` to the request. Ids alone do not tell: some servers reuse them.
fn repeats(dialect: &dyn Dialect, answer: &Node<'_>, step: &[Message<'_>]) -> bool {
    let identity = |call: Call<'_>| [call.id, call.name, call.arguments].map(|text| text.str().map(String::from));
    let (own, logged) = (dialect.calls(answer), step.iter().flat_map(|message| dialect.calls(&message.node)));
    !own.is_empty() && own.into_iter().map(identity).eq(logged.map(identity))
}
