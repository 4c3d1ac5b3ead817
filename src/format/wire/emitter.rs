//! Writing exchanges as events. A request repeats the conversation, so only what is new in it is emitted.
//!
//! Where a request departs from what has been emitted, the events are rewound. But once a turn that the host has begun
//! has its first request, they are only added to, and only the host ends it: a page is reading that turn.

use std::mem;
use std::sync::Arc;

use super::outline::{self, Fingerprint};
use super::session::{Exchange, SentMessage};
use crate::builder::{Builder, Ending, Mark, failure};
use crate::json::{Json, JsonBuf, JsonCow, Text, object};
use crate::log::{Outcome, Source, Span, Withheld};
use crate::model::{Author, Call, Ledger, Message, Part, PartialReply, Role, Usage, Voice, is_boundary};
use crate::provider::{Dialect, Stream};
use crate::side::thread;

const NEW_CONVERSATION: &str = "A new conversation starts here.";
pub const NO_RESULT_SENT: &str = "The agent went on without sending a result for this call.";
/// How many messages at the end of a run of replies are tried as the last reply alone.
const MAX_REPLY_ITEMS: usize = 8;

/// Turns requests and replies into events, and remembers a print of each message to see what the next request repeats.
#[derive(Default)]
pub struct Emitter {
    /// The conversation's prompts and replies, each with the point before it. A reply that came to nothing has no
    /// print.
    emitted: Vec<(Option<Fingerprint>, Mark)>,
    /// The id that the last request continued at the server, and the length of `emitted` before that request.
    continued: Option<(String, usize)>,
    /// The messages that declare tools. They still hold for a request that continues them at the server.
    declarations: Vec<Arc<SentMessage>>,
    /// The open reply's decoder, how many payloads it has been given, and what has been emitted of the reply.
    stream: Option<Stream>,
    decoded: usize,
    shown: PartialReply,
    /// The id that each open call of the last reply has in the events, under the one that it has on the wire.
    calls: Ledger<Span>,
    /// The last reply failed, broke off or was empty.
    has_failed: bool,
    /// The last reply's calls only deliver structured output: see `outline::is_output`.
    is_output: bool,
    left_open: Option<LeftOpen>,
    /// If the last request was a hand-off: its history, and how much had been emitted before its reply.
    handed_over: Option<(Vec<Arc<SentMessage>>, usize)>,
    /// The line that ended the last reply, if that is not emitted yet because it [may be a verdict](may_be_verdict).
    verdict: Option<(&'static dyn Dialect, JsonBuf)>,
    scope: Scope,
    pub withheld: Option<Withheld>,
}

/// A *scope* is a turn that the host begins and ends itself, with `turn` and `turn-end` lines.
#[derive(Clone, Copy, Default, PartialEq)]
enum Scope {
    #[default]
    None,
    /// The host has begun a turn, which has no request yet.
    Begun,
    /// It has one, and this much of `emitted` came before its reply.
    Running(usize),
}

/// Calls that were closed without a result, which a later request may yet bring: after a person's approval, say.
struct LeftOpen {
    /// The point before they were closed, and how much had been emitted by then.
    mark: Mark,
    emitted: usize,
    calls: Ledger<Span>,
    is_output: bool,
}

impl Emitter {
    pub fn begin_scope(&mut self, builder: &mut Builder<'_, '_>) {
        builder.close_turn();
        (self.scope, self.withheld) = (Scope::Begun, Some(Withheld::NextTurn));
    }

    /// Ends the turn with the host's `outcome`, which is one that [`end_turn`] takes.
    pub fn end_scope(&mut self, builder: &mut Builder<'_, '_>, outcome: &str, error: Json<'_>) {
        self.settle_verdict(builder, None);
        if mem::take(&mut self.scope) == Scope::Begun {
            builder.start_turn();
        } else if outcome == "completed" || self.is_output {
            self.leave_calls_open(builder);
        }
        self.withheld = None;
        end_turn(builder, outcome, error);
    }

