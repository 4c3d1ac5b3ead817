//! One line of a chat, and the message that it holds.
//!
//! The same message comes again in several shapes, as first written and as patched. So this file also compares two
//! versions, so that one which differs only in shape changes no event.

use std::borrow::Cow;

use crate::json::{Json, JsonCow, List, Record, object, record};
use crate::log::{Draft, IdMap, Outcome, OutcomeId, Parts, Request, RequestId, Resolver, Span, UsageId};
use crate::model::{Call, Image, Part, PartOf, Usage};

const INTERRUPTION: &str = "[The previous response was interrupted";
const SHELL: &str = "run_shell_command";

record! {
    /// A message, a header, or a change to either.
    pub struct Line {
        id: "id", kind: "type", time: "timestamp", content: "content" as Content<'a>,
        /// What the person wrote, if the CLI made something else of it: a command's prompt, or the files named.
        typed: "displayContent",
        thoughts: "thoughts", calls: "toolCalls" as List<'a, ToolCall<'a>>, model: "model", tokens: "tokens",
        project: "projectHash", set: "$set", patch: "$patch", rewind: "$rewindTo", messages: "messages",
    }

    pub struct Block {
        text: "text", is_thought: "thought", inline: "inlineData", file: "fileData",
        call: "functionCall", answer: "functionResponse" as Answer<'a>,
    }

    /// One of a message's `toolCalls`, or a `functionCall`.
    pub struct ToolCall {
        id: "id", name: "name", arguments: "args", status: "status", result: "result" as Content<'a>,
        display: "resultDisplay",
    }

    pub struct Answer {
        id: "id", name: "name", body: "response" as AnswerBody<'a>, attached: "parts",
    }

    pub struct AnswerBody {
        output: "output", error: "error",
    }
}

/// A string, one part or a list of parts.
pub type Content<'a> = List<'a, Block<'a>>;

/// A message's content, parsed and stored in the log.
pub enum Body {
    User(User),
    Reply(Reply),
    /// A compaction's summary of the messages before it.
    Summary(Parts),
}

pub struct User {
    /// The parts of `content` before its first `functionResponse`.
    pub sent: Parts,
    /// The parts of `displayContent`: what the person typed, if the CLI sent something else.
    pub typed: Parts,
    pub results: Vec<OutcomeId>,
}

#[derive(Default)]
pub struct Reply {
    /// Its thoughts and its words.
    pub prose: Parts,
    /// Its `toolCalls`, and the results that they hold.
    listed_calls: Parts,
    pub results: Vec<OutcomeId>,
    /// The calls in a `content` that has calls or thoughts. The CLI then sends that, and not `toolCalls`.
    own_calls: Option<Parts>,
    pub request: RequestId,
    pub usage: Option<UsageId>,
    /// Its token counts came on a later line than its words.
    pub is_usage_late: bool,
}

