//! What the commands and patches of a call really did.
//!
//! An output has no error flag, and that of a script says "completed" even when a command in it failed. The truth is
//! in `event_msg` lines that come before the output. Those of a script's commands do not name the script's call, so
//! they are matched to it by the command's text.
//!
//! An output may also come while the work goes on: it names the cell of a script or the session of a process, or says
//! that the user interrupted. The end is then a later event, even one after the turn, or the output of a `wait` or a
//! `write_stdin`, and the first result is amended.

use std::collections::{HashMap, HashSet, VecDeque};
use std::mem;

use serde_json::Deserializer;

use super::line::{SCRIPT, WorkEnd};
use crate::builder::{Builder, LoggedResult};
use crate::json::{Json, Row};
use crate::log::{Draft, IdMap, Outcome, Parts, Span};
use crate::model::{Call, PartOf, Progress, file_diff, hunks};

const PATCH: &str = "apply_patch";
const PATCH_HEADINGS: [&str; 3] = ["*** Add File: ", "*** Update File: ", "*** Delete File: "];
const NO_END: &str = "Codex no longer has this process, and the log does not say how it ended.";
/// Each amendment joins all outputs again, and each search passes over jobs, so time stays linear only with these two
/// bounds.
const MAX_AMENDMENTS: u8 = 8;
const MAX_SEARCHED: usize = 8;

/// Matches the end events of commands and patches to the calls that started them.
#[derive(Default)]
pub struct Commands {
    /// The id that `task_started` gave the turn.
    pub turn_id: Span,
    /// What events have reported of each open call, by its id.
    reported: IdMap<Reported>,
    /// For each command or patch, the call ids of the scripts whose source has it, oldest first.
    expected: HashMap<Work, VecDeque<Span>>,
    jobs: Vec<Job>,
    /// The index in `jobs` of the latest job that has had each handle.
    handles: HashMap<Handle, usize>,
    /// Like `expected`, for scripts that already have their result: indexes in `jobs`.
    expected_late: HashMap<Work, Vec<usize>>,
}

/// What end events have reported of one call's commands and patches.
#[derive(Default)]
struct Reported {
    tool: Tool,
    /// The call's arguments.
    input: Span,
    /// How many of a script's literal commands and patches have no end event yet. All the commands that it computes
    /// count as one, which never ends.
    unreported: usize,
    /// The processes whose end an event has reported.
    ended: Vec<Span>,
    failed: bool,
    /// What each command printed.
    outputs: Vec<Span>,
    diff: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Tool {
    Script,
    Wait,
    WriteStdin,
    #[default]
    Other,
}

/// A call that has its result, and whose work may not have ended.
struct Job {
    result: LoggedResult,
    turn_id: Span,
    reported: Reported,
    running: HashSet<Handle>,
    /// The processes whose end an event has reported.
    ended: HashSet<Handle>,
    /// The output to show if no event reports one: what the last poll printed, or `NO_END`.
    last_words: Span,
    progress: Progress,
    amendments: u8,
}

/// The id by which a later line refers to a job: a script's cell, a process's session, or the call itself.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Handle {
    Cell(String),
    Process(String),
    Call(String),
}

/// Something that a script's source shows it will do, by which an end event is matched to it.
#[derive(PartialEq, Eq, Hash)]
enum Work {
    Command(String),
    /// Commands that the script computes as it runs, so that their text is not in its source.
    AnyCommand,
    Patch,
}

/// What is parsed from the header that Codex puts before an output, such as `Exit code: 1`, or from the JSON around it.
#[derive(Default)]
struct OutputHeader {
    failed: bool,
    is_aborted: bool,
    /// It has a process's exit code, or says that a script is over.
    is_over: bool,
    running: Vec<Handle>,
    /// The string inside it, with the offset of its start.
    printed: Option<(Span, u32)>,
}

impl Commands {
    pub fn start_turn(&mut self) {
        (self.turn_id, self.reported, self.expected) = Default::default();
    }

