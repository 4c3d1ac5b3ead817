//! Whether DeepSeek Harness's shell commands and background jobs failed, which only the text of its events shows.
//!
//! Its shell tools flag no error for a command that fails: they end the text with a marker. For a background job they
//! answer `started background job bash-1` at once. The end comes later, as a notice or in the result of a job tool.

use std::collections::HashMap;

use memchr::memmem;

use super::parse::{parse_data, parse_parts};
use crate::json::Json;
use crate::model::{Body, Kind, Message, Part, Progress, Role};

const STARTED: &str = "started background ";
/// The `data` of a result that starts a job is shorter than this, so no other result has to be searched.
const MAX_START_BYTES: usize = 1024;

/// The background jobs of one log, so that the result which started a job can be shown as running, ended or failed.
#[derive(Default)]
pub struct Jobs {
    /// In the order of their seqs.
    all: Vec<Job>,
    /// The index of each job that has not ended, by its id.
    running: HashMap<String, usize>,
    /// The id of the job that each call of a job tool is about, by the call's id.
    polls: HashMap<String, String>,
    /// The seq of the first result whose job has ended since this was last taken.
    pub amended: Option<usize>,
}

struct Job {
    id: String,
    /// The seq of the `tool/result` that reports its start.
    seq: usize,
    /// The seq of the event that reports its end, and how it went.
    end: Option<(usize, Progress)>,
}

impl Jobs {
    /// Takes in the event `seq`. While no job runs, only short results are looked at.
    #[inline]
    pub fn read(&mut self, seq: usize, kind: Kind, data: Json<'_>) {
        if !self.running.is_empty() {
            self.read_end(seq, kind, data);
        }
        let text = data.raw().as_bytes();
        if kind == Kind::ToolResult && text.len() < MAX_START_BYTES && memmem::find(text, STARTED.as_bytes()).is_some()
        {
            self.read_start(seq, data);
        }
    }

    /// What has become of the work of the result `seq`.
    #[inline]
    pub fn progress(&self, seq: usize) -> Progress {
        let job = self.all.binary_search_by_key(&seq, |job| job.seq).map(|index| &self.all[index]);
        job.map_or(Progress::Ended, |job| job.end.map_or(Progress::Running, |(_, progress)| progress))
    }

    /// Forgets the events from `seq` on.
    pub fn truncate(&mut self, seq: usize) {
        self.all.truncate(self.all.partition_point(|job| job.seq < seq));
        self.all.iter_mut().for_each(|job| job.end = job.end.filter(|&(end, _)| end < seq));
        let running = self.all.iter().enumerate().filter(|(_, job)| job.end.is_none());
        self.running = running.map(|(index, job)| (job.id.clone(), index)).collect();
    }

    fn read_start(&mut self, seq: usize, data: Json<'_>) -> Option<()> {
        let text = last_text(&parse_data(Kind::ToolResult, data).into_message()?.parts)?.str()?;
        let rest = text.strip_prefix(STARTED)?;
        let id = rest.strip_prefix("subagent ").unwrap_or(rest).strip_prefix("job ")?.split_whitespace().next()?;
        // A restarted host numbers its jobs from 1 again, so a running job that has this `id` died with the old
        // process.
        self.end(id, seq, Progress::Ended);
        self.running.insert(id.into(), self.all.len());
        self.all.push(Job { id: id.into(), seq, end: None });
        Some(())
    }

    fn read_end(&mut self, seq: usize, kind: Kind, data: Json<'_>) -> Option<()> {
        match kind {
            Kind::UserMessage => self.read_notice(seq, data)?,
            Kind::InboxSpliced => {
                data.get("inserted").items().into_iter().for_each(|message| _ = self.read_notice(seq, message));
            }
            Kind::ToolCall => {
                let Body::Call { call, .. } = parse_data(kind, data) else { return None };
                if call.name.is("job_output") || call.name.is("job_kill") {
                    self.polls.insert(call.id.str()?.into(), call.input().json().get("job_id").str()?.into());
                }
            }
            // There is no notice of an end that a job tool has reported.
            Kind::ToolResult if !self.polls.is_empty() => {
                let Message { role: Role::Result { call_id, failed: false }, parts, .. } =
                    parse_data(kind, data).into_message()?
                else {
                    return None;
                };
                let (id, text) = (self.polls.get(&*call_id.str()?)?.clone(), last_text(&parts)?.str()?);
                let is_killed = text.starts_with("requested cancellation of job ");
                self.end(&id, seq, if is_killed { Progress::Failed } else { status(&text)? });
            }
            // The session is resumed or forked here. No notice will come for the earlier jobs, which would otherwise
            // run for ever.
            Kind::EndSeed => {
                std::mem::take(&mut self.running).into_values().for_each(|it| self.end_at(it, seq, Progress::Ended));
            }
            _ => {}
        }
        Some(())
    }

    fn read_notice(&mut self, seq: usize, message: Json<'_>) -> Option<()> {
        let [content, source] = message.pick(["content", "source"]);
        let text = last_text(&parse_parts(content)).filter(|_| !source.get("kind").is("user"))?.str()?;
        let (id, rest) = text.strip_prefix("background job ")?.split_once(' ')?;
        self.end(id, seq, status(rest)?);
        Some(())
    }

    fn end(&mut self, id: &str, seq: usize, progress: Progress) {
        if let Some(index) = self.running.remove(id) {
            self.end_at(index, seq, progress);
        }
    }

    fn end_at(&mut self, index: usize, seq: usize, progress: Progress) {
        let job = &mut self.all[index];
        job.end = Some((seq, progress));
        self.amended = Some(self.amended.map_or(job.seq, |first| first.min(job.seq)));
    }
}

/// Whether the result `parts` of the shell tool `name` end in the marker of a command that failed, timed out or was
/// killed.
pub fn command_failed(name: Json<'_>, parts: &[Part<'_>]) -> bool {
    let text = last_text(parts).filter(|_| name.is("bash") || name.is("pwsh")).and_then(Json::unquoted);
    let Some((_, marker)) = text.and_then(|text| text.strip_suffix(']')?.rsplit_once('[')) else { return false };
    marker.strip_prefix("exit code: ").is_some_and(|code| code.parse::<i64>().is_ok_and(|code| code != 0))
        || marker.starts_with("timed out after ")
        || marker.starts_with("killed by signal: ")
}

/// How a job went, by the last `[status: …]` in `text`. `None` if it has not ended.
fn status(text: &str) -> Option<Progress> {
    let (_, status) = text.rsplit_once("[status: ")?;
    let has_failed = status.split_once("exit code: ").is_some_and(|(_, code)| !code.starts_with('0'));
    match status.split([',', ']']).next()? {
        "completed" if !has_failed => Some(Progress::Ended),
        "completed" | "failed" | "killed" => Some(Progress::Failed),
        _ => None,
    }
}

fn last_text<'a>(parts: &[Part<'a>]) -> Option<Json<'a>> {
    parts.iter().rev().find_map(|part| part.words())
}