    /// Emits what is new in a request. `continues` is the id of what it continues at the server, in which case it has
    /// only new messages.
    pub fn request(&mut self, builder: &mut Builder<'_, '_>, exchange: &Exchange, continues: Option<&str>) {
        let (history, source) = (exchange.history(), builder.log.source);
        if self.verdict.is_some() {
            self.settle_verdict(builder, exchange.decode(source, &history).last());
        }
        let is_repeated = |before: &[Arc<_>]| before.iter().map(Arc::as_ptr).eq(history.iter().map(Arc::as_ptr));
        self.handed_over.take_if(|(before, _)| !is_repeated(before));
        if exchange.is_hand_off {
            self.leave_calls_open(builder);
            self.handed_over = Some((history.clone(), self.emitted.len()));
        }
        let known = match (continues, self.continued.take()) {
            // A filtered or folded history has nothing new, and neither has a retry of it.
            _ if self.handed_over.is_some() => self.handed_over.as_ref().map(|it| (it.1, history.len())),
            (Some(id), Some((before, emitted)))
                if before == id && self.emitted.last().is_some_and(|it| it.0.is_none()) =>
            {
                Some((emitted, 0))
            }
            (Some(_), _) => Some((self.emitted.len(), 0)),
            (None, _) => self.last_known_reply(source, exchange, &history),
        };
        let (emitted, from) = known.unwrap_or_default();
        self.continued = continues.map(|id| (id.into(), emitted));
        let mut messages = joined_replies(source, exchange, &history[from..]);
        if from == 0 {
            let opening = messages.iter().take_while(|it| it.role == Role::Instructions).count();
            messages.drain(..opening);
        }
        let (emitted, new) = self.skip_emitted(emitted, &messages);
        if let Scope::Running(first) = self.scope {
            self.go_on_in_scope(builder, first, emitted);
        } else if emitted == 0 && known.is_none() && !self.emitted.is_empty() {
            // In a scope the host has said that this is the same conversation. A router may be shown only the prompt.
            if self.scope == Scope::None {
                self.start_over(builder);
            }
        } else {
            self.go_back(builder, emitted, &new);
        }
        // A request that continues nothing declares all its tools itself, and a retry declares some again. Neither may
        // count twice.
        self.declarations.retain(|held| continues.is_some() && history.iter().all(|it| it.tools != held.tools));
        self.declarations.extend(history.iter().filter(|message| !message.tools.is_empty()).cloned());
        describe(builder, exchange, &history, &self.declarations);
        new.into_iter().for_each(|message| self.message(builder, message));
        if !builder.in_turn() {
            builder.start_turn();
        }
        if self.scope == Scope::Begun {
            self.scope = Scope::Running(self.emitted.len());
        }
        self.withheld = None;
        self.emitted.push((None, builder.mark()));
        (self.stream, self.decoded, self.shown) = (Some(Stream::new(exchange.dialect)), 0, PartialReply::default());
    }

    /// Skips the `messages` that match `self.emitted` from the index `emitted` on. Returns the index after the last
    /// match, and the messages that are new.
    fn skip_emitted<'m, 'a>(&self, mut emitted: usize, messages: &'m [Message<'a>]) -> (usize, Vec<&'m Message<'a>>) {
        // The nodes of a graph may each be shown some of a turn's messages, so in a scope there can be gaps.
        let reach = if matches!(self.scope, Scope::Running(_)) { usize::MAX } else { 1 };
        let mut new = Vec::new();
        for message in messages {
            let print = (!is_result(message) && new.iter().copied().all(is_result)).then(|| print_of(message));
            let mut ahead = self.emitted.iter().skip(emitted).take(reach);
            match print.and_then(|print| ahead.position(|it| it.0 == Some(print))) {
                Some(gap) => (emitted, new) = (emitted + gap + 1, Vec::new()),
                None => new.push(message),
            }
        }
        (emitted, new)
    }

    /// Replaces all visible messages with a notice, for a request whose history shares nothing with the events.
    fn start_over(&mut self, builder: &mut Builder<'_, '_>) {
        builder.close_turn();
        builder.mark();
        let notice = builder.log.keep_text(NEW_CONVERSATION);
        builder.start_over(notice);
        (self.emitted, self.left_open) = (Vec::new(), None);
    }