    /// Notes a new call, and returns its title if it is a script or a patch.
    pub fn start(&mut self, log: &mut Draft<'_>, call: Call<'_>) -> Span {
        let tool = match call.name.unquoted() {
            Some(SCRIPT) => Tool::Script,
            Some("wait") => Tool::Wait,
            Some("write_stdin") => Tool::WriteStdin,
            Some(PATCH) => Tool::Other,
            _ => return Span::default(),
        };
        let (id, input) = (log.call_id(call.id), call.arguments_text());
        let commands = if tool == Tool::Script { commands_in(&input) } else { Vec::new() };
        let mut reported = Reported { tool, input: log.span(call.arguments), ..Reported::default() };
        if tool == Tool::Script {
            for work in works(&input, &commands) {
                reported.unreported += 1;
                self.expected.entry(work).or_default().push_back(id);
            }
        }
        self.reported.insert(log.texts(), id, reported);
        let lines: Vec<_> = commands.iter().map(String::as_str).chain(files_in(&input)).collect();
        log.derive((!lines.is_empty()).then(|| lines.join("\n")))
    }

    /// Takes in the end of a command or a patch that was started in the turn `turn_id`.
    pub fn record_end(&mut self, builder: &mut Builder<'_, '_>, end: &WorkEnd<'_>, turn_id: Json<'_>) {
        if !end.command.exists() && !end.changes.is_object() && !end.process.exists() {
            return;
        }
        let command = end.command.items().pop().unwrap_or(end.command).str();
        let work = command.map(|it| Work::Command(it.into())).or(end.changes.is_object().then_some(Work::Patch));
        let named = builder.log.name(end.call_id.or(end.id));
        if builder.is_open(named) {
            return self.record_open_end(builder.log, named, end, true);
        }
        if let Some(index) = self.job_named_by(end) {
            let is_written_out = work.is_some_and(|work| self.expects_no_more(index, &work));
            return self.record_late_end(builder, index, end, is_written_out);
        }
        let Some(work) = work else { return };
        let of_earlier_turn = !may_be_same(builder.log.json(self.turn_id), turn_id);
        let late = of_earlier_turn.then(|| self.job_of(builder.log, &work, turn_id)).flatten();
        if let Some((id, is_written_out)) = late.is_none().then(|| self.script_of(builder, &work)).flatten() {
            self.record_open_end(builder.log, id, end, is_written_out);
        } else if let Some((index, is_written_out)) = late.or_else(|| self.job_of(builder.log, &work, turn_id)) {
            self.record_late_end(builder, index, end, is_written_out);
        }
    }

    /// Logs the result of an open call whose output is `parts`.
    pub fn finish(&mut self, builder: &mut Builder<'_, '_>, call_id: Span, parts: Parts) {
        let reported = self.reported.remove(builder.log.texts(), call_id).unwrap_or_default();
        let polled = (!self.jobs.is_empty()).then(|| reported.polled(builder.log)).flatten();
        let polled = polled.and_then(|handle| Some((*self.handles.get(&handle)?, handle)));
        let mut wrapping = OutputHeader::of(builder.log, parts, reported.tool, polled.is_some());
        if let Some((index, handle)) = polled {
            self.read_poll(builder, index, &handle, &mut wrapping);
        }
        let log = &mut *builder.log;
        let (output, output_start) = match reported.outputs[..] {
            // A script that threw has its error only in what the model saw.
            _ if reported.outputs.is_empty() || (wrapping.failed && !reported.failed) => {
                wrapping.printed.filter(|_| parts.len() == 1).unwrap_or_default()
            }
            _ => (reported.output(log), 0),
        };
        let (failed, diff) = (reported.failed || wrapping.failed, log.derive(&reported.diff));
        let outcome = Outcome { call_id, parts, failed, output, output_start, diff, ..Outcome::default() };
        if wrapping.running.is_empty() && !wrapping.is_aborted && reported.unreported == 0 {
            let outcome = log.keep_outcome(outcome);
            builder.result(outcome);
        } else {
            self.start_job(builder, outcome, reported, wrapping.running);
        }
    }

    /// A `world_state` sets the session of a process to `null` once Codex has let go of it, as it does when it is
    /// started again.
    pub fn read_world_state(&mut self, builder: &mut Builder<'_, '_>, payload: Json<'_>) {
        if self.handles.is_empty() {
            return;
        }
        for (id, session) in payload.get("state").get("command_sessions").get("sessions").entries() {
            if let Some(handle) = process(id).filter(|_| session.is_nullish()) {
                self.lose(builder, &handle);
            }
        }
    }

