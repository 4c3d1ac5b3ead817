//! Recognising the format, and reading it line by line.

use super::find;
use super::line::{self, Line, keep};
use crate::builder::{Chaining, Ending, Entry, NewLine, Parent, Script, Summarised, Tree, failure};
use crate::format::records::{each_record, epoch_ms};
use crate::json::{Json, Record};
use crate::log::{
    self, Draft, Format, IdMap, LastRequest, Parts, Reader, Resolver, Search, Session, Span, SubAgent, Warnings,
};
use crate::model::{Author, text_json_in};

pub const NAME: &str = "gemini-cli";

/// What the CLI puts in the model's mouth when it resumes a chat that stopped in a call.
const INTERRUPTION: &str = "[The previous response was interrupted";

/// How many of the messages that have used a call's id are looked through. Only the last few are written again.
const MAX_CALLERS: usize = 64;

pub struct GeminiCli;

struct GeminiReader {
    tree: Tree,
    script: Script,
    session: Span,
    /// What has been read of each message, by its id.
    seen: IdMap<Seen>,
    /// The id of the first message to have each call, and those of any others, such as a compaction's copy.
    callers: IdMap<Span>,
    later_callers: IdMap<Vec<Span>>,
    /// The id of each prompt on the live branch, of the context before the first, and of the last message.
    prompts: Vec<Span>,
    opening: Span,
    latest: Span,
    /// New messages that follow a `$set` of the session's id. The line after them tells whether they are a compacted
    /// history, which repeats earlier messages under new ids.
    held: Option<Vec<(u64, Span)>>,
    /// The id of the original of each prompt that was so repeated.
    originals: IdMap<Span>,
    /// How many lines the tree has that are no message of their own.
    additions: usize,
}

#[derive(Clone, Copy)]
struct Seen {
    has_words: bool,
    /// How many prompts came before it.
    prompts_before: u32,
}

impl Format for GeminiCli {
    fn name(&self) -> &'static str {
        NAME
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [session, project, id, kind] = line.pick(["sessionId", "projectHash", "id", "type"]);
        (session.is_string() && project.is_string()) || (id.is_string() && kind.is("gemini"))
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(GeminiReader::new())
    }

    fn last_request(&self, _reader: &dyn Reader, _log: Resolver<'_>) -> LastRequest {
        LastRequest::lost(Some("gemini"), "Gemini CLI does not log it")
    }

    fn sub_agents(
        &self,
        _reader: &dyn Reader,
        _log: Resolver<'_>,
        session: &Session,
        search: &mut Search<'_>,
    ) -> Vec<SubAgent> {
        find::sub_agents(session, search)
    }

    fn keeps_sessions(&self) -> bool {
        true
    }

    fn sessions(&self, search: &mut Search<'_>) -> Vec<Session> {
        find::sessions(search)
    }
}

impl Reader for GeminiReader {
    fn read(&mut self, line: log::Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        each_record(&line, r#"{"id""#, warnings, |line: &Line<'_>, warnings| {
            if line.project.exists() || !log.header().exists() {
                self.read_header(line.json, number, log, warnings);
            }
            if let (Some(held), true) = (&mut self.held, line.kind.exists()) {
                return held.push((number, log.span(line.json)));
            }
            let held: Vec<_> =
                self.held.take().into_iter().flatten().map(|(number, it)| (number, log.detached(it))).collect();
            let held: Vec<_> = held.iter().map(|(number, message)| (*number, message.json())).collect();
            let removed = line.patch.get("removeIds").items();
            let copies = if removed.is_empty() { 0 } else { self.remove(&removed, &held, log) };
            held[copies..]
                .iter()
                .for_each(|&(number, message)| self.message(&Line::of(message), number, log, warnings));

            if line.kind.exists() {
                self.message(line, number, log, warnings);
            } else if line.rewind.is_string() {
                self.rewind_before(line.rewind, log);
            } else if line.set.has("sessionId") {
                self.held = Some(Vec::new());
            } else if !line.project.or(line.set).or(line.patch).exists() {
                warnings.line(number, "skipped: it has no `type`");
            }
            // A header may come with the whole list.
            for message in line.set.get("messages").or(line.messages).items() {
                self.message(&Line::of(message), number, log, warnings);
            }
        });
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.script.update(&mut self.tree, log);
    }
}

