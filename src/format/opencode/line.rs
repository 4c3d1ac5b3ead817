//! The rows, and what each message and part means to a model.
//!
//! Each row is parsed once, into a `Reply` or a `Content`, so that `events` can emit it again after a change without
//! parsing it again.

use crate::builder::{Ending, failure};
use crate::json::{Json, List, record};
use crate::log::{Draft, Outcome, OutcomeId, Parts, Request, RequestId, Span, UsageId};
use crate::model::{Author, Call, Image, Part, Usage};

pub const NAME: &str = "opencode";

const CLEARED: &str = "[Old tool result content cleared]";
const SUBTASK: &str = "The following tool was executed by the user";
/// How the error of a call starts when the person has said no, which ends the turn.
const REFUSALS: [&str; 2] = ["The user rejected permission to use this specific tool call.", "The user dismissed"];
/// The types of part that are known to add nothing for the model.
const SILENT_TYPES: [&str; 6] = ["step-start", "step-finish", "snapshot", "patch", "agent", "retry"];

record! {
    /// A row, or an exported document.
    pub struct Line {
        table: "table", id: "id", session: "session_id", message: "message_id", is_deleted: "deleted",
        data: "data" as Data<'a>, parent: "parent_id", directory: "directory", title: "title", revert: "revert",
        created: "time_created", updated: "time_updated", database: "database",
        info: "info", messages: "messages" as List<'a, Exported<'a>>,
    }

    pub struct Exported {
        info: "info" as Data<'a>, parts: "parts" as List<'a, Data<'a>>,
    }

    /// A message, which has a `role`, or a part, which has a `type`. Only an exported one has its `id` here.
    pub struct Data {
        id: "id", role: "role", time: "time" as Time<'a>, parent: "parentID", provider: "providerID", model: "modelID",
        finish: "finish", error: "error", summary: "summary", tokens: "tokens",
        kind: "type", text: "text", is_synthetic: "synthetic", is_ignored: "ignored", mime: "mime", url: "url",
        call_id: "callID", tool: "tool", state: "state" as State<'a>, tail: "tail_start_id", metadata: "metadata",
    }

    pub struct State {
        status: "status", input: "input", output: "output", error: "error", time: "time" as Time<'a>,
        metadata: "metadata" as Notes<'a>, attachments: "attachments" as List<'a, Attachment<'a>>,
    }

    pub struct Notes {
        output: "output", diff: "diff", exit: "exit", is_interrupted: "interrupted", sub_agent: "sessionId",
    }

    pub struct Attachment {
        mime: "mime", url: "url",
    }

    pub struct Time {
        created: "created", completed: "completed", end: "end", compacted: "compacted",
    }
}

/// The members of an assistant's message, apart from its parts.
pub struct Reply {
    pub request: RequestId,
    pub usage: Option<UsageId>,
    /// The id of the message that it answers.
    pub parent: Span,
    pub completed: Option<i64>,
    pub is_summary: bool,
    pub stop: Stop,
}

/// How a reply ended, from its `finish` and its `error`.
#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    /// It is still streaming, or its process was killed.
    NotYet,
    /// The model goes on after its calls.
    ForCalls,
    Finished(Ending),
    Aborted,
    Failed(Ending),
}

/// What a part adds to its message.
pub enum Content {
    Nothing,
    /// Text or an attachment, and who wrote it if the message is a user's.
    Words(Author, Parts),
    Reasoning(Parts),
    Tool(Tool),
    /// It asks for a summary of all before the message `tail`, or of all.
    Compaction {
        tail: Span,
    },
}

pub struct Tool {
    pub call: Parts,
    pub result: Option<OutcomeId>,
    pub ended: Option<i64>,
    pub is_refused: bool,
    /// The id of the session that it has started.
    pub sub_agent: Span,
}