    fn record_open_end(&mut self, log: &mut Draft<'_>, id: Span, end: &WorkEnd<'_>, is_written_out: bool) {
        let mut reported = self.reported.remove(log.texts(), id).unwrap_or_default();
        reported.add(log, end, is_written_out);
        reported.ended.extend(end.process.exists().then(|| log.span(end.process)));
        self.reported.insert(log.texts(), id, reported);
    }

    fn record_late_end(
        &mut self,
        builder: &mut Builder<'_, '_>,
        index: usize,
        end: &WorkEnd<'_>,
        is_written_out: bool,
    ) {
        let job = &mut self.jobs[index];
        job.reported.add(builder.log, end, is_written_out);
        if let Some(handle) = process(end.process) {
            job.running.remove(&handle);
            job.ended.insert(handle);
        }
        // The model may never poll a script again, so it is over once all its literal commands have ended. If it
        // computes its commands, one that fails or outlives the turn is taken for the last.
        let is_last = job.reported.unreported == 0 || (!is_written_out && (job.reported.failed || !builder.in_turn()));
        if is_last && job.running.len() == 1 {
            job.running.retain(|it| end.process.exists() && matches!(it, Handle::Process(_)));
        }
        job.amend(builder);
    }

    /// The oldest open script that was to do `work`, and whether its source has that literally.
    fn script_of(&mut self, builder: &Builder<'_, '_>, work: &Work) -> Option<(Span, bool)> {
        let is_open = |id: &Span| builder.is_open(*id);
        let named = self.expected.get_mut(work).and_then(|ids| std::iter::from_fn(|| ids.pop_front()).find(is_open));
        if named.is_some() || *work == Work::Patch {
            return named.map(|id| (id, true));
        }
        let ids = self.expected.get_mut(&Work::AnyCommand)?;
        while ids.pop_front_if(|id| !is_open(id)).is_some() {}
        Some((*ids.front()?, false))
    }

    /// Like `script_of`, for the latest job of the turn `turn_id`.
    fn job_of(&mut self, log: &Draft<'_>, work: &Work, turn_id: Json<'_>) -> Option<(usize, bool)> {
        let is_of_turn = |&index: &usize| may_be_same(log.json(self.jobs[index].turn_id), turn_id);
        let place_in = |jobs: &[usize]| (0..jobs.len()).rev().take(MAX_SEARCHED).find(|&at| is_of_turn(&jobs[at]));
        if let Some(jobs) = self.expected_late.get_mut(work)
            && let Some(place) = place_in(jobs)
        {
            return Some((jobs.remove(place), true));
        }
        let jobs = self.expected_late.get(&Work::AnyCommand).filter(|_| *work != Work::Patch)?;
        Some((jobs[place_in(jobs)?], false))
    }

    /// Notes that the job at `index` has done `work`, and returns whether its source has that literally.
    fn expects_no_more(&mut self, index: usize, work: &Work) -> bool {
        let Some(jobs) = self.expected_late.get_mut(work) else { return false };
        let place = (0..jobs.len()).rev().take(MAX_SEARCHED).find(|&at| jobs[at] == index);
        place.map(|place| jobs.remove(place)).is_some()
    }

    fn job_named_by(&self, end: &WorkEnd<'_>) -> Option<usize> {
        if self.handles.is_empty() {
            return None;
        }
        // The id of a process that has ended may be given to another.
        let of_process = |handle| self.handles.get(&handle).filter(|&&index| !self.jobs[index].ended.contains(&handle));
        let of_call = || self.handles.get(&Handle::Call(end.call_id.or(end.id).str()?.into()));
        process(end.process).and_then(of_process).or_else(of_call).copied()
    }

