//! One line of a transcript, and what it adds to the conversation.
//!
//! "The client" here is Claude Code itself. It logs its own notices, the output of commands and tool results all in the
//! user's role, so much of this file separates those from what a person typed.

use std::borrow::Cow;

use crate::builder::{Ending, Entry, LEFT_OUT, Response, Summarised, failure};
use crate::format::records::is_rejection;
use crate::json::{Json, JsonCow, List, Record, Text, record};
use crate::log::{Draft, Instructions, InstructionsId, Outcome, Parts, Request, Span};
use crate::model::{Call, Image, Part, Progress, Usage, file_diff};

/// The model of a reply that the client logged by itself. Text that Esc cut short is among those.
pub const SYNTHETIC: &str = "<synthetic>";
/// Replies that the client makes up so that the roles of a resumed conversation alternate.
const FILLERS: [&str; 2] = ["No response requested.", "(no content)"];
const INTERRUPTION: &str = "[Request interrupted by user";
pub const NOTIFICATION: &str = "<task-notification>";
/// What the client puts beside the result of a search for tools.
const TOOL_LOADED: &str = "Tool loaded.";
/// In the result of a call that the person declined, what they typed comes after this.
const REFUSAL_LEAD: &str = "the user said:\n";
/// The `leafUuid` with which the client takes back an earlier one.
const NO_LEAF: &str = "00000000-0000-0000-0000-000000000000";
/// The client wrote a message that starts with one of these.
const CLIENT_PREFIXES: [&str; 5] =
    ["<command-name>", "<command-message>", "<local-command-", "<session-start-hook>", NOTIFICATION];
/// What a command printed that the client ran itself starts with one of these.
const OUTPUT_PREFIXES: [&str; 4] =
    ["<local-command-stdout>", "<local-command-stderr>", "<bash-stdout>", "<bash-stderr>"];
/// The client adds these elements to a prompt. They are all there is to a message that it wrote itself.
const CLIENT_ELEMENTS: [&str; 3] = ["ide_opened_file", "ide_selection", "system-reminder"];

record! {
    pub struct Line {
        kind: "type", subtype: "subtype", uuid: "uuid", parent: "parentUuid", logical_parent: "logicalParentUuid",
        time: "timestamp", session: "sessionId", cwd: "cwd", is_sidechain: "isSidechain", team: "teamName",
        is_meta: "isMeta", is_summary: "isCompactSummary", is_api_error: "isApiErrorMessage",
        message: "message" as Message<'a>, content: "content", details: "toolUseResult" as Details<'a>,
        compaction: "compactMetadata", attachment: "attachment", rendered: "rendered", rendered_role: "renderedRole",
        /// The `id` of the `api-request` line that a response answers.
        request: "requestRef",
        id: "id", hash: "hash", shape: "shape", shape_hash: "shapeHash", provider: "provider",
    }

    pub struct Message {
        id: "id", model: "model", content: "content" as List<'a, Block<'a>>, stop_reason: "stop_reason",
        usage: "usage" as Tokens<'a>,
    }

    pub struct Block {
        kind: "type", text: "text", thinking: "thinking", signature: "signature", data: "data", source: "source",
        id: "id", name: "name", input: "input",
        call_id: "tool_use_id", content: "content" as List<'a, Block<'a>>, is_error: "is_error",
    }

    pub struct Tokens {
        input: "input_tokens", output: "output_tokens",
        cache_read: "cache_read_input_tokens", cache_write: "cache_creation_input_tokens",
    }

    /// A line's `toolUseResult`: what a tool reports to the client, beyond what the model is sent.
    pub struct Details {
        stdout: "stdout", stderr: "stderr", is_image: "isImage", path: "filePath", patch: "structuredPatch",
        background_task: "backgroundTaskId", status: "status", exit_code: "exitCode",
        /// The task that a tool has stopped or read, as each release names it.
        task_id: "task_id", shell_id: "shell_id", read_shell_id: "shellId", read_task: "task",
    }
}

type Content<'a> = List<'a, Block<'a>>;

impl<'a> Line<'a> {
    pub fn is_sub_agent(&self) -> bool {
        self.is_sidechain.is_true() || self.team.has_text()
    }

