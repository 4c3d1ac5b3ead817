//! Reading a session line by line.
//!
//! The lines are in the order of the conversation, so they drive the builder directly, with no tree.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;

use super::line::{Attachment, Data, Line, NAME, OPENER, Route, ShellNote, is_bookkeeping};
use super::summary::Quotable;
use crate::builder::{Builder, BuilderState, Ending, LoggedResult, failure};
use crate::format::records::{UNREADABLE, each_record, epoch_ms};
use crate::json::{Encode, Json};
use crate::log::{self, Draft, IdMap, Outcome, Parts, Reader, Span, UsageId, Warnings};
use crate::model::{Author, Call, ImageOf, Part, PartOf, Progress};

const NEWEST_VERSION: u64 = 1;
/// What Copilot CLI sends for a call that the log has no result for.
const INTERRUPTED: &str = "The execution of this tool, or a previous tool was interrupted.";

#[derive(Default)]
pub struct CopilotReader {
    builder: BuilderState,
    conversation: Conversation,
    /// The `session.start`, and the indexes of the session's lines in the source.
    pub header: Span,
    pub lines: Range<usize>,
    /// Where the request for the last response went.
    pub route: Option<Route>,
}

/// State carried from one line to the next, such as open calls, running shells and a compaction under way.
#[derive(Default)]
struct Conversation {
    /// The ids of the calls of the last response.
    calls: Vec<Span>,
    /// The last `session.usage_record`, with the id of the response that it is for.
    usage: Option<(Span, Option<UsageId>, Route)>,
    /// The media type and the data of each `session.binary_asset`.
    assets: IdMap<[Span; 2]>,
    /// The commands that the person is running, by the ids of their calls.
    user_commands: IdMap<Span>,
    /// The results of the commands that have outlived their calls, by the ids of their shells.
    shells: BTreeMap<String, LoggedResult>,
    quotable: Quotable,
    /// The seq of the first event after the start of the compaction that is under way.
    compacting_from: Option<usize>,
    /// That seq and the summary, which waits if calls are open: ending their step would leave no place for their
    /// results.
    summary: Option<(usize, Parts)>,
}

impl Reader for CopilotReader {
    fn read(&mut self, line: log::Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        self.lines.end += 1;
        each_record(&line, OPENER, warnings, |line: &Line<'_>, warnings| match line.kind.str() {
            Some(kind) if kind == "session.start" => self.read_header(line, number, log, warnings),
            Some(_) if line.is_from_sub_agent() => {}
            Some(kind) => self.read_event(&kind, line, number, log, warnings),
            None => warnings.line(number, "skipped: it has no `type`"),
        });
    }
}

impl CopilotReader {
    fn read_header(&mut self, line: &Line<'_>, number: u64, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let [id, version, context] = line.data.pick(["sessionId", "version", "context"]);
        if self.header.exists() && !log.json(self.header).get("data").get("sessionId").same_text(id) {
            warnings.another_session(number);
            log.truncate(0);
            *self = Self { lines: self.lines.end - 1..self.lines.end, ..Self::default() };
        }
        if let Some(version) = version.count().filter(|&version| version > NEWEST_VERSION) {
            warnings
                .line(number, format_args!("the session has version {version}; this release knows {NEWEST_VERSION}"));
        }
        self.header = log.span(line.json);
        log.set_header(&id.str().unwrap_or(NAME.into()), epoch_ms(line.time).unwrap_or(0), context.get("cwd"));
    }