    /// Logs `outcome`, whose call's work may end later.
    fn start_job(
        &mut self,
        builder: &mut Builder<'_, '_>,
        outcome: Outcome,
        reported: Reported,
        mut running: Vec<Handle>,
    ) {
        let ended: HashSet<_> = reported.ended.iter().filter_map(|&id| process(builder.log.json(id))).collect();
        // A process may end before the output that names it is logged. One that runs already is only polled.
        running.retain(|it| !ended.contains(it) && (matches!(it, Handle::Cell(_)) || !self.is_running(it)));
        let progress = if running.is_empty() { Progress::Ended } else { Progress::Running };
        let kept = builder.log.keep_outcome(Outcome { progress, ..outcome });
        let Some(result) = builder.amendable_result(kept) else { return };
        let index = self.jobs.len();
        if reported.unreported > 0 {
            let script = builder.log.json(reported.input).str().unwrap_or_default();
            works(&script, &commands_in(&script)).for_each(|it| self.expected_late.entry(it).or_default().push(index));
        } else {
            self.handles.extend(builder.log.json(outcome.call_id).str().map(|id| (Handle::Call(id.into()), index)));
        }
        let (turn_id, last_words) = (self.turn_id, Span::default());
        self.jobs.push(Job {
            result,
            turn_id,
            reported,
            running: HashSet::new(),
            ended,
            last_words,
            progress,
            amendments: 0,
        });
        running.into_iter().for_each(|handle| self.run(builder, index, handle));
    }

    /// Records that the job at `index` is waiting for `handle`.
    fn run(&mut self, builder: &mut Builder<'_, '_>, index: usize, handle: Handle) {
        if !self.jobs[index].running.contains(&handle) && !self.jobs[index].ended.contains(&handle) {
            // A restarted Codex counts its cells from 1 again, so an older job may still hold this handle.
            self.lose(builder, &handle);
            self.jobs[index].running.insert(handle.clone());
            self.handles.insert(handle, index);
        }
    }

    fn is_running(&self, handle: &Handle) -> bool {
        self.handles.get(handle).is_some_and(|&index| self.jobs[index].running.contains(handle))
    }

    /// Marks the job that still waits for `handle` as failed, because the log will never have its end.
    fn lose(&mut self, builder: &mut Builder<'_, '_>, handle: &Handle) {
        let Some(job) = self.handles.get(handle).map(|&index| &mut self.jobs[index]) else { return };
        if job.running.remove(handle) {
            job.reported.failed = true;
            job.last_words = builder.log.derive(NO_END);
            job.amend(builder);
        }
    }

    /// Takes in the output of a call that polled `handle`. What still runs is the job's, and not that call's.
    fn read_poll(&mut self, builder: &mut Builder<'_, '_>, index: usize, handle: &Handle, wrapping: &mut OutputHeader) {
        let others = mem::take(&mut wrapping.running).into_iter().filter(|it| it != handle && !self.is_running(it));
        others.collect::<Vec<_>>().into_iter().for_each(|other| self.run(builder, index, other));
        let job = &mut self.jobs[index];
        if wrapping.is_over && (job.running.remove(handle) || (wrapping.failed && !job.reported.failed)) {
            job.reported.failed |= wrapping.failed;
            let (text, start) = wrapping.printed.unwrap_or_default();
            let printed = builder.log.json(text).unquoted().map(|text| format!("\"{}\"", &text[start as usize..]));
            job.last_words = printed.map_or(job.last_words, |text| builder.log.span(Json::trusted(&text)));
            job.amend(builder);
        }
    }
}

impl Reported {
    fn add(&mut self, log: &mut Draft<'_>, end: &WorkEnd<'_>, is_written_out: bool) {
        let failed = end.code.int().is_some_and(|code| code != 0)
            || end.success.bool() == Some(false)
            || end.status.is("failed")
            || end.status.is("declined");
        self.failed |= failed;
        self.unreported = self.unreported.saturating_sub(is_written_out.into());
        let output = end.output.or(end.stdout);
        if output.has_text() || (output.is_string() && end.code.int().is_some()) {
            self.outputs.push(log.span(output));
        }
        for (path, change) in end.changes.entries().into_iter().filter(|_| !failed) {
            self.diff.get_or_insert_default().push_str(&diff(&path.str().unwrap_or_default(), change));
        }
    }

    /// What all of its commands printed.
    fn output(&self, log: &mut Draft<'_>) -> Span {
        match self.outputs[..] {
            [only] => only,
            _ => log.derive(self.outputs.iter().filter_map(|&output| log.json(output).str()).collect::<String>()),
        }
    }