    pub fn is_message(&self) -> bool {
        self.kind.is("user") || self.kind.is("assistant")
    }

    pub fn has_content(&self) -> bool {
        self.message.content.is_string() || self.message.content.is_array()
    }

    /// Whether it is a message of which [`entries`](Self::entries) would lose something.
    pub fn is_unreadable(&self) -> bool {
        let is_lost = |block: Cow<Block>| !block.kind.is_string() || (block.kind.is("text") && !block.text.is_string());
        self.is_message() && (!self.has_content() || self.message.content.iter().any(is_lost))
    }

    /// Whether it reports that the server rejected a request as invalid.
    pub fn is_rejection(&self) -> bool {
        match self.subtype.unquoted() {
            Some("api_error") => is_rejection(self.get("error").get("status").raw()),
            // It names two models, and then the error in brackets.
            Some("model_fallback") => self.content.raw().split('(').skip(1).any(is_rejection),
            _ if !self.is_api_error.is_true() => false,
            _ => {
                is_rejection(self.get("apiErrorStatus").raw()) || is_rejection(&text_of(&self.message.content).lossy())
            }
        }
    }

    /// The line that a `last-prompt` makes the conversation end with, which is null if it is rewound to its start.
    pub fn chosen_leaf(&self) -> Option<Json<'a>> {
        let [leaf, explicit, rewound] =
            self.kind.is("last-prompt").then(|| self.pick(["leafUuid", "explicit", "rewound"]))?;
        (explicit.is_true() && !leaf.is(NO_LEAF) && (leaf.is_string() || rewound.is_true())).then_some(leaf)
    }

    /// The ids that bound what a compaction summarises: the last line kept before the summary, and the first line kept
    /// after it. At most one is present.
    pub fn kept(&self) -> (Json<'a>, Json<'a>) {
        let [anchor, head, tail] = self.preserved();
        // Preserved lines follow `anchorUuid`. That is this boundary line if they come before the summary, and else the
        // summary.
        if anchor == self.uuid { (tail, Json::ABSENT) } else { (Json::ABSENT, head) }
    }

    /// The ids of a compaction's anchor, and of the first and the last line that it preserves.
    pub fn preserved(&self) -> [Json<'a>; 3] {
        let [listed, segment] = self.compaction.pick(["preservedMessages", "preservedSegment"]);
        let [anchor, head, tail, uuids] = listed.or(segment).pick(["anchorUuid", "headUuid", "tailUuid", "uuids"]);
        let uuids = uuids.items();
        let [head, tail] = [uuids.first().unwrap_or(&head), uuids.last().unwrap_or(&tail)].map(|id| id.if_string());
        [anchor, head, tail]
    }

    /// What was typed while the agent worked, if this is an attachment that holds that, and whether the client wrote
    /// it.
    pub fn queued(&self) -> Option<(Json<'a>, bool)> {
        let [kind, prompt, mode, is_meta] = self.attachment.pick(["type", "prompt", "commandMode", "isMeta"]);
        kind.is("queued_command").then_some((prompt, is_meta.is_true() || mode.is("task-notification")))
    }

    /// Adds its entries to `out`. `instructions` are those of the last request.
    pub fn entries(&self, log: &mut Draft<'_>, instructions: InstructionsId, out: &mut Vec<Entry>) {
        let queued = |log: &mut Draft<'_>, content, by_client, out: &mut Vec<Entry>| {
            Self::default().user(log, &List::of(content), by_client, out);
            for entry in out {
                if let Entry::Prompt(parts) = *entry {
                    *entry = Entry::Queued(parts);
                }
            }
        };
        match (&*self.kind.str().unwrap_or_default(), &*self.subtype.str().unwrap_or_default()) {
            ("user", _) => {
                self.user(log, &self.message.content, self.is_meta.is_true() || self.is_summary.is_true(), out);
            }
            ("assistant", _) => out.push(self.assistant(log, instructions)),
            ("system", "turn_duration") => out.push(Entry::End(Some(Ending::Completed))),
            ("system", "compact_boundary") => {
                let (after, before) = self.kept();
                out.push(Entry::Compaction(Summarised { after: log.name(after), before: log.name(before) }));
            }
            ("system", "local_command") => queued(log, self.content, false, out),
            ("attachment", _) => match self.queued() {
                Some((prompt, by_client)) => queued(log, prompt, by_client, out),
                None => out.extend(self.rendered_entry(log)),
            },
            ("progress", LEFT_OUT) => out.push(Entry::Context(Parts::default())),
            _ => {}
        }
    }

    /// A line in the user's role has a person's words, the client's, or the results of calls.
    fn user(&self, log: &mut Draft<'_>, content: &Content<'_>, by_client: bool, out: &mut Vec<Entry>) {
        let results = || content.iter().filter(|block| block.is_result());
        let count = results().count();
        if count == 0 {
            return message(log, content, by_client, out);
        }
        let mut note = None;
        for result in results() {
            let (call_id, failed) = (log.call_id(result.call_id), result.is_error.is_true());
            let parts = match (failed && count == 1).then(|| self.refusal(&result.content)).flatten() {
                Some([refusal, typed]) => {
                    note = Some(Entry::Queued(log.keep_text(typed)));
                    log.keep_text(refusal)
                }
                None => log.keep_parts(parts(&result.content)),
            };
            let mut outcome = Outcome { call_id, parts, failed, ..Outcome::default() };
            if count == 1 {
                (outcome.output, outcome.diff) = self.details.notes(log);
                outcome.progress = self.details.task().map_or(Progress::Ended, |_| Progress::Running);
            }
            out.push(Entry::Result(log.keep_outcome(outcome)));
        }
        out.extend(note);

        // What a person types with an approval stands beside the result, with any images that they pasted.
        let others: Vec<_> = content.iter().filter(|it| !it.is_result()).filter_map(|block| block.part()).collect();
        let has_note = !by_client && (note.is_some() || others.iter().any(is_typed));
        let is_persons = |part: &Part<'_>| has_note && (part.words().is_none() || is_typed(part));
        for run in others.chunk_by(|one, next| is_persons(one) == is_persons(next)) {
            let kept = log.keep_parts(run.iter().copied());
            out.push(if is_persons(&run[0]) { Entry::Queued(kept) } else { Entry::Context(kept) });
        }
    }

    /// If the person declined the call and typed a note: the client's words in the result's `content`, and theirs. A
    /// tool could print the same words, so the line must also have `userFeedback` or `toolDenialKind`.
    fn refusal(&self, content: &Content<'_>) -> Option<[String; 2]> {
        let text = content.json.str().filter(|text| text.contains(REFUSAL_LEAD))?;
        let [kind, feedback] = self.pick(["toolDenialKind", "userFeedback"]);
        let (lead, rest) = text.split_at(text.find(REFUSAL_LEAD)? + REFUSAL_LEAD.len());
        let typed = feedback.str().or(kind.is("user-rejected").then_some(rest.into()))?;
        let after = rest.strip_prefix(&*typed).filter(|_| !typed.trim().is_empty())?;
        Some([[lead, after].concat(), typed.into()])
    }

    fn assistant(&self, log: &mut Draft<'_>, instructions: InstructionsId) -> Entry {
        let Message { model, content, usage, stop_reason, .. } = &self.message;
        if self.is_api_error.is_true() {
            return Entry::End(Some(failure(log, JsonCow::of(text_of(content)).json())));
        }
        let request = Request { provider: Json::trusted(r#""anthropic""#), ..Request::default() };
        if model.is(SYNTHETIC) {
            let text = text_of(content);
            if text.is_empty() || FILLERS.iter().any(|filler| text == *filler) {
                return Entry::End(None);
            }
            let (request, parts) = (log.keep_request(request), log.keep_parts(parts(content)));
            return Entry::Response(Response { request, parts, ..Response::default() });
        }
        Entry::Response(Response {
            request: log.keep_request(Request { model: model.if_string(), instructions, ..request }),
            parts: log.keep_parts(parts(content)),
            usage: log.keep_usage(Usage::of([usage.input, usage.output, usage.cache_read, usage.cache_write])),
            is_whole: false,
            usage_may_rise: stop_reason.is_nullish(),
            ending: match stop_reason.str().as_deref() {
                Some("end_turn" | "stop_sequence") => Some(Ending::Completed),
                Some("max_tokens" | "model_context_window_exceeded") => Some(Ending::MaxTokens),
                Some("refusal") => Some(Ending::Blocked),
                _ => None,
            },
        })
    }

    /// An attachment as the model was sent it. `None` if it has nothing `rendered`.
    fn rendered_entry(&self, log: &mut Draft<'_>) -> Option<Entry> {
        let messages = List::<Message>::of(self.rendered);
        let seen = log.keep_parts(messages.iter().flat_map(|message| parts(&message.content).collect::<Vec<_>>()));
        // A `remote_session_change`, though sent as the user's, instructs the model to sign commits with its own name.
        let is_instructions =
            || self.rendered_role.is("system") || self.attachment.get("type").is("remote_session_change");
        (!seen.is_empty()).then(|| if is_instructions() { Entry::Instructions(seen) } else { Entry::Context(seen) })
    }

    /// The system prompt and the tools of an `api-request-shape`.
    pub fn instructions(&self, log: &mut Draft<'_>) -> Instructions {
        let [system, tools] = self.shape.pick(["system", "tools"]);
        let texts: Vec<_> = parts(&List::of(system)).filter_map(|part| part.words()).collect();
        let has_system = texts.len() > 1 || texts.iter().any(|text| text.has_text());
        Instructions {
            system: texts.into_iter().filter(|_| has_system).map(|text| log.span(text)).collect(),
            separator: "\n",
            tools: log.keep_tools(tools.items().into_iter().map(|it| it.pick(["name", "description", "input_schema"]))),
        }
    }
}

impl<'a> Block<'a> {
    pub fn is_result(&self) -> bool {
        self.kind.is("tool_result")
    }

    fn part(&self) -> Option<Part<'a>> {
        let other = Part::Other { kind: self.kind, block: self.json };
        match &*self.kind.str()? {
            "text" => Part::text(self.text),
            "thinking" => Part::reasoning(self.thinking, self.signature),
            "redacted_thinking" => Some(Part::RedactedReasoning { data: self.data }),
            "tool_use" => Some(Part::Call(Call { id: self.id, name: self.name, arguments: self.input })),
            "image" => Some(match self.source.pick(["media_type", "data", "url"]) {
                [media_type, data, _] if data.is_string() => Part::Image(Image::of(media_type, data)),
                [_, _, url] if url.is_string() => Part::Image(Image::at(url)),
                _ => other,
            }),
            _ => Some(other),
        }
    }
}