impl Data<'_> {
    /// `None` for a user's message.
    pub fn reply(&self, log: &mut Draft<'_>) -> Option<Reply> {
        self.role.is("assistant").then_some(())?;
        let ([name, details], [input, output, cache]) =
            (self.error.pick(["name", "data"]), self.tokens.pick(["input", "output", "cache"]));
        let stop = match self.finish.unquoted() {
            _ if name.is("MessageAbortedError") => Stop::Aborted,
            _ if self.error.is_object() => Stop::Failed(failure(log, details.get("message").if_string().or(name))),
            None => Stop::NotYet,
            Some("tool-calls" | "unknown") => Stop::ForCalls,
            Some("length") => Stop::Finished(Ending::MaxTokens),
            Some("content-filter") => Stop::Finished(Ending::Blocked),
            Some(_) => Stop::Finished(Ending::Completed),
        };
        // The counts are all 0 until the step has finished.
        let usage = Usage::of([input, output, cache.get("read"), cache.get("write")]).filter(|it| it.output > 0);
        let [provider, model] = [self.provider, self.model].map(Json::if_string);
        Some(Reply {
            request: log.keep_request(Request { provider, model, ..Request::default() }),
            usage: log.keep_usage(usage),
            parent: log.name(self.parent),
            completed: self.time.completed.int(),
            is_summary: self.summary.is_true(),
            stop,
        })
    }

    /// `None` for a part of an unknown type.
    pub fn content(&self, log: &mut Draft<'_>) -> Option<Content> {
        let author = if self.is_synthetic.is_true() { Author::Host } else { Author::Person };
        Some(match self.kind.unquoted()? {
            "text" | "reasoning" if !self.text.has_text() || self.is_ignored.is_true() => Content::Nothing,
            "text" => Content::Words(author, log.keep_parts(Part::text(self.text))),
            "reasoning" => {
                let signature = self.metadata.get("anthropic").get("signature");
                Content::Reasoning(log.keep_parts(Part::reasoning(self.text, signature)))
            }
            // What these hold is in synthetic text beside them.
            "file" if self.mime.is("text/plain") || self.mime.is("application/x-directory") => Content::Nothing,
            "file" => Content::Words(author, log.keep_parts([attachment(self.mime, self.url)])),
            "subtask" => Content::Words(Author::Host, log.keep_text(SUBTASK)),
            "compaction" => Content::Compaction { tail: log.name(self.tail) },
            "tool" => Content::Tool(Tool {
                call: log.keep_parts([Part::Call(Call {
                    id: self.call_id,
                    name: self.tool,
                    arguments: self.state.input,
                })]),
                result: (!self.is_open()).then(|| self.result(log)),
                ended: self.state.time.end.int(),
                is_refused: self.is_refused(),
                sub_agent: log.name(self.state.metadata.sub_agent),
            }),
            kind if SILENT_TYPES.contains(&kind) => Content::Nothing,
            _ => return None,
        })
    }

    /// Whether it is a call that has no result yet.
    pub fn is_open(&self) -> bool {
        self.state.status.is("pending") || self.state.status.is("running")
    }

    pub fn is_refused(&self) -> bool {
        REFUSALS.iter().any(|start| self.state.error.head(start.len()).starts_with(start))
    }

    fn result(&self, log: &mut Draft<'_>) -> OutcomeId {
        let (state, notes) = (&self.state, &self.state.metadata);
        let mut outcome = Outcome { call_id: log.call_id(self.call_id), ..Outcome::default() };
        if !state.status.is("completed") {
            // A command that is interrupted gives the model what it had printed.
            let printed = Part::text(notes.output).filter(|_| notes.is_interrupted.is_true());
            (outcome.failed, outcome.parts) = (true, log.keep_parts(printed.or(Part::text(state.error))));
        } else if state.time.compacted.int().is_some() {
            (outcome.parts, outcome.output) = (log.keep_text(CLEARED), log.span(state.output.if_string()));
        } else {
            let attachments = state.attachments.iter().map(|it| attachment(it.mime, it.url));
            outcome.parts = log.keep_parts(Part::text(state.output).into_iter().chain(attachments));
        }
        // A command that was killed, by Esc or for its time, is `completed` with an `exit` of null.
        outcome.failed |= notes.exit.exists() && notes.exit.int() != Some(0);
        outcome.diff = log.span(notes.diff.if_string());
        log.keep_outcome(outcome)
    }
}

fn attachment<'a>(mime: Json<'a>, url: Json<'a>) -> Part<'a> {
    if mime.head(6).starts_with("image/") && url.is_string() {
        Part::Image(Image::at(url))
    } else {
        Part::other(Json::trusted(r#""file""#))
    }
}