    /// The cell or the process that the call polls, if that is all that it does.
    fn polled(&self, log: &Draft<'_>) -> Option<Handle> {
        let input = log.json(self.input);
        let only_polls =
            || self.unreported == 0 && self.outputs.is_empty() && input.raw().matches("write_stdin").count() == 1;
        let value = |key| {
            let text = input.str().unwrap_or(input.raw().into());
            let value = text.split_once(key)?.1.trim_start_matches(['"', '\'', ':', ' ']);
            value.split(['"', '\'', ',', '}', ' ', '\n']).next().map(String::from)
        };
        match self.tool {
            Tool::Wait => value("cell_id").map(Handle::Cell),
            Tool::WriteStdin => value("session_id").map(Handle::Process),
            Tool::Script if only_polls() => value("session_id").map(Handle::Process),
            _ => None,
        }
    }
}

impl Job {
    /// Brings its result up to date. What the model saw stays as it is.
    fn amend(&mut self, builder: &mut Builder<'_, '_>) {
        let progress = if self.reported.failed { Progress::Failed } else { Progress::Ended };
        if !self.running.is_empty() || (self.amendments >= MAX_AMENDMENTS && progress == self.progress) {
            return;
        }
        (self.progress, self.amendments) = (progress, self.amendments.saturating_add(1));
        let output = if self.reported.outputs.is_empty() { self.last_words } else { self.reported.output(builder.log) };
        let diff = builder.log.derive(&self.reported.diff);
        builder.amend(&mut self.result, |was| match output.exists() {
            true => Outcome { progress, diff, output, output_start: 0, ..was },
            false => Outcome { progress, diff, ..was },
        });
    }
}

impl OutputHeader {
    /// Parses the output `parts` of a call of `tool`. `is_poll` is whether that call polls a known job.
    fn of(log: &mut Draft<'_>, parts: Parts, tool: Tool, is_poll: bool) -> Self {
        let text = |log: &Draft<'_>, index| match *log.resolver().stored_part(index) {
            PartOf::Text(text) => Some(text),
            _ => None,
        };
        let Some(first) = parts.indexes().next().and_then(|index| text(log, index)) else { return Self::default() };
        let mut wrapping = Self::of_text(log, first);
        if matches!(tool, Tool::Script | Tool::Wait) {
            // `Script completed` on a script that only polls a process does not mean that the process has ended.
            let polls_process = is_poll && tool == Tool::Script;
            if polls_process {
                wrapping.is_over = false;
                wrapping.running.clear();
            }
            if let Some((inner, start)) = wrapping.printed {
                wrapping.read_printed(log, inner, start, polls_process);
            }
            for index in parts.indexes().skip(1) {
                let Some(inner) = text(log, index) else { continue };
                wrapping.printed = if is_poll { Some((inner, 0)) } else { wrapping.printed };
                wrapping.read_printed(log, inner, 0, polls_process);
            }
        }
        wrapping
    }

    /// Early releases wrap an output in JSON, and later ones put a few lines before it.
    fn of_text(log: &mut Draft<'_>, output: Span) -> Self {
        const LEADS: [&str; 4] = ["Chunk ID: ", "Exit code: ", "Wall time", "Script "];
        const DIVIDER: &str = r"\nOutput:\n";
        // Codex escapes only what it must, so the wrapping is found without decoding outputs, which are most of a log.
        let written = log.json(output).unquoted().unwrap_or_default();
        if written.starts_with('{') {
            let text = log.json(output).str().unwrap_or_default().into_owned();
            let [output, metadata] =
                Row::parse(&text, &["output", "metadata"]).map(|row| row.fields).unwrap_or_default();
            let code = metadata.get("exit_code").int();
            let printed = (code.is_some() && output.is_string()).then(|| (log.span(output), 0));
            return Self { failed: code.is_some_and(|code| code != 0), printed, ..Self::default() };
        }
        let is_wrapped = LEADS.iter().any(|lead| written.starts_with(lead));
        let head = is_wrapped.then(|| written.split_once(DIVIDER)).flatten().map(|(head, _)| head);
        let Some(head) = head.filter(|head| !head.ends_with('\\')) else {
            let is_aborted = written == "aborted" || written.starts_with("aborted by user");
            return Self { failed: is_aborted, is_aborted, ..Self::default() };
        };
        let mut wrapping = Self { printed: Some((output, (head.len() + DIVIDER.len()) as u32)), ..Self::default() };
        for line in head.split(r"\n") {
            if let Some(code) = line.strip_prefix("Exit code: ").or(line.strip_prefix("Process exited with code ")) {
                wrapping.end(code.parse().is_ok_and(|code: i64| code != 0));
            } else if let Some(id) = line.strip_prefix("Process running with session ID ") {
                wrapping.running.push(Handle::Process(id.into()));
            } else if let Some(id) = line.strip_prefix("Script running with cell ID ") {
                wrapping.running.push(Handle::Cell(id.into()));
            } else if let Some(state) = line.strip_prefix("Script ") {
                wrapping.end(state.starts_with("failed") || state.starts_with("terminated"));
            }
        }
        wrapping
    }

    /// Takes in what a script printed, if it is the result of an `exec_command` or a `write_stdin`.
    fn read_printed(&mut self, log: &mut Draft<'_>, printed: Span, start: u32, polls_process: bool) {
        let written = log.json(printed).unquoted().map_or("", |text| &text[start as usize..]);
        // Its `output` comes last, and need not be decoded to see that the process has ended.
        let head = written.starts_with(r#"{\""#).then(|| written.split_once(r#"\"output\":"#)).flatten();
        if !head.is_some_and(|(head, _)| polls_process || head.contains("session_id")) {
            return;
        }
        let text = Json::trusted(&format!("\"{written}\"")).str().unwrap_or_default().into_owned();
        for result in Deserializer::from_str(&text).into_iter::<Json>().map_while(Result::ok) {
            let [session, code, output] = result.pick(["session_id", "exit_code", "output"]);
            match code.int() {
                None => self.running.extend(session.int().and_then(|_| process(session))),
                Some(code) if polls_process => {
                    self.end(code != 0);
                    self.printed = Some((log.span(output.if_string()), 0));
                }
                Some(_) => {}
            }
        }
    }

    fn end(&mut self, failed: bool) {
        (self.is_over, self.failed) = (true, self.failed || failed);
    }
}

