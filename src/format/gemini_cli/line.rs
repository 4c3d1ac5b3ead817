//! One line of a chat, and what the parts of a message add to the conversation.

use crate::builder::{Entry, Response};
use crate::json::{Json, JsonCow, List, Record, object, record};
use crate::log::{Draft, Outcome, Parts, Request, Span};
use crate::model::{Author, Call, Image, Part, PartOf, Usage, is_boundary};

/// The CLI wrote a user message that starts with one of these.
const CONTEXT_PREFIXES: [&str; 3] = ["<state_snapshot>", "<hook_context>", "System: "];
/// How the message starts in which the CLI introduces itself and the project.
const INTRODUCTION: &str = "<session_context>";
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
        id: "id", name: "name", arguments: "args", status: "status", result: "result" as Content<'a>, display: "resultDisplay",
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

impl<'a> Line<'a> {
    pub fn lead(&self) -> Json<'a> {
        self.content.iter_or_only().find_map(|block| block.part()).and_then(|part| part.words()).unwrap_or_default()
    }

    /// Who wrote a message in the user's role. `None` if it has no words of its own, as when it holds results.
    pub fn author(&self) -> Option<Author> {
        let blocks = || self.content.iter_or_only();
        let lead = self.lead().str().unwrap_or_default();
        if blocks().any(|block| block.answer.is_object()) || !blocks().any(|block| block.part().is_some()) {
            None
        } else if lead.trim_start().starts_with(INTRODUCTION) {
            Some(Author::HostInstructions)
        } else if is_boundary(self.lead())
            || CONTEXT_PREFIXES.iter().any(|prefix| lead.trim_start().starts_with(prefix))
        {
            Some(Author::Host)
        } else {
            Some(Author::Person)
        }
    }

    /// The entries of a message in the user's role that has this `author`.
    pub fn user(&self, log: &mut Draft<'_>, author: Author) -> Vec<Entry> {
        let (sent, typed) = (keep(log, &self.content), keep(log, &Content::of(self.typed)));
        let resolver = log.resolver();
        let is_start = resolver.parts(sent).take(typed.len()).eq(resolver.parts(typed));
        match author {
            Author::HostInstructions => vec![Entry::Instructions(sent)],
            Author::Person if typed.is_empty() || (is_start && typed.len() == sent.len()) => vec![Entry::Prompt(sent)],
            Author::Person => {
                let added = log.gather(sent.indexes().skip(if is_start { typed.len() } else { 0 }));
                vec![Entry::Prompt(typed), Entry::Context(added)]
            }
            _ => vec![Entry::Context(sent)],
        }
    }

    /// A message of the model's that says `parts`.
    pub fn response(&self, log: &mut Draft<'_>, parts: Parts) -> Entry {
        let request =
            Request { provider: Json::trusted(r#""google""#), model: self.model.if_string(), ..Request::default() };
        let [input, output, cached, thoughts] = self.tokens.pick(["input", "output", "cached", "thoughts"]);
        let usage = Usage::of([input, output, cached, Json::ABSENT]).map(Usage::without_cached);
        let usage =
            usage.map(|it| Usage { output: it.output + thoughts.count().map_or(0, |count| count as i64), ..it });
        Entry::Response(Response {
            request: log.keep_request(request),
            parts,
            usage: log.keep_usage(usage),
            ..Response::default()
        })
    }

    /// Its thoughts and its words.
    pub fn said(&self, log: &mut Draft<'_>) -> Parts {
        let paragraphs = self.thoughts.items().into_iter().map(|thought| {
            match thought.pick(["subject", "description"]).map(|text| text.str().unwrap_or_default()) {
                [subject, description] if subject.is_empty() => description.into_owned(),
                [subject, description] => format!("**{subject}** {description}"),
            }
        });
        let has_thought = self.content.iter_or_only().filter_map(|block| block.part()).any(|part| part.is_reasoning());
        let thought =
            JsonCow::of(paragraphs.reduce(|all, paragraph| all + "\n\n" + &paragraph).filter(|_| !has_thought));
        let (thought, words) =
            (log.keep_parts(Part::reasoning(thought.json(), Json::ABSENT)), keep(log, &self.content));
        log.concat(thought, words)
    }

    pub fn all_calls(&self) -> Vec<ToolCall<'a>> {
        let in_content = self.content.iter_or_only().map(|block| block.call).filter(|call| call.is_object());
        self.calls.iter().map(|call| call.into_owned()).chain(in_content.map(ToolCall::of)).collect()
    }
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

    fn keep(&self, log: &mut Draft<'_>) -> Parts {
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
    pub fn outcome(&self, log: &mut Draft<'_>) -> Option<Outcome> {
        let failed = self.status.is("error") || self.status.is("cancelled");
        if !failed && !self.status.is("success") {
            return None;
        }
        let last = outcomes(log, &self.result, |_, _| true).pop();
        let outcome = last.unwrap_or_else(|| Outcome { parts: keep(log, &self.result), ..Outcome::default() });
        let diff = self.display.get("fileDiff").str().filter(|_| !failed);
        // It starts with an `Index:` line and a rule.
        let diff = diff
            .as_deref()
            .map(|it| it.find("\n--- ").filter(|_| it.starts_with("Index:")).map_or(it, |end| &it[end + 1..]));
        let output = if self.name.is(SHELL) { log.span(self.display.if_string()) } else { Span::default() };
        Some(Outcome {
            call_id: log.call_id(self.id),
            failed: outcome.failed || failed,
            output,
            diff: log.derive(diff),
            ..outcome
        })
    }
}

/// The `functionResponse` parts of `content` whose call is `wanted`, each with the parts after it, such as the image that
/// a tool read.
pub fn outcomes(log: &mut Draft<'_>, content: &Content<'_>, wanted: impl Fn(&Draft<'_>, Span) -> bool) -> Vec<Outcome> {
    let blocks: Vec<_> = content.iter_or_only().collect();
    let outcome = |run: &[std::borrow::Cow<Block>]| {
        let Answer { id, name, body, attached, .. } = Some(&run[0].answer).filter(|answer| answer.is_object())?;
        let call_id = Some(log.call_id(*id)).filter(|&id| wanted(log, id))?;
        let text = body.output.or(body.error).or(body.json);
        let failed = !body.error.is_nullish() || (name.is(SHELL) && has_failed(&text.str().unwrap_or_default()));
        let mut kept = Vec::from_iter(log.keep_parts([Part::text(text).unwrap_or(Part::Data(text))]).indexes());
        kept.extend(keep(log, &Content::of(*attached)).indexes());
        kept.extend(run[1..].iter().flat_map(|block| block.keep(log).indexes()));
        Some(Outcome { call_id, parts: log.gather(kept.into_iter()), failed, ..Outcome::default() })
    };
    blocks.chunk_by(|_, next| !next.answer.is_object()).filter_map(outcome).collect()
}

/// A command that failed still has the status `success`. Only the lines that the CLI adds after its output tell.
fn has_failed(text: &str) -> bool {
    const LABELS: [&str; 4] = ["Exit Code", "Signal", "Background PIDs", "Process Group PGID"];
    let lines = text.trim_end().trim_end_matches("</untrusted_context>").lines().rev();
    let mut added = lines.map_while(|line| line.split_once(": ").filter(|(label, _)| LABELS.contains(label)));
    added.any(|(label, value)| matches!(label, "Exit Code" | "Signal") && !matches!(value, "0" | "(none)"))
}