/// `content` is a string, or a list of blocks.
pub fn parts<'a>(content: &Content<'a>) -> impl Iterator<Item = Part<'a>> {
    Part::text(content.json).into_iter().chain(content.iter().filter_map(|block| block.part()))
}

fn text_of<'a>(content: &Content<'a>) -> Text<'a> {
    Text::join(parts(content).filter_map(|part| part.words()?.text()), "\n")
}

/// Adds the entries of a user message that has no results: a prompt, a command, its output, an interruption or context.
fn message(log: &mut Draft<'_>, content: &Content<'_>, by_client: bool, out: &mut Vec<Entry>) {
    let first_text = parts(content).enumerate().find_map(|(place, part)| Some((place, part.words()?)));
    // The client's own words start with a tag or a bracket, so a prompt is seldom decoded.
    let is_plain = |lead: &Json| lead.raw().as_bytes()[1].is_ascii_alphanumeric();
    let lead = first_text.map(|(_, lead)| lead).filter(|lead| !is_plain(lead)).and_then(Json::str).unwrap_or_default();
    let starts_with = |prefixes: &[&str]| prefixes.iter().any(|prefix| lead.trim_start().starts_with(prefix));
    if let Some(((place, _), command)) = first_text.zip(typed_command(lead.trim_start())).filter(|_| !by_client) {
        let command = JsonCow::of(command);
        let typed =
            parts(content).enumerate().map(|(nth, part)| if nth == place { Part::Text(command.json()) } else { part });
        return out.push(Entry::Prompt(log.keep_parts(typed)));
    }
    let kept = log.keep_parts(parts(content));
    if starts_with(&[INTERRUPTION]) {
        out.extend([Entry::End(Some(Ending::Interrupted)), Entry::Context(kept)]);
    } else if starts_with(&OUTPUT_PREFIXES) {
        out.push(Entry::CommandOutput(kept));
    } else if !kept.is_empty() {
        let is_clients =
            || starts_with(&CLIENT_PREFIXES) || (!lead.is_empty() && parts(content).all(is_client_element));
        out.push(if by_client || is_clients() { Entry::Context(kept) } else { Entry::prompt(log, kept) });
    }
}