    fn read_event(&mut self, kind: &str, line: &Line<'_>, number: u64, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let (time, data, conversation) = (epoch_ms(line.time), &line.data, &mut self.conversation);
        if !log.header().exists() {
            log.set_header(NAME, time.unwrap_or(0), Json::ABSENT);
        }
        if matches!(kind, "user.message" | "assistant.message")
            && !data.content.is_string()
            && data.content != Json::NULL
        {
            warnings.line(number, UNREADABLE);
        }
        let (id, builder) = (log.name(line.id), &mut self.builder.builder(log));
        builder.set_time(time);
        match kind {
            "system.message" if data.role.is("system") && data.content.is_string() => {
                builder.change_instructions(|log, instructions| instructions.system = vec![log.span(data.content)]);
            }
            // Copilot CLI does not send one of another role again.
            "system.message" => {}
            "user.message" => conversation.user_message(builder, id, data),
            "session.usage_record" => {
                let (response, usage) = (builder.log.name(data.usage.response), data.usage.usage());
                conversation.usage = Some((response, builder.log.keep_usage(usage), data.usage.route()));
            }
            "assistant.message" => self.route = conversation.response(builder, id, data).or(self.route),
            "assistant.turn_end" => builder.close_turn_if_answered(),
            "tool.execution_start" if data.tool.is("stop_bash") => {
                conversation.end_command(builder, &data.arguments.get("shellId").str().unwrap_or_default(), false);
            }
            "tool.execution_start" => {}
            "tool.user_requested" => {
                let (call, command) =
                    (builder.log.call_id(data.call_id), builder.log.span(data.arguments.get("command")));
                conversation.user_commands.insert(builder.log.texts(), call, command);
            }
            "tool.execution_complete" if data.is_users.is_true() => conversation.user_command(builder, id, data),
            "tool.execution_complete" => {
                if !conversation.result(builder, data) {
                    warnings.line(number, "a tool result answers no call that is open before it");
                }
            }
            "abort" => conversation.end_turn(builder, Some(Ending::Cancelled)),
            // An error while calls are open is not the model's but, say, a hook's or a tool server's, and the turn goes
            // on.
            "session.error" if builder.has_open_calls() => {}
            "session.error" => {
                let ending = failure(builder.log, data.get("message"));
                builder.end_turn(ending);
            }
            "session.resume" if data.get("sessionWasActive").is_true() => {}
            "session.resume" => {
                for shell in Vec::from_iter(conversation.shells.keys().cloned()) {
                    conversation.end_command(builder, &shell, false);
                }
            }
            "system.notification" => {
                let [shell, code] = data.get("kind").pick(["shellId", "exitCode"]);
                let failed = code.int().is_some_and(|code| code != 0);
                conversation.end_command(builder, &shell.str().unwrap_or_default(), failed);
                add_logged_context(builder, id, Author::Host, data.content);
            }
            "session.mode_notice_delivered" => add_logged_context(builder, id, Author::HostInstructions, data.content),
            "skill.invoked" | "skill.invoked_ref" => conversation.quotable.add_skill(builder.log, data),
            "skill.context_delivered" => add_logged_context(builder, id, Author::Host, data.content),
            "skill.context_delivered_ref" => match conversation.quotable.skill_context(builder.log, data) {
                Some(text) => add_context(builder, id, Author::Host, text),
                None => warnings.line(number, "skipped: the skill that it names is not in the file, or too often"),
            },
            "session.binary_asset" => {
                let [asset, media_type, base64] = data.pick(["assetId", "mimeType", "data"]);
                let (asset, picture) = (builder.log.name(asset), [media_type, base64].map(|it| builder.log.span(it)));
                conversation.assets.insert(builder.log.texts(), asset, picture);
            }
            "session.compaction_start" => conversation.compacting_from = Some(builder.next_seq()),
            "session.compaction_complete" => {
                if !conversation.quotable.has_room() {
                    warnings.line(number, "its summary lacks the earlier prompts, which were repeated too often");
                }
                conversation.compact(builder, data);
            }
            "session.context_cleared" => conversation.clear(builder, id, data),
            _ if is_bookkeeping(kind) => {}
            _ => warnings.unknown_type(kind),
        }
        conversation.place_summary(builder);
        builder.flush();
    }
}

impl Conversation {
    fn user_message(&mut self, builder: &mut Builder<'_, '_>, id: Span, message: &Data<'_>) {
        self.quotable.add_prompt(builder.log, message);
        if !message.is_typed() {
            let parts =
                self.with_attachments(builder.log, message.transformed.if_string().or(message.content), message);
            builder.close_turn_if_answered();
            return builder.user_message(id, Author::Host, parts);
        }
        if !message.delivery.is("steering") {
            self.end_turn(builder, None);
            builder.start_turn();
        }
        let [before, after] = message.surroundings();
        before.into_iter().for_each(|text| add_context(builder, Span::default(), Author::HostInstructions, text));
        let parts = self.with_attachments(builder.log, message.content, message);
        builder.user_message(id, Author::Person, parts);
        for text in after.into_iter().chain(message.tagged_files()) {
            add_context(builder, Span::default(), Author::Host, text);
        }
    }