    /// Brings the events to where a request stands that has the first `emitted` of them, and then the messages `new`.
    fn go_back(&mut self, builder: &mut Builder<'_, '_>, emitted: usize, new: &[&Message<'_>]) {
        let has = |role| new.iter().any(|message| message.role == role);
        let is_after_failure = self.has_failed && emitted + 1 == self.emitted.len();
        let departure = self.emitted.drain(emitted.min(self.emitted.len())..).next();
        if let Some(left) = self.left_open.take_if(|left| left.emitted >= emitted)
            && left.emitted == emitted
            && new.first().is_some_and(|first| is_result(first))
            // The result of a structured-output call only acknowledges it, which is not worth rewinding events that
            // pages already have.
            && !(left.is_output && has(Role::User))
        {
            builder.rewind(left.mark);
            self.calls = left.calls;
            new.iter().take_while(|it| is_result(it)).for_each(|result| self.message(builder, result));
            if self.scope == Scope::Begun || has(Role::User) {
                builder.end_turn(Ending::Completed);
            }
        } else if is_after_failure && has(Role::User) && !has(Role::Assistant) {
            builder.close_turn();
        } else if let Some((_, mark)) = departure {
            // A retry, an edit or a regenerated reply.
            builder.rewind(mark);
        }
    }

    /// Like [`go_back`](Self::go_back), but no event is taken back. The scope's first reply is at `first` in `emitted`.
    fn go_on_in_scope(&mut self, builder: &mut Builder<'_, '_>, first: usize, emitted: usize) {
        let (turn, step) = builder.position();
        let failure = object! { "message": "the reply broke off, and is asked for again", "code": "TRANSPORT" };
        let retry = object! { "turn": turn, "step": step, "retry": 1_u64, "failure": failure };
        let is_retry = self.has_failed && emitted + 1 == self.emitted.len();
        if emitted < first {
            // The request lacks some of what came before this scope's first reply. Its history is its own, so nothing
            // is hidden for it.
            self.leave_calls_open(builder);
        } else if let Some((_, mark)) = self.emitted.drain(emitted.min(self.emitted.len())..).next()
            && !(is_retry && builder.withdraw(retry))
        {
            builder.hide_from(mark.seq());
        }
    }

    /// Closes the open calls, which the host has dealt with in some way of its own.
    fn leave_calls_open(&mut self, builder: &mut Builder<'_, '_>) {
        if !builder.has_open_calls() {
            return;
        }
        let (mark, calls) = (builder.bookmark(), mem::take(&mut self.calls));
        let parts = builder.log.keep_text(NO_RESULT_SENT);
        for &call_id in calls.waiting() {
            let outcome = builder.log.keep_outcome(Outcome { call_id, parts, ..Outcome::default() });
            builder.result(outcome);
        }
        self.left_open = Some(LeftOpen { mark, emitted: self.emitted.len(), calls, is_output: self.is_output });
    }

    /// Emits the text and the reasoning in the reply's new payloads.
    pub fn bytes(&mut self, builder: &mut Builder<'_, '_>, exchange: &Exchange) {
        let Some(stream) = &mut self.stream else { return };
        // A payload that is refused here ends the reply with an error.
        exchange.payloads.iter().skip(self.decoded).for_each(|payload| drop(stream.push(payload.json())));
        self.decoded = exchange.payloads.len();
        catch_up(builder, &mut self.shown, stream.reply());
    }

    pub fn end(&mut self, builder: &mut Builder<'_, '_>, exchange: &Exchange, line: Json<'_>) {
        if self.stream.take().is_none() {
            return;
        }
        if self.scope != Scope::None && may_be_verdict(exchange, line) {
            self.verdict = Some((exchange.dialect, line.to_buf()));
        } else {
            self.end_reply(builder, exchange.dialect, line);
        }
    }

    /// Emits the reply that was held back, unless the next request ends in `last`, the very prompt that it answered.
    fn settle_verdict(&mut self, builder: &mut Builder<'_, '_>, last: Option<&Message<'_>>) {
        let Some((dialect, line)) = self.verdict.take() else { return };
        let prompt = self.emitted.iter().rev().nth(1).and_then(|it| it.0);
        if last.is_none_or(|last| Some(print_of(last)) != prompt) {
            self.end_reply(builder, dialect, line.json());
        }
    }

    fn end_reply(&mut self, builder: &mut Builder<'_, '_>, dialect: &dyn Dialect, line: Json<'_>) {
        let [outcome, error, reasoning, input, output, messages, retry_until] =
            line.pick(["outcome", "error", "reasoning", "inputTokens", "outputTokens", "messages", "retryUntil"]);
        let (is_broken, in_scope) = (outcome.is("error") || outcome.is("interrupted"), self.scope != Scope::None);
        let unsent = reasoning.is_string().then_some(Part::Reasoning { text: reasoning, signature: Json::ABSENT });
        let decoded = dialect.decode(messages.items()).messages.into_iter();
        let reply = Message::new(Role::Assistant, unsent.into_iter().chain(decoded.flat_map(|it| it.parts)).collect());
        let has_streamed = self.shown.parts().next().is_some();
        if has_streamed {
            let mut whole = PartialReply::default();
            reply.parts.iter().for_each(|part| whole.add_part(*part));
            catch_up(builder, &mut self.shown, &whole);
        }
        let is_new = |part: &Part| is_sound(part) && (!has_streamed || matches!(part, Part::Call(_)));
        self.reply(builder, reply.parts.iter().copied().filter(is_new));
        let usage = builder.log.keep_usage(Usage::of([input, output, Json::ABSENT, Json::ABSENT]));
        // Final token counts would turn the streamed text into a message, which a retry could then not withdraw.
        builder.set_usage(usage, is_broken && in_scope);
        self.has_failed = is_broken || reply.parts.iter().all(Part::is_reasoning);
        if let Some((print, _)) = self.emitted.last_mut().filter(|_| !reply.parts.iter().all(Part::is_reasoning)) {
            *print = Some(print_of(&reply));
        }
        self.is_output = outcome.is("completed") && outline::is_output(reply.parts.iter());
        match &*outcome.str().unwrap_or_default() {
            // In a scope the calls stay open, since the next request may say that the output was not valid.
            _ if self.is_output && !in_scope => {
                self.leave_calls_open(builder);
                builder.end_turn(Ending::Completed);
            }
            // A host may run whole calls, whatever the reason that came with them.
            "completed" | "cut-off" if builder.has_open_calls() => {}
            "paused" => {}
            _ if in_scope && is_broken => {}
            _ if in_scope => builder.end_step(),
            outcome => {
                self.withheld = retry_until.int().map(|until| Withheld::Ending { from: builder.next_seq(), until });
                end_turn(builder, outcome, error);
            }
        }
    }

    /// Emits a prompt, instructions, a whole reply or a result.
    pub fn message(&mut self, builder: &mut Builder<'_, '_>, message: &Message<'_>) {
        let parts = message.parts.iter().copied().filter(is_sound);
        if let Role::Result { call_id, failed } = message.role {
            // A result that the host has already reported in a `result` line is no longer in `calls`, and is skipped.
            if let Some(call_id) = self.calls.take(&call_id.text().unwrap_or_default()) {
                let parts = builder.log.keep_parts(parts);
                let outcome = builder.log.keep_outcome(Outcome { call_id, parts, failed, ..Outcome::default() });
                builder.result(outcome);
            }
            return;
        }
        self.emitted.push((Some(print_of(message)), builder.mark()));
        if message.role == Role::Assistant {
            return self.reply(builder, parts);
        }
        if message.role == Role::User && !matches!(self.scope, Scope::Running(_)) {
            builder.close_turn_if_answered();
        }
        if message.role == Role::User
            && is_boundary(message.parts.first().and_then(|part| part.words()).unwrap_or_default())
        {
            builder.begin_thread(thread::descriptor(thread::NEW_THREAD_TITLE));
        }
        let parts = builder.log.keep_parts(parts);
        let author = if message.role == Role::User { Author::Person } else { Author::Host };
        builder.user_message(Span::default(), author, parts);
    }

    /// Adds `parts` to the step's reply, and notes its calls in `calls`.
    pub fn reply<'a>(&mut self, builder: &mut Builder<'_, '_>, parts: impl Iterator<Item = Part<'a>>) {
        self.calls = Ledger::default();
        for part in parts {
            let kept = if let Part::Call(call) = part {
                let written = call.id.str().filter(|id| !id.is_empty()).unwrap_or("call".into());
                // A call that has only its tool's name for an id, or that of another in its reply, needs its own here.
                let is_shared = call.name.is(&written) || self.calls.get(&(*written).into()).is_some();
                let own = is_shared.then(|| format!("{written}-{}-{}", self.emitted.len(), self.calls.len()));
                let own = JsonCow::of(own);
                let kept = builder.log.keep_parts([Part::Call(Call { id: own.json().or(call.id), ..call })]);
                builder.log.resolver().call_ids(kept).for_each(|id| self.calls.open_another(&(*written).into(), id));
                kept
            } else {
                builder.log.keep_parts([part])
            };
            builder.add_parts(Span::default(), kept);
        }
    }