/// The slash command or shell line that the client logged as `text`, as the person typed it.
fn typed_command(text: &str) -> Option<String> {
    let inside = |name| Some(text.split_once(&format!("<{name}>"))?.1.rsplit_once(&format!("</{name}>"))?.0.trim());
    if text.starts_with("<bash-input>") {
        Some(format!("!{}", inside("bash-input")?))
    } else if text.starts_with("<command-") {
        let (name, arguments) = (inside("command-name")?, inside("command-args").unwrap_or_default());
        Some(format!("/{} {arguments}", name.trim_start_matches('/')).trim_end().into())
    } else {
        None
    }
}

/// Whether `part`, which stands beside a result, is text that the client did not write.
fn is_typed(part: &Part<'_>) -> bool {
    let is_clients = |text: &str| {
        text == TOOL_LOADED || CLIENT_PREFIXES.iter().chain([&INTERRUPTION]).any(|prefix| text.starts_with(prefix))
    };
    part.words().and_then(Json::str).is_some_and(|text| !is_clients(text.trim())) && !is_client_element(*part)
}

/// Whether `part` is text that opens and closes with one of `CLIENT_ELEMENTS`.
fn is_client_element(part: Part<'_>) -> bool {
    let text = part.words().and_then(Json::str).unwrap_or_default();
    let inside = text.trim().strip_prefix('<').and_then(|text| text.strip_suffix('>'));
    let name = inside.and_then(|text| Some((text.split_once('>')?.0, text.rsplit_once("</")?.1)));
    name.is_some_and(|(first, last)| CLIENT_ELEMENTS.contains(&first) && CLIENT_ELEMENTS.contains(&last))
}