impl GeminiReader {
    fn new() -> Self {
        let (script, session, seen, callers, later_callers, prompts, opening, latest, held, originals, additions) =
            Default::default();
        let tree = Tree::new(Chaining::Grouped);
        Self {
            tree,
            script,
            session,
            seen,
            callers,
            later_callers,
            prompts,
            opening,
            latest,
            held,
            originals,
            additions,
        }
    }

    fn read_header(&mut self, header: Json<'_>, number: u64, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let [id, time] = header.pick(["sessionId", "startTime"]);
        log.set_header(id.str().as_deref().unwrap_or(NAME), epoch_ms(time).unwrap_or(0), Json::ABSENT);
        if self.session.exists() && !log.json(self.session).same_text(id) {
            warnings.another_session(number);
            self.script.clear(log);
            *self = Self::new();
        }
        self.session = log.name(id);
    }

    fn message(&mut self, message: &Line<'_>, number: u64, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let id = if message.id.is_string() { log.name(message.id) } else { log.derive(format!("line-{number}")) };
        let is_new = self.seen.get(log.texts(), id).is_none();
        if is_new {
            self.seen.insert(log.texts(), id, Seen { has_words: false, prompts_before: self.prompts.len() as u32 });
            self.latest = id;
        }
        let entries = match &*message.kind.str().unwrap_or_default() {
            "gemini" => self.reply(id, message, log),
            "user" if is_new => match message.author() {
                Some(author) => message.user(log, author),
                // Results come twice: in the message that made the calls, and in the user message after it.
                None => {
                    let outcomes =
                        line::outcomes(log, &message.content, |log, id| self.tree.is_open(log.resolver(), id));
                    outcomes.into_iter().map(|outcome| Entry::Result(log.keep_outcome(outcome))).collect()
                }
            },
            "error" if is_new => {
                let parts = keep(log, &message.content);
                let text = text_json_in(&log.resolver().parts(parts).collect::<Vec<_>>()).json().to_buf();
                vec![Entry::End(Some(failure(log, text.json())))]
            }
            "user" | "error" | "info" | "warning" => Vec::new(),
            kind => return warnings.unknown_type(kind),
        };
        match entries.first() {
            Some(Entry::Prompt(_)) => self.prompts.push(id),
            Some(Entry::Context(_) | Entry::Instructions(_)) if self.prompts.is_empty() => self.opening = id,
            _ => {}
        }
        let line_id = if is_new { id } else { self.addition_id(log) };
        self.add(log, number, [line_id, id], message.time, &entries);
    }

    /// `ids` are the line's own, and that of the message which it adds to.
    fn add(&mut self, log: &Draft<'_>, number: u64, [id, response]: [Span; 2], time: Json<'_>, entries: &[Entry]) {
        let (record, parent, time) = (Span::default(), Parent::Latest, epoch_ms(time));
        self.tree.add(log.resolver(), &NewLine { number, record, id, parent, response, time, entries });
    }

    /// What is new in a message of the model's.
    fn reply(&mut self, id: Span, reply: &Line<'_>, log: &mut Draft<'_>) -> Vec<Entry> {
        let had_words = self.seen.get(log.texts(), id).is_some_and(|seen| seen.has_words);
        let is_filler =
            !had_words && !reply.model.exists() && reply.lead().head(INTERRUPTION.len()).starts_with(INTERRUPTION);
        let said = if had_words || is_filler { Parts::default() } else { reply.said(log) };
        let has_words = had_words || is_filler || !said.is_empty();
        self.seen.get_mut(log.texts(), id).into_iter().for_each(|seen| seen.has_words = has_words);
        if is_filler {
            return vec![Entry::End(Some(Ending::Interrupted))];
        }
        let (mut parts, mut results) = (Vec::from_iter(said.indexes()), Vec::new());
        for call in reply.all_calls() {
            let call_id = log.call_id(call.id);
            let is_new = self.note_call(log, id, call_id);
            if is_new {
                parts.extend(log.keep_parts([call.part()]).indexes());
            }
            if is_new || self.tree.is_open(log.resolver(), call_id) {
                results.extend(call.outcome(log).map(|outcome| Entry::Result(log.keep_outcome(outcome))));
            }
        }
        // Token counts may come in a later line. Those of an earlier message have no step left to go to.
        let is_told = !parts.is_empty() || (log.json(self.latest) == log.json(id) && has_words);
        let parts = log.gather(parts.into_iter());
        is_told.then(|| reply.response(log, parts)).into_iter().chain(results).collect()
    }