    /// Finds the last reply in `history` that has been emitted. Returns how much was emitted up to its end, and the
    /// place in `history` after it.
    fn last_known_reply(
        &self,
        source: &Source,
        exchange: &Exchange,
        history: &[Arc<SentMessage>],
    ) -> Option<(usize, usize)> {
        let mut end = history.len();
        for run in history.chunk_by(|a, b| a.is_reply == b.is_reply).rev().take_while(|_| !self.emitted.is_empty()) {
            // Where a hand-off has filtered the calls out, or folded the history, several replies stand in a row.
            let ends = [0].into_iter().chain(run.len().saturating_sub(MAX_REPLY_ITEMS).max(1)..run.len());
            let mut prints = ends
                .take_while(|_| run[0].is_reply)
                .filter_map(|from| joined_replies(source, exchange, &run[from..]).first().map(print_of));
            let print = prints.find(|&print| self.emitted.iter().rev().any(|it| it.0 == Some(print)));
            let start = end - run.len();
            let mut places =
                (0..self.emitted.len()).rev().filter(|&place| print.is_some() && self.emitted[place].0 == print);
            if let Some(latest) = places.clone().next() {
                // Several replies may have the same words, such as "Done.". The prompt before says which this is.
                let prompts = last_prompts(source, exchange, &history[..start]);
                let prompt_of =
                    |place: usize| prompts.iter().position(|it| place > 0 && self.emitted[place - 1].0 == Some(it.1));
                return Some(match places.find_map(|place| Some((place, prompt_of(place)?))) {
                    // The host has put more before the reply, such as what was typed while it streamed.
                    Some((place, nth @ 1..)) => (place, prompts[nth].0 + 1),
                    found => (found.map_or(latest, |(place, _)| place) + 1, end),
                });
            }
            end = start;
        }
        None
    }
}