impl Line<'_> {
    pub fn user(&self, log: &mut Draft<'_>) -> User {
        let blocks = self.content.iter_or_only().take_while(|block| !block.answer.is_object());
        let sent: Vec<_> = blocks.flat_map(|block| block.keep(log).indexes()).collect();
        let (sent, typed) = (log.gather(sent.into_iter()), keep(log, &Content::of(self.typed)));
        let results = outcomes(log, &self.content).into_iter().map(|outcome| log.keep_outcome(outcome)).collect();
        User { sent, typed, results }
    }

    pub fn reply(&self, log: &mut Draft<'_>) -> Reply {
        let request =
            Request { provider: Json::trusted(r#""google""#), model: self.model.if_string(), ..Request::default() };
        let [input, output, cached, thoughts] = self.tokens.pick(["input", "output", "cached", "thoughts"]);
        let usage = Usage::of([input, output, cached, Json::ABSENT]).map(Usage::without_cached);
        let usage =
            usage.map(|it| Usage { output: it.output + thoughts.count().map_or(0, |count| count as i64), ..it });
        let ended: Vec<_> = self.calls.iter().filter_map(|call| call.outcome(log)).collect();
        Reply {
            prose: self.prose(log),
            listed_calls: log.keep_parts(self.calls.iter().map(|call| call.part())),
            results: ended.into_iter().map(|outcome| log.keep_outcome(outcome)).collect(),
            own_calls: self.own_calls(log),
            request: log.keep_request(request),
            usage: log.keep_usage(usage),
            is_usage_late: false,
        }
    }

    fn prose(&self, log: &mut Draft<'_>) -> Parts {
        let paragraphs = self.thoughts.items().into_iter().map(|thought| {
            match thought.pick(["subject", "description"]).map(|text| text.str().unwrap_or_default()) {
                [subject, description] if subject.is_empty() => description.into_owned(),
                [subject, description] => format!("**{subject}** {description}"),
            }
        });
        let thought = paragraphs.reduce(|all, paragraph| all + "\n\n" + &paragraph).filter(|_| !self.has_thought());
        let thought = JsonCow::of(thought);
        let (thought, words) =
            (log.keep_parts(Part::reasoning(thought.json(), Json::ABSENT)), keep(log, &self.content));
        log.concat(thought, words)
    }

    fn has_thought(&self) -> bool {
        self.content.iter_or_only().any(|block| block.is_thought.is_true())
    }

    fn own_calls(&self, log: &mut Draft<'_>) -> Option<Parts> {
        let calls = self.content.iter().map(|block| block.call).filter(|call| call.is_object());
        let calls = log.keep_parts(calls.map(|call| ToolCall::of(call).part()));
        (!calls.is_empty() || (self.content.is_array() && self.has_thought())).then_some(calls)
    }
}

impl Body {
    /// Its parts, less calls and results.
    pub fn parts(&self) -> Parts {
        match *self {
            Self::User(User { sent: parts, .. }) | Self::Reply(Reply { prose: parts, .. }) | Self::Summary(parts) => {
                parts
            }
        }
    }

    /// Whether it is a message of its own in the events, as one that only holds results is not.
    pub fn is_shown(&self) -> bool {
        !self.parts().is_empty() || matches!(self, Self::Reply(reply) if !reply.calls().is_empty())
    }

    pub fn starts_with(&self, prefix: &str, log: Resolver<'_>) -> bool {
        log.lead(self.parts()).head(prefix.len() + 8).trim_start().starts_with(prefix)
    }

    /// Whether it is the reply that the CLI makes up when a prompt directly follows results.
    pub fn is_filler(&self, log: Resolver<'_>) -> bool {
        matches!(self, Self::Reply(reply) if reply.calls().is_empty()) && self.starts_with(INTERRUPTION, log)
    }

    /// Whether two have the same author, words and calls.
    pub fn is_like(&self, other: &Self, log: Resolver<'_>) -> bool {
        match (self, other) {
            (Self::User(one), Self::User(other)) => are_same(one.sent, other.sent, log),
            (Self::Reply(one), Self::Reply(other)) => {
                has_same_words(one.prose, other.prose, log) && are_same(one.calls(), other.calls(), log)
            }
            _ => false,
        }
    }

    /// Takes the place of the same message as an earlier line had it.
    pub fn replace(&mut self, new: Self, log: Resolver<'_>) {
        match (&mut *self, new) {
            (Self::Reply(old), Self::Reply(mut new)) => {
                if !old.prose.is_empty() && has_same_words(old.prose, new.prose, log) {
                    (new.prose, new.is_usage_late) = (old.prose, old.is_usage_late || old.usage.is_none());
                }
                *old = new;
            }
            (Self::Summary(old), Self::User(new)) if new.results.is_empty() => *old = new.sent,
            (_, new) => *self = new,
        }
    }

    /// Applies one of a patch's `updates`, and returns whether that changed the content, and not only its shape.
    pub fn update(&mut self, update: &Line<'_>, log: &mut Draft<'_>) -> bool {
        match self {
            Self::Reply(reply) => reply.update_content(update, log) | reply.update_results(update, log),
            _ if !update.content.exists() => false,
            Self::Summary(parts) => {
                *parts = keep(log, &update.content);
                true
            }
            Self::User(old) => {
                let (new, log) = (update.user(log), log.resolver());
                let is_same = are_same(old.sent, new.sent, log)
                    && old.results.len() == new.results.len()
                    && old.results.iter().zip(&new.results).all(|(&old, &new)| is_same_result(old, new, log));
                if !is_same {
                    *old = User { typed: old.typed, ..new };
                }
                !is_same
            }
        }
    }
}

impl Reply {
    pub fn calls(&self) -> Parts {
        self.own_calls.unwrap_or(self.listed_calls)
    }

    fn update_content(&mut self, update: &Line<'_>, log: &mut Draft<'_>) -> bool {
        if !update.content.exists() {
            return false;
        }
        let (prose, calls) = (update.prose(log), self.calls());
        let is_edited = !has_same_words(self.prose, prose, log.resolver());
        if is_edited {
            self.prose = prose;
        }
        self.own_calls = update.own_calls(log);
        is_edited || !are_same(calls, self.calls(), log.resolver())
    }

    fn update_results(&mut self, update: &Line<'_>, log: &mut Draft<'_>) -> bool {
        if update.calls.first().is_none() {
            return false;
        }
        let (mut results, mut is_edited) = (IdMap::default(), false);
        for &result in self.results.iter().rev() {
            results.insert(log.texts(), log.resolver().outcome(result).call_id, result);
        }
        for call in update.calls.iter().filter(|call| call.result.exists()) {
            let id = log.call_id(call.id);
            let (old, new) = (results.remove(log.texts(), id), call.outcome(log).map(|it| log.keep_outcome(it)));
            let new = new.map(|new| old.map_or(new, |old| with_notes(new, old, log)));
            new.into_iter().for_each(|new| results.insert(log.texts(), id, new));
            is_edited |= new != old;
        }
        self.results = results.iter().map(|&(_, result)| result).collect();
        is_edited
    }
}

/// Merges two records of one result: the parts of `given`, which the model was sent, with the status, the output and
/// the diff of `noted`, which is from `toolCalls`.
pub fn with_notes(given: OutcomeId, noted: OutcomeId, log: &mut Draft<'_>) -> OutcomeId {
    if is_same_result(given, noted, log.resolver()) {
        return noted;
    }
    let [given, noted] = [given, noted].map(|it| *log.resolver().outcome(it));
    log.keep_outcome(Outcome { parts: given.parts, failed: given.failed || noted.failed, ..noted })
}

fn is_same_result(one: OutcomeId, other: OutcomeId, log: Resolver<'_>) -> bool {
    let (one, other) = (log.outcome(one), log.outcome(other));
    log.json(one.call_id) == log.json(other.call_id) && are_same(one.parts, other.parts, log)
}

fn are_same(one: Parts, other: Parts, log: Resolver<'_>) -> bool {
    log.parts(one).eq(log.parts(other))
}

/// A reply is first written with its text joined and trimmed. A patch has it as it streamed, with or without thoughts,
/// which the CLI does not send back.
fn has_same_words(one: Parts, other: Parts, log: Resolver<'_>) -> bool {
    let text = |part| if let Part::Text(text) = part { text.str() } else { None };
    let words = |parts| log.parts(parts).filter_map(text).collect::<String>();
    let media = |parts| log.parts(parts).filter(|part| !matches!(part, Part::Text(_) | Part::Reasoning { .. }));
    are_same(one, other, log) || (words(one).trim() == words(other).trim() && media(one).eq(media(other)))
}

impl<'a> Block<'a> {
    /// `None` for a call or a result.
    fn part(&self) -> Option<Part<'a>> {
        let [media_type, data, uri] = self.inline.or(self.file).pick(["mimeType", "data", "fileUri"]);
        match self.text.or(self.json) {
            text if text.has_text() && self.is_thought.is_true() => Part::reasoning(text, Json::ABSENT),
            text if text.has_text() => Part::text(text),
            _ if data.is_string() && media_type.str()?.starts_with("image/") => {
                Some(Part::Image(Image::of(media_type, data)))
            }
            _ => data.or(uri).exists().then(|| Part::other(Json::trusted(r#""file""#))),
        }
    }

    pub fn keep(&self, log: &mut Draft<'_>) -> Parts {
        let Some(Part::Other { kind, .. }) = self.part() else { return log.keep_parts(self.part()) };
        let [media_type, data, uri] = self.inline.or(self.file).pick(["mimeType", "data", "fileUri"]);
        let block = log.derive(object! { "type": kind, "mediaType": media_type, "data": data, "url": uri });
        let kind = log.span(kind);
        log.keep_part(PartOf::Other { kind, block })
    }
}

/// The parts of `content`, less its calls and results.
pub fn keep(log: &mut Draft<'_>, content: &Content<'_>) -> Parts {
    let kept: Vec<_> = content.iter_or_only().flat_map(|block| block.keep(log).indexes()).collect();
    log.gather(kept.into_iter())
}

impl<'a> ToolCall<'a> {
    pub fn part(&self) -> Part<'a> {
        Part::Call(Call { id: self.id, name: self.name, arguments: self.arguments })
    }

    /// What came of it, if it has ended.
    fn outcome(&self, log: &mut Draft<'_>) -> Option<Outcome> {
        let failed = self.status.is("error") || self.status.is("cancelled");
        if !failed && !self.status.is("success") && self.result.is_nullish() {
            return None;
        }
        // A patch gives each of several parallel calls the results of all.
        let (call_id, all) = (log.call_id(self.id), outcomes(log, &self.result));
        let own = all.iter().find(|it| log.json(it.call_id) == log.json(call_id)).or(all.last()).copied();
        let outcome = own.unwrap_or_else(|| Outcome { parts: keep(log, &self.result), ..Outcome::default() });
        let diff = file_diff(self.display).filter(|_| !failed);
        let output = if self.name.is(SHELL) { self.output(log) } else { Span::default() };
        Some(Outcome { call_id, failed: outcome.failed || failed, output, diff: log.derive(diff), ..outcome })
    }

    /// What a command printed. The terminal interface logs its screen: rows of styled cells, padded with spaces.
    fn output(&self, log: &mut Draft<'_>) -> Span {
        if !self.display.is_array() {
            return log.span(self.display.if_string());
        }
        let mut screen = String::new();
        for row in self.display.items() {
            screen.extend(row.items().into_iter().filter_map(|cell| cell.get("text").str()));
            screen.truncate(screen.trim_end_matches(' ').len());
            screen.push('\n');
        }
        log.derive(screen.trim_end())
    }
}

/// The diff in a result's `resultDisplay`, less the `Index:` line and the rule that it starts with.
pub fn file_diff(display: Json<'_>) -> Option<String> {
    let diff = display.get("fileDiff").str()?;
    Some(diff.find("\n--- ").filter(|_| diff.starts_with("Index:")).map_or(&*diff, |end| &diff[end + 1..]).into())
}

/// The `functionResponse` parts of `content`, each with the parts after it, such as the image that a tool read.
pub fn outcomes(log: &mut Draft<'_>, content: &Content<'_>) -> Vec<Outcome> {
    let blocks: Vec<_> = content.iter_or_only().collect();
    let outcome = |run: &[Cow<Block>]| {
        let Answer { id, name, body, attached, .. } = Some(&run[0].answer).filter(|answer| answer.is_object())?;
        let call_id = log.call_id(*id);
        let text = body.output.or(body.error).or(body.json);
        let failed = !body.error.is_nullish() || (name.is(SHELL) && has_failed(&text.str().unwrap_or_default()));
        let mut kept = Vec::from_iter(log.keep_parts([Part::text(text).unwrap_or(Part::Data(text))]).indexes());
        kept.extend(keep(log, &Content::of(*attached)).indexes());
        kept.extend(run[1..].iter().flat_map(|block| block.keep(log).indexes()));
        Some(Outcome { call_id, parts: log.gather(kept.into_iter()), failed, ..Outcome::default() })
    };
    blocks.chunk_by(|_, next| !next.answer.is_object()).filter_map(outcome).collect()
}

/// A command that failed still has the status `success`. The failure shows only in the `Exit Code` or `Signal` line
/// that the CLI adds after its output.
fn has_failed(text: &str) -> bool {
    const LABELS: [&str; 4] = ["Exit Code", "Signal", "Background PIDs", "Process Group PGID"];
    let lines = text.trim_end().trim_end_matches("</untrusted_context>").lines().rev();
    let mut added = lines.map_while(|line| line.split_once(": ").filter(|(label, _)| LABELS.contains(label)));
    added.any(|(label, value)| matches!(label, "Exit Code" | "Signal") && !matches!(value, "0" | "(none)"))
}