    /// Returns whether the call is new in the message `id`.
    fn note_call(&mut self, log: &Draft<'_>, id: Span, call_id: Span) -> bool {
        let Some(&first) = self.callers.get(log.texts(), call_id) else {
            self.callers.insert(log.texts(), call_id, id);
            return true;
        };
        let mut later = self.later_callers.remove(log.texts(), call_id).unwrap_or_default();
        let is_new =
            !later.iter().rev().take(MAX_CALLERS).chain([&first]).any(|&caller| log.json(caller) == log.json(id));
        later.extend(is_new.then_some(id));
        if !later.is_empty() {
            self.later_callers.insert(log.texts(), call_id, later);
        }
        is_new
    }

    /// Takes messages out of the history, and returns how many of those `held` need no more reading.
    ///
    /// With none held, the CLI has dropped its last messages. Otherwise this is a compaction: the held messages are a
    /// summary, the model's acknowledgement, and copies of the last turns, whose originals can stay as they are.
    fn remove(&mut self, removed: &[Json<'_>], held: &[(u64, Json<'_>)], log: &mut Draft<'_>) -> usize {
        let is_removed = |log: &Draft<'_>, id: Span| removed.iter().any(|removed| removed.same_text(log.json(id)));
        let Some((&(number, summary), copies)) = held.split_first() else {
            if self.latest.exists() && is_removed(log, self.latest) {
                self.rewind_before(removed[0], log);
            }
            return 0;
        };
        let is_prompt =
            |copy: &Line| copy.kind.is("user") && copy.id.is_string() && copy.author() == Some(Author::Person);
        let prompts: Vec<_> =
            copies.iter().map(|&(_, copy)| Line::of(copy)).filter(is_prompt).map(|it| log.name(it.id)).collect();
        let kept = &self.prompts[self.prompts.len().saturating_sub(prompts.len())..];
        prompts.into_iter().zip(kept).for_each(|(copy, &original)| self.originals.insert(log.texts(), copy, original));

        let after = if is_removed(log, self.opening) { Span::default() } else { self.opening };
        let (summary, before) = (Line::of(summary), kept.first().copied().unwrap_or_default());
        let entries = [Entry::Compaction(Summarised { after, before }), Entry::Context(keep(log, &summary.content))];
        let id = self.addition_id(log);
        self.add(log, number, [id, Span::default()], summary.time, &entries);
        for copy in held.iter().map(|&(_, copy)| Line::of(copy)) {
            let id = log.name(copy.id);
            for call in copy.all_calls() {
                let call_id = log.call_id(call.id);
                self.note_call(log, id, call_id);
            }
            self.seen.insert(log.texts(), id, Seen { has_words: true, prompts_before: self.prompts.len() as u32 });
        }
        held.len()
    }

    fn rewind_before(&mut self, id: Json<'_>, log: &mut Draft<'_>) {
        let id = log.name(id);
        let id = self.originals.get(log.texts(), id).copied().unwrap_or(id);
        if let Some(seen) = self.seen.get(log.texts(), id) {
            self.prompts.truncate(seen.prompts_before as usize);
            self.tree.rewind_before(log.resolver(), id);
            self.latest = Span::default();
        }
    }

    fn addition_id(&mut self, log: &mut Draft<'_>) -> Span {
        self.additions += 1;
        log.derive(format!("addition-{}", self.additions))
    }
}
