//! Parsing an event of DeepSeek Harness, in any format version. A wrong shape is empty, never an error.
//!
//! Lines are stored as text, so this runs each time that a rule reads one. It gives the same `TypedEvent` as the
//! records of any other host do, so rules need not know the format.

use crate::json::{Json, List, Record, record, to_size};
use crate::model::{
    Approval, Author, Body, Call, Chunk, EmbeddedStream, Ending, Image, Kind, Message, MessageId, Part, Progress,
    Reply, ResultNotes, Role, Settings, Step, TypedEvent, Usage, is_boundary,
};

record! {
    struct Line {
        time: "time",
        data: "data" as Data<'a>,
        surface_op: "surfaceOp",
    }

    /// The members of every kind of event together.
    struct Data {
        turn: "turn",
        step: "step",
        chunk: "chunk" as Chunk<'a>,
        message: "message" as DshMessage<'a>,
        // The data of a `user/message` is the message itself.
        id: "id",
        content: "content" as List<'a, Block<'a>>,
        source: "source" as Source<'a>,
        stream: "stream",
        usage: "usage",
        continues: "continues",
        error: "error",
        meta: "meta",
        call_id: "callId",
        name: "name",
        arguments: "arguments",
        title: "title",
        reason: "reason",
        failure: "failure",
        header: "header",
        tool_name: "toolName",
        outcome: "outcome",
        todos: "todos",
    }

    struct DshMessage {
        id: "id",
        content: "content" as List<'a, Block<'a>>,
        source: "source" as Source<'a>,
        is_error: "isError",
    }

    struct Source {
        kind: "kind",
        role: "role",
        model: "model",
        call_id: "callId",
    }

    struct Block {
        kind: "type",
        text: "text",
        signature: "signature",
        data: "data",
        id: "id",
        name: "name",
        arguments: "arguments",
        media_type: "mediaType",
        url: "url",
        // Before version 4, a result's blocks are wrapped in one more.
        content: "content" as List<'a, Block<'a>>,
        is_error: "isError",
    }
}