    fn with_attachments(&self, log: &mut Draft<'_>, text: Json<'_>, message: &Data<'_>) -> Parts {
        let mut parts = Vec::from_iter(text.has_text().then(|| PartOf::Text(log.span(text))));
        for attachment in message.attachments.iter().filter(|it| !it.entry.is_string()) {
            parts.extend(self.binary(log, &attachment));
        }
        keep_all(log, parts)
    }

    /// A picture, or a placeholder for other data and for a picture that is lost. `None` for what has no data, such as
    /// an editor's selection, which is in `transformedContent`.
    fn binary(&self, log: &mut Draft<'_>, attachment: &Attachment<'_>) -> Option<PartOf<Span>> {
        let (asset, is_image) = (log.name(attachment.asset), attachment.media_type.str()?.starts_with("image/"));
        let data = match attachment.data.is_string() {
            true => Some([attachment.media_type, attachment.data].map(|it| log.span(it))),
            false => self.assets.get(log.texts(), asset).copied(),
        };
        Some(match data.filter(|data| is_image && data.iter().all(|&it| log.json(it).is_string())) {
            Some([media_type, base64]) => PartOf::Image(ImageOf { media_type, base64, url: Span::default() }),
            None => {
                let kind = log.derive(if is_image { "image" } else { "document" });
                PartOf::Other { kind, block: Span::default() }
            }
        })
    }

    /// Emits an `assistant.message`, and returns where its request went if the log has that. Copilot CLI also writes
    /// responses itself, which have no `model`.
    fn response(&mut self, builder: &mut Builder<'_, '_>, id: Span, message: &Data<'_>) -> Option<Route> {
        if message.chunk.count().is_none_or(|chunk| chunk == 0) {
            self.interrupt_calls(builder);
            builder.end_step();
        }
        if message.model.has_text() {
            builder.set_model(message.model);
        }
        // The signature of reasoning is left out, as Copilot CLI does on a resume: it holds only for the same server.
        let reasoning = Part::reasoning(message.reasoning, Json::ABSENT).filter(|_| message.reasoning.has_text());
        let text = Part::text(message.content).filter(|_| message.content.has_text());
        let parts = builder.log.keep_parts(reasoning.into_iter().chain(text));
        builder.add_parts(id, parts);
        for call in message.calls.iter() {
            let part = Part::Call(Call { id: call.id, name: call.name, arguments: call.arguments });
            let (parts, title) = (builder.log.keep_parts([part]), builder.log.span(call.title.if_string()));
            self.calls.extend(builder.log.resolver().call_ids(parts));
            parts.indexes().for_each(|part| builder.add_part(id, part, title));
        }
        let (_, usage, route) =
            self.usage.take_if(|(response, ..)| builder.log.json(*response).same_text(message.response))?;
        builder.set_usage(usage, false);
        Some(route)
    }

    /// Emits the result in a `tool.execution_complete`, and returns whether its call was open.
    fn result(&mut self, builder: &mut Builder<'_, '_>, data: &Data<'_>) -> bool {
        let (call_id, output) = (builder.log.call_id(data.call_id), data.output());
        if !builder.is_open(call_id) {
            return false;
        }
        let (log, note) = (&mut *builder.log, ShellNote::of(output));
        let mut parts = vec![PartOf::Text(log.span(output))];
        parts.extend(data.result.binaries.iter().filter_map(|binary| self.binary(log, &binary)));
        // Only a result with `fileEdits` is an edit. `view` has a diff in `detailedContent` too, in which nothing
        // changes.
        let diff = data.edits.is_array().then(|| data.result.detail.str()).flatten();
        let diff = diff.as_deref().and_then(|diff| diff.get(diff.find("\n--- ")? + 1..)).map(|diff| log.derive(diff));
        let goes_on = matches!(&note, Some(ShellNote::Running(shell)) if !self.shells.contains_key(shell));
        let progress = if goes_on { Progress::Running } else { Progress::Ended };
        // A command that fails is still a `success`.
        let failed = !data.success.is_true() || data.shell.get("exitCode").int().is_some_and(|code| code != 0);
        let (parts, diff) = (keep_all(log, parts), diff.unwrap_or_default());
        let outcome = log.keep_outcome(Outcome { call_id, parts, failed, diff, progress, ..Outcome::default() });
        match (note, builder.amendable_result(outcome)) {
            (Some(ShellNote::Running(shell)), Some(result)) => _ = self.shells.entry(shell).or_insert(result),
            (Some(ShellNote::Exited { shell, failed }), _) => self.end_command(builder, &shell, failed),
            _ => {}
        }
        true
    }