impl<'a> Details<'a> {
    /// The id of the command or the sub-agent that the call has left running.
    pub fn task(&self) -> Option<Json<'a>> {
        let launched = || self.status.is("async_launched").then(|| self.get("agentId").or(self.get("taskId")));
        Some(launched().unwrap_or(self.background_task)).filter(|id| id.has_text())
    }

    /// What the tool printed, and what it changed.
    fn notes(&self, log: &mut Draft<'_>) -> (Span, Span) {
        // If nothing was printed, `output` stays absent: the result's own text is of more use, such as that the command
        // runs in the background.
        let output = match [self.stdout, self.stderr].map(|text| text.has_text() && !self.is_image.is_true()) {
            [true, true] => {
                log.derive([self.stdout, self.stderr].map(|text| text.str().unwrap_or_default()).join("\n"))
            }
            [true, false] => log.span(self.stdout),
            [false, true] => log.span(self.stderr),
            [false, false] => Span::default(),
        };
        let hunks: Vec<_> = self.patch.items().into_iter().map(hunk).collect();
        let path = self.path.str().filter(|_| !hunks.is_empty());
        (output, log.derive(path.map(|path| file_diff(&path, &path, &hunks.join("\n")))))
    }
}

fn hunk(hunk: Json<'_>) -> String {
    let [lines, numbers @ ..] = hunk.pick(["lines", "oldStart", "oldLines", "newStart", "newLines"]);
    let [old_start, old_len, new_start, new_len] = numbers.map(|number| number.count().unwrap_or(0));
    let lines: Vec<Cow<str>> = lines.items().into_iter().filter_map(Json::str).collect();
    format!("@@ -{old_start},{old_len} +{new_start},{new_len} @@\n{}", lines.join("\n"))
}