pub fn parse(kind: Kind, event: Json<'_>) -> TypedEvent<'_> {
    let Line { time, data, surface_op, .. } = &Line::of(event);
    let int = |json: Json<'_>| json.int().unwrap_or(0);
    let (step, is_replacement) = (Step { turn: int(data.turn), step: int(data.step) }, is_replace(*surface_op));
    TypedEvent { time: int(*time), step, is_replacement, body: data.body(kind) }
}

pub fn parse_data(kind: Kind, data: Json<'_>) -> Body<'_> {
    Data::of(data).body(kind)
}

/// `content` is a string, or a list of blocks.
pub fn parse_parts(content: Json<'_>) -> Vec<Part<'_>> {
    parts(&List::of(content))
}

pub fn parse_usage(usage: Json<'_>) -> Option<Usage> {
    let counts = usage.pick(["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"]);
    let [input, output, cache_read, cache_write] = counts.map(Json::int);
    usage.is_object().then(|| Usage { input: input.unwrap_or(0), output: output.unwrap_or(0), cache_read, cache_write })
}

/// The seqs of the first and the last message that `event` replaces, if it replaces any.
pub fn replaced(event: Json<'_>) -> Option<[Option<usize>; 2]> {
    let op = Some(event.get("surfaceOp")).filter(|&op| is_replace(op))?;
    let [start, end, start_seq, end_seq] = op.pick(["start", "end", "startSeq", "endSeq"]);
    Some([start_seq.or(start), end_seq.or(end)].map(|seq| seq.count().map(to_size)))
}

fn is_replace(surface_op: Json<'_>) -> bool {
    surface_op.get("op").is("replace")
}

impl<'a> Data<'a> {
    fn body(&self, kind: Kind) -> Body<'a> {
        let (inner, notes) = (&self.message, ResultNotes::default());
        let id = MessageId::Given(if kind == Kind::UserMessage { self.id } else { inner.id });
        match kind {
            Kind::TurnStart => Body::TurnStart,
            Kind::TurnEnd => {
                let [word, error] = self.reason.pick(["kind", "error"]);
                Body::TurnEnd(Ending::named(word, error.get("message")))
            }
            Kind::StepStart => Body::StepStart,
            Kind::StepEnd => Body::StepEnd,
            Kind::UserMessage => {
                let message = Message { role: Role::User, author: self.author(), parts: parts(&self.content) };
                Body::Message { id, message, notes }
            }
            Kind::SystemMessage | Kind::DeveloperMessage => {
                Body::Message { id, message: Message::new(Role::Instructions, parts(&inner.content)), notes }
            }
            Kind::ToolResult => {
                let [output, diff, progress] = self.meta.pick(["output", "diff", "progress"]).map(Json::if_string);
                let notes = ResultNotes { output, diff, progress: Progress::named(progress), ..notes };
                Body::Message { id, message: self.result(), notes }
            }
            Kind::AssistantMessage => Body::Reply(Reply {
                id,
                message: Message::new(Role::Assistant, parts(&inner.content)),
                // `encode.rs` writes `"unknown"` into a child log where the parent names no model. It is not a model's
                // name.
                model: if inner.source.model.is("unknown") { Json::ABSENT } else { inner.source.model },
                continues: self.continues.is_true(),
                stream: EmbeddedStream(self.stream),
                usage: parse_usage(self.usage),
            }),
            Kind::AssistantChunk => self.chunk.event().map_or(Body::Other, Body::Chunk),
            Kind::AssistantAttempt => Body::Attempt(EmbeddedStream(self.stream)),
            Kind::Retry => Body::Retry { message: self.failure.get("message") },
            Kind::ToolCall => {
                let call = Call { id: self.call_id, name: self.name, arguments: self.arguments.if_string() };
                Body::Call { call, title: self.title }
            }
            Kind::RequestHeader => Body::Settings(settings(self.header)),
            Kind::ApprovalAsked => {
                Body::Asked(Approval { id: self.id, tool: self.tool_name, reason: self.reason, call_id: self.call_id })
            }
            Kind::ApprovalDecided => Body::Decided { id: self.id, outcome: self.outcome },
            Kind::TodoWrite => Body::Plan(self.todos),
            _ => Body::Other,
        }
    }

    fn author(&self) -> Author {
        // The contract looks at the text of the first block, whatever its type.
        let lead = self.content.first().map_or(*self.content, |first| first.if_string().or(first.text));
        if is_boundary(lead.if_string().or(lead.get("text"))) {
            Author::Boundary
        } else if !self.source.kind.exists() || self.source.kind.is("user") {
            Author::Person
        } else if self.source.role.is("system") {
            Author::HostInstructions
        } else {
            Author::Host
        }
    }

    fn result(&self) -> Message<'a> {
        let DshMessage { content, source, is_error, .. } = &self.message;
        let wrapper = content.iter().find(|block| block.kind.is("tool-result") && block.content.is_array());
        let failed =
            self.error.exists() || is_error.is_true() || wrapper.as_ref().is_some_and(|it| it.is_error.is_true());
        let content = wrapper.as_ref().map_or(content, |wrapper| &wrapper.content);
        Message::new(Role::Result { call_id: source.call_id, failed }, parts(content))
    }
}

fn parts<'a>(content: &List<'a, Block<'a>>) -> Vec<Part<'a>> {
    let part = |block: &Block<'a>| {
        let &Block { kind, text, signature, data, id, name, arguments, media_type, url, .. } = block;
        Some(match &*kind.str()? {
            "text" => Part::Text(text),
            "reasoning" => Part::Reasoning { text, signature },
            "redacted-reasoning" => Part::RedactedReasoning { data },
            "tool-call" => Part::Call(Call { id, name, arguments }),
            "image" => Part::Image(Image { media_type, base64: data, url }),
            _ => Part::Other { kind, block: block.json },
        })
    };
    Part::text(content.json).into_iter().chain(content.iter().filter_map(|block| part(&block))).collect()
}

fn settings(header: Json<'_>) -> Settings<'_> {
    let [config, system, tools] = header.pick(["config", "system", "tools"]);
    let [provider, model, max_tokens] = config.pick(["provider", "model", "maxTokens"]);
    // A tool may be listed by its name alone.
    let tools = tools.items().into_iter().map(|tool| {
        let [name, description, parameters] = tool.pick(["name", "description", "parameters"]);
        [name.or(tool), description, parameters]
    });
    Settings { provider, model, max_tokens: max_tokens.count(), system: system.into(), tools: tools.collect() }
}
