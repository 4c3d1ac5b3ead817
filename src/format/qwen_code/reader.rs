//! Reading a session line by line into a tree.
//!
//! No line marks the end of a turn that Esc or an API error stopped. That is inferred from the `ui_telemetry` lines and
//! from the status of results, which is what most of the reader's state is for.

use super::line::{Line, NAME};
use crate::builder::{BranchWriter, Chaining, Ending, Entry, NewLine, Parent, Summarised, Tree, failure};
use crate::format::records::{UNREADABLE, each_record, epoch_ms};
use crate::log::{self, Draft, Reader, Span, Warnings};

/// How the subtypes start of the lines that Qwen Code keeps outside the conversation. No later line hangs from them.
const SIDE_RECORDS: [&str; 3] = ["session_artifact_", "session_sources_snapshot", "managed_session_"];

pub struct QwenCodeReader {
    pub tree: Tree,
    branch_writer: BranchWriter,
    session: Span,
    /// The API of the last response, by its name as a `provider`.
    pub api: Option<&'static str>,
    /// A compaction has kept a call whose result is logged before it, where a resume would not find it.
    pub has_split_call: bool,
    /// The `uuid` of the last response, and how many of its calls have no result yet.
    last_response: Span,
    open_calls: usize,
    /// The server has finished the response that is logged next.
    is_finished: bool,
}

impl Default for QwenCodeReader {
    fn default() -> Self {
        let (branch_writer, session, api, has_split_call, last_response, open_calls, is_finished) = Default::default();
        let tree = Tree::new(Chaining::Exact);
        Self { tree, branch_writer, session, api, has_split_call, last_response, open_calls, is_finished }
    }
}

impl Reader for QwenCodeReader {
    fn read(&mut self, line: log::Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        each_record(&line, r#"{"uuid""#, warnings, |line: &Line<'_>, warnings| {
            let subtype = line.subtype.unquoted().unwrap_or_default();
            match line.kind.str() {
                None => warnings.line(number, "skipped: it has no `type`"),
                Some(kind) if !line.id.is_string() => warnings.unknown_type(&kind),
                Some(_) if SIDE_RECORDS.iter().any(|start| subtype.starts_with(start)) => {}
                Some(_) => self.read_record(line, number, log, warnings),
            }
        });
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.branch_writer.update(&mut self.tree, log);
    }

    fn reaches_back(&self) -> usize {
        self.tree.reaches_back()
    }

    fn caveat(&self) -> Option<String> {
        self.tree.caveat()
    }
}

impl QwenCodeReader {
    fn read_record(&mut self, line: &Line<'_>, number: u64, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let time = epoch_ms(line.time);
        if self.session.exists() && line.session.is_string() && !log.json(self.session).same_text(line.session) {
            warnings.another_session(number);
            self.branch_writer.clear(log);
            *self = Self::default();
        }
        if !self.session.exists() {
            self.session = log.name(line.session.if_string());
            log.set_header(&line.session.str().unwrap_or(NAME.into()), time.unwrap_or(0), line.cwd);
        }
        if line.message.exists() && !line.message.parts.is_array() {
            warnings.line(number, UNREADABLE);
        }

        let id = log.name(line.id);
        let entries = match &*line.kind.str().unwrap_or_default() {
            // A voice transcript is shown in Qwen Code, and never sent to the model.
            "user" | "assistant" if line.subtype.is("realtime_message") => Vec::new(),
            "user" => line.user_entries(log),
            "assistant" => vec![self.response(line, id, log)],
            "tool_result" => self.results(line, log),
            "system" => self.system_entries(line, log),
            kind => {
                warnings.unknown_type(kind);
                Vec::new()
            }
        };
        let parent = match log.name(line.parent.if_string()) {
            named if named.exists() => Parent::Line(named),
            _ if line.parent.exists() => Parent::None,
            _ => Parent::Latest,
        };
        let (record, response) = (log.span(line.json), Span::default());
        if !self.tree.add(log.resolver(), &NewLine { number, record, id, parent, response, time, entries: &entries }) {
            warnings.line(number, "a tool result answers no call that is open before it");
        }
    }

    fn response(&mut self, line: &Line<'_>, id: Span, log: &mut Draft<'_>) -> Entry {
        (self.last_response, self.open_calls) = (id, line.message.calls().count());
        let is_finished = std::mem::take(&mut self.is_finished) || line.usage.exists();
        // A line with no `provenance` is ours or an earlier release's, and has no telemetry to be judged by.
        let was_stopped = line.provenance.exists() && self.api.is_some() && !is_finished;
        line.response(log, if was_stopped { Ending::Cancelled } else { Ending::Completed })
    }

    /// The entries of a `tool_result` line. If the step's last result is `cancelled`, Esc has ended the turn, which no
    /// other line records.
    fn results(&mut self, line: &Line<'_>, log: &mut Draft<'_>) -> Vec<Entry> {
        let mut entries = line.results(log);
        let is_last = self.open_calls == entries.len();
        self.open_calls = self.open_calls.saturating_sub(entries.len());
        entries.extend((is_last && line.is_cancelled_result()).then_some(Entry::End(Some(Ending::Cancelled))));
        entries
    }

    fn system_entries(&mut self, line: &Line<'_>, log: &mut Draft<'_>) -> Vec<Entry> {
        if let Some(response) = line.telemetry("api_response") {
            self.is_finished = true;
            self.api = Some(match response.get("auth_type").unquoted() {
                Some("anthropic") => "anthropic",
                Some("gemini" | "vertex-ai") => "gemini",
                Some("openai-responses") => "openai-responses",
                _ => "openai",
            });
        }
        if let Some(message) = line.final_error().filter(|_| self.open_calls == 0) {
            return vec![Entry::End(Some(failure(log, message)))];
        }
        match line.subtype.unquoted() {
            Some("rewind") => vec![Entry::Branch],
            Some("chat_compression") => {
                let Some((summary, keeps_response)) = line.summary(log) else { return Vec::new() };
                self.has_split_call = keeps_response;
                let before = if keeps_response { self.last_response } else { Span::default() };
                vec![Entry::Compaction(Summarised { after: Span::default(), before }), Entry::Context(summary)]
            }
            _ => Vec::new(),
        }
    }
}