/// Whether the reply that `line` ends may be a guardrail's or a router's: a JSON object, not streamed, to a request
/// without tools. It is one if the agent is then sent the same prompt, and else it is the agent's own structured
/// output.
fn may_be_verdict(exchange: &Exchange, line: Json<'_>) -> bool {
    let is_object = |reply: &[Message<'_>]| {
        let words: String = reply.iter().map(|message| outline::words(&message.parts)).collect();
        words.starts_with('{') && words.ends_with('}')
    };
    line.get("outcome").is("completed")
        && is_object(&exchange.dialect.decode(line.get("messages").items()).messages)
        && exchange.outline().rank() == (false, false)
}

fn is_result(message: &Message<'_>) -> bool {
    matches!(message.role, Role::Result { .. })
}

/// The place and the print of each prompt after the last reply in `history`, the last first.
fn last_prompts(source: &Source, exchange: &Exchange, history: &[Arc<SentMessage>]) -> Vec<(usize, Fingerprint)> {
    let since_reply = history.iter().enumerate().rev().take_while(|(_, message)| !message.is_reply);
    let prompt = |message: &SentMessage| {
        exchange.dialect.decode([message.json(source)]).messages.iter().rfind(|it| it.role == Role::User).map(print_of)
    };
    since_reply.filter_map(|(place, message)| Some((place, prompt(message)?))).collect()
}