    fn end_command(&mut self, builder: &mut Builder<'_, '_>, shell: &str, failed: bool) {
        if let Some(mut result) = self.shells.remove(shell) {
            let progress = if failed { Progress::Failed } else { Progress::Ended };
            builder.amend(&mut result, |outcome| Outcome { progress, ..outcome });
        }
    }

    fn user_command(&mut self, builder: &mut Builder<'_, '_>, id: Span, data: &Data<'_>) {
        let call = builder.log.call_id(data.call_id);
        let command = self.user_commands.remove(builder.log.texts(), call).unwrap_or_default();
        let text = data.shell_text(builder.log.json(command));
        add_context(builder, id, Author::Host, text);
    }

    fn end_turn(&mut self, builder: &mut Builder<'_, '_>, ending: Option<Ending>) {
        self.interrupt_calls(builder);
        match ending {
            Some(ending) => builder.end_turn(ending),
            None => builder.close_turn(),
        }
    }

    /// Gives each open call the failed result that Copilot CLI sends for it.
    fn interrupt_calls(&mut self, builder: &mut Builder<'_, '_>) {
        for call_id in mem::take(&mut self.calls) {
            if builder.is_open(call_id) {
                let parts = builder.log.keep_text(INTERRUPTED);
                let outcome = builder.log.keep_outcome(Outcome { call_id, parts, failed: true, ..Outcome::default() });
                builder.result(outcome);
            }
        }
        self.place_summary(builder);
    }

    fn compact(&mut self, builder: &mut Builder<'_, '_>, data: &Data<'_>) {
        let from = self.compacting_from.take().unwrap_or(builder.next_seq());
        if data.success.is_true() && data.get("summaryContent").has_text() {
            let summary = self.quotable.summary(builder.log, data.json);
            self.summary = Some((from, builder.log.keep_text(summary)));
        }
    }

    /// Emits the waiting summary, if there is one and no call is open.
    fn place_summary(&mut self, builder: &mut Builder<'_, '_>) {
        if let Some((from, summary)) = self.summary.take_if(|_| !builder.has_open_calls()) {
            builder.close_turn_if_answered();
            builder.mark();
            builder.replace(0..builder.cut_at(from), Span::default(), Author::Host, summary);
        }
    }

    fn clear(&mut self, builder: &mut Builder<'_, '_>, id: Span, data: &Data<'_>) {
        self.end_turn(builder, None);
        self.quotable.clear();
        self.compacting_from = None;
        // Hiding messages takes an event, which has to stand in a turn.
        builder.start_turn();
        builder.hide_from(0);
        builder.end_turn(Ending::Completed);
        add_logged_context(builder, id, Author::Host, data.get("initialMessage"));
    }
}

fn keep_all(log: &mut Draft<'_>, parts: Vec<PartOf<Span>>) -> Parts {
    let kept: Vec<_> = parts.into_iter().flat_map(|part| log.keep_part(part).indexes()).collect();
    log.gather(kept.into_iter())
}

fn add_logged_context(builder: &mut Builder<'_, '_>, id: Span, author: Author, text: Json<'_>) {
    if text.has_text() {
        let parts = builder.log.keep_parts(Part::text(text));
        builder.user_message(id, author, parts);
    }
}

fn add_context(builder: &mut Builder<'_, '_>, id: Span, author: Author, text: impl Encode) {
    let parts = builder.log.keep_text(text);
    builder.user_message(id, author, parts);
}