/// An event has the id of a process as a string, and a result as a number.
fn process(id: Json<'_>) -> Option<Handle> {
    id.str().map(String::from).or_else(|| Some(id.int()?.to_string())).map(Handle::Process)
}

/// Not every release gives turns an id.
fn may_be_same(turn_id: Json<'_>, other: Json<'_>) -> bool {
    !turn_id.is_string() || !other.is_string() || turn_id == other
}

/// What a `script` is to do, given the `commands` that its source has literally.
fn works(script: &str, commands: &[String]) -> impl Iterator<Item = Work> {
    let unnamed = (script.matches("exec_command").count() > commands.len()).then_some(Work::AnyCommand);
    let patches = script.matches(PATCH).map(|_| Work::Patch);
    commands.iter().cloned().map(Work::Command).chain(unnamed).chain(patches)
}

/// The values of `cmd` that a script has as a string literal in double quotes.
pub fn commands_in(script: &str) -> Vec<String> {
    let (mut commands, mut rest) = (Vec::new(), script);
    while let Some((_, after)) = rest.split_once("cmd") {
        rest = after;
        let value = after.strip_prefix('"').unwrap_or(after).trim_start().strip_prefix(':').unwrap_or_default();
        if value.trim_start().starts_with('"') {
            let mut strings = Deserializer::from_str(value).into_iter::<String>();
            if let Some(Ok(command)) = strings.next() {
                commands.push(command);
                rest = &value[strings.byte_offset()..];
            }
        }
    }
    commands
}

/// The files that a patch names, whether it stands alone or in a string of a script.
fn files_in(text: &str) -> Vec<&str> {
    let is_escaped = text.contains("Begin Patch\\n");
    let lines = text.split(if is_escaped { "\\n" } else { "\n" });
    lines.filter_map(|line| PATCH_HEADINGS.iter().find_map(|heading| line.strip_prefix(heading))).collect()
}

fn diff(path: &str, change: Json<'_>) -> String {
    let [kind, changes, content, moved] = change.pick(["type", "unified_diff", "content", "move_path"]);
    let [changes, content] = [changes, content].map(|text| text.str().unwrap_or_default());
    match &*kind.str().unwrap_or_default() {
        "add" => file_diff("/dev/null", path, &hunks("", &content, 0)),
        "delete" => file_diff(path, "/dev/null", &hunks(&content, "", 0)),
        _ => file_diff(path, moved.str().as_deref().unwrap_or(path), &changes),
    }
}