/// Ends the turn according to a reply's `outcome`. `error` is the message of one that failed.
pub fn end_turn(builder: &mut Builder<'_, '_>, outcome: &str, error: Json<'_>) {
    let ending = match outcome {
        "completed" => Ending::Completed,
        "max-tokens" => Ending::MaxTokens,
        "blocked" => Ending::Blocked,
        "error" => failure(builder.log, error),
        _ => Ending::Interrupted,
    };
    builder.end_turn(ending);
}

/// The messages decoded, with one for each reply however many items that has.
fn joined_replies<'a>(source: &'a Source, exchange: &Exchange, messages: &'a [Arc<SentMessage>]) -> Vec<Message<'a>> {
    let mut joined: Vec<Message> = Vec::new();
    for mut message in exchange.decode(source, messages) {
        match joined.last_mut() {
            Some(last) if last.role == Role::Assistant && message.role == last.role => {
                last.parts.append(&mut message.parts)
            }
            _ => joined.push(message),
        }
    }
    joined
}

/// The digest by which a message is recognised in a later request. For a reply with calls it covers only those, since a
/// host may send it back without its text.
fn print_of(message: &Message<'_>) -> Fingerprint {
    let landmarks = outline::of_history(std::slice::from_ref(message));
    let words = landmarks.is_empty().then(|| outline::of_words(&message.parts));
    outline::print(object! { "reply": message.role == Role::Assistant, "landmarks": landmarks, "words": words })
}

/// Names the provider, the model, the instructions and the tools of the events that follow.
fn describe(
    builder: &mut Builder<'_, '_>,
    exchange: &Exchange,
    history: &[Arc<SentMessage>],
    declarations: &[Arc<SentMessage>],
) {
    let (dialect, settings, source) = (exchange.dialect, exchange.settings(), builder.log.source);
    let mut decoded = dialect.decode_settings(settings.json());
    decoded.tools.extend(dialect.decode(declarations.iter().map(|message| message.json(source))).tools);
    let opening = history.iter().flat_map(|message| dialect.decode([message.json(source)]).messages);
    let instructions = decoded.messages.drain(..).chain(opening).take_while(|it| it.role == Role::Instructions);
    let texts: Vec<_> =
        instructions.flat_map(|it| it.parts).filter_map(|part| part.words()).filter(|it| it.is_string()).collect();
    let has_system = texts.len() > 1 || texts.iter().any(|text| text.has_text());
    let names: Vec<_> = decoded.tools.iter().map(|tool| JsonCow::of(&tool.name)).collect();
    let tools =
        || decoded.tools.iter().zip(&names).map(|(tool, name)| [name.json(), tool.description, tool.parameters]);
    builder.set_provider(JsonCow::of(dialect.name()).json());
    builder.change_instructions(|log, it| {
        // Nearly every request has those of the one before, which are not kept again.
        let (resolver, texts) = (log.resolver(), texts.iter().filter(|_| has_system).map(|text| text.mended()));
        let kept = it.system.iter().map(|&text| resolver.json(text).to_buf());
        let is_same = texts.clone().map(|text| text.json().to_buf()).eq(kept)
            && tools().map(|tool| tool.map(Json::raw)).eq(resolver.tools(it).map(|tool| tool.map(Json::raw)));
        if !is_same {
            (it.system, it.separator) = (texts.map(|text| log.span(text.json())).collect(), "\n\n");
            it.tools = log.keep_tools(tools());
        }
    });
    builder.set_model(decoded.model.unwrap_or_default());
}

/// Emits what `reply` holds beyond what is `shown`.
fn catch_up(builder: &mut Builder<'_, '_>, shown: &mut PartialReply, reply: &PartialReply) {
    for voice in [Voice::Reasoning, Voice::Text] {
        let whole = reply.text_of(voice);
        let more = whole.strip_prefix(&shown.text_of(voice)).map(Text::into_owned);
        if let Some(more) = more.filter(|more| !more.is_empty()) {
            builder.stream(voice, JsonCow::of(&more).json());
            shown.append_text(voice, &more);
        }
    }
}

/// False for text or reasoning whose content is not a string.
fn is_sound(part: &Part<'_>) -> bool {
    !matches!(part, Part::Text(text) | Part::Reasoning { text, .. } if !text.is_string())
}
