//! Recognising the format, and reading it line by line.

use std::collections::{HashMap, HashSet};

use super::find;
use super::message;
use crate::format::records::{each_record, epoch_ms, warn, warn_of_another_session};
use crate::format::tree::{Entry, Links, Parent, Script, Summarised, Tree, TreeLine};
use crate::format::writer::{Block, Ending, set_header};
use crate::json::{Indexed, Json, SharedJson};
use crate::log::{Draft, Format, LastRequest, Line, Reader, Search, Session, Warnings};
use crate::model::Content;

pub const NAME: &str = "gemini-cli";

/// What the CLI puts in the model's mouth when it resumes a chat that stopped in a call.
const INTERRUPTION: &str = "[The previous response was interrupted";

pub struct GeminiCli;

struct GeminiReader {
    script: Script,
    session: Option<String>,
    chat: Chat,
}

#[derive(Default)]
struct Chat {
    tree: Tree,
    /// What has been read of each message, by its id.
    seen: HashMap<String, Seen>,
    /// The id of each prompt on the live branch, and of the context before the first.
    prompts: Vec<String>,
    opening: Option<String>,
    /// The id of the last message.
    latest: String,
    /// New messages that follow a `$set` of the session's id. The line after them tells whether they are a compacted
    /// history, which repeats earlier messages under new ids.
    held: Option<Vec<(u64, SharedJson)>>,
    /// The id of the original of each prompt that was so repeated.
    originals: HashMap<String, String>,
    /// How many lines the tree has that are no message of their own.
    additions: usize,
}

#[derive(Default)]
struct Seen {
    has_words: bool,
    calls: HashSet<String>,
    /// How many prompts came before it.
    prompts_before: usize,
}

impl Format for GeminiCli {
    fn name(&self) -> &'static str {
        NAME
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [session, project, id, kind] = line.pick(["sessionId", "projectHash", "id", "type"]);
        (session.is_string() && project.is_string()) || (id.is_string() && kind.is("gemini"))
    }

    fn last_request(&self, _lines: Vec<Line<'_>>) -> LastRequest {
        LastRequest::lost(Some("gemini"), "Gemini CLI does not log it")
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(GeminiReader { script: Script::new(NAME), session: None, chat: Chat::default() })
    }

    fn sessions(&self, search: &mut Search<'_>) -> Vec<Session> {
        find::sessions(search)
    }
}

impl Reader for GeminiReader {
    fn read(&mut self, line: Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        let opened = ["content", "toolCalls", "result", "functionResponse", "response", "$set", "messages"];
        each_record(line, r#"{"id""#, &opened, warnings, &mut |record, warnings| {
            let [kind, project, set, patch, rewind] =
                record.pick(["type", "projectHash", "$set", "$patch", "$rewindTo"]);
            if project.exists() || !log.header().exists() {
                self.read_header(*record, number, log, warnings);
            }
            let chat = &mut self.chat;
            if let (Some(held), true) = (&mut chat.held, kind.exists()) {
                return held.push((number, record.into()));
            }
            let held = chat.held.take().unwrap_or_default();
            let removed = patch.json.get("removeIds").items();
            let copies = if removed.is_empty() { 0 } else { chat.remove(&removed, &held) };
            held[copies..].iter().for_each(|(number, message)| chat.message(message.indexed(), *number, warnings));

            if kind.exists() {
                chat.message(record, number, warnings);
            } else if let Some(id) = rewind.str() {
                chat.rewind_before(&id);
            } else if set.has("sessionId") {
                chat.held = Some(Vec::new());
            } else if !project.or(set).or(patch).exists() {
                warn(warnings, number, "skipped: it has no `type`");
            }
            // A header may come with the whole list.
            for message in set.or(record).get("messages").items() {
                chat.message(message, number, warnings);
            }
        });
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.script.update(&mut self.chat.tree, log);
    }
}

impl GeminiReader {
    fn read_header(&mut self, header: Json<'_>, number: u64, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let [id, time] = header.pick(["sessionId", "startTime"]);
        let id = id.str().map(String::from);
        set_header(log, id.as_deref().unwrap_or(NAME), epoch_ms(time).unwrap_or(0), Json::ABSENT);
        if self.session.is_some() && self.session != id {
            warn_of_another_session(warnings, number);
            self.chat = Chat::default();
            self.script.clear(log);
        }
        self.session = id;
    }
}

impl Chat {
    fn message(&mut self, message: Indexed<'_>, number: u64, warnings: &mut Warnings) {
        let [id, kind, time, content, typed] = message.pick(["id", "type", "timestamp", "content", "displayContent"]);
        let id = id.str().map_or_else(|| format!("line-{number}"), String::from);
        let is_new = !self.seen.contains_key(&id);
        if is_new {
            self.seen.insert(id.clone(), Seen { prompts_before: self.prompts.len(), ..Seen::default() });
            self.latest.clone_from(&id);
        }
        let entries = match &*kind.str().unwrap_or_default() {
            "gemini" => self.reply(&id, message),
            "user" if is_new => self.user(content, typed),
            "error" if is_new => vec![Entry::End(Some(Ending::Error(Content(*content).text().into_lossy())))],
            "user" | "error" | "info" | "warning" => Vec::new(),
            kind => return warnings.unknown_type(kind),
        };
        match entries.first() {
            Some(Entry::Prompt(_)) => self.prompts.push(id.clone()),
            Some(Entry::Context(_) | Entry::Instructions(_)) if self.prompts.is_empty() => {
                self.opening = Some(id.clone())
            }
            _ => {}
        }
        let line_id = if is_new { id.clone() } else { self.addition_id() };
        let line = TreeLine { number, id: line_id, time: epoch_ms(*time), entries };
        self.tree.add(line, &Links { parent: Parent::Latest, response: Some(&id) });
    }

    /// Results come twice: in the message that made the calls, and in the user message after it.
    fn user(&self, content: Indexed<'_>, typed: Indexed<'_>) -> Vec<Entry> {
        let outcomes = message::outcomes(content);
        if outcomes.is_empty() {
            return message::prompt(content, typed);
        }
        outcomes.into_iter().filter(|outcome| self.tree.is_open(&outcome.call_id)).map(Entry::Result).collect()
    }

    /// What is new in a message of the model's.
    fn reply(&mut self, id: &str, reply: Indexed<'_>) -> Vec<Entry> {
        let [content, thoughts, calls, model, tokens] =
            reply.pick(["content", "thoughts", "toolCalls", "model", "tokens"]);
        let (seen, mut response) = (self.seen.entry(id.into()).or_default(), message::response(model, tokens));
        if !seen.has_words {
            let said = message::blocks(content);
            if !model.exists() && said.first().and_then(Block::words).is_some_and(|text| text.starts_with(INTERRUPTION))
            {
                seen.has_words = true;
                return vec![Entry::End(Some(Ending::Interrupted))];
            }
            let thought = message::reasoning(thoughts).filter(|_| !said.iter().any(Block::is_reasoning));
            response.blocks = thought.into_iter().chain(said).collect();
            seen.has_words = !response.blocks.is_empty();
        }
        let mut results = Vec::new();
        let in_content = message::parts(content).into_iter().map(|part| part.get("functionCall"));
        for written in calls.items().into_iter().chain(in_content.filter(|call| call.is_object())) {
            let call = message::call(written);
            let is_new = seen.calls.insert(call.id.clone());
            if is_new || self.tree.is_open(&call.id) {
                results.extend(message::ended(written).map(Entry::Result));
            }
            response.blocks.extend(is_new.then_some(Block::Call(call)));
        }
        // Token counts may come in a later line. Those of an earlier message have no step left to go to.
        let response = (!response.blocks.is_empty() || (self.latest == id && seen.has_words)).then_some(response);
        response.map(Entry::Response).into_iter().chain(results).collect()
    }

    /// Takes messages out of the history, and returns how many of those `held` need no more reading.
    ///
    /// With none held, the CLI has dropped its last messages. Otherwise this is a compaction: the held messages are a
    /// summary, the model's acknowledgement, and copies of the last turns, whose originals can stay as they are.
    fn remove(&mut self, removed: &[Json<'_>], held: &[(u64, SharedJson)]) -> usize {
        let Some(((number, summary), copies)) = held.split_first() else {
            if let Some(first) = removed[0].str().filter(|_| removed.iter().any(|id| id.is(&self.latest))) {
                self.rewind_before(&first);
            }
            return 0;
        };
        let prompts = copies.iter().map(|(_, copy)| copy.indexed().pick(["id", "type", "content"]));
        let prompts = prompts.filter(|[_, kind, content]| {
            kind.is("user") && matches!(self.user(*content, Indexed::ABSENT)[..], [Entry::Prompt(_)])
        });
        let prompts: Vec<_> = prompts.filter_map(|[id, ..]| id.str()).collect();
        let kept = &self.prompts[self.prompts.len().saturating_sub(prompts.len())..];
        self.originals.extend(prompts.into_iter().map(String::from).zip(kept.iter().cloned()));

        let is_kept = |id: &String| !removed.iter().any(|removed| removed.is(id));
        let summarised = Summarised { after: self.opening.clone().filter(is_kept), before: kept.first().cloned() };
        let [time, content] = summary.indexed().pick(["timestamp", "content"]);
        let entries = vec![Entry::Compaction(summarised), Entry::Context(message::blocks(content))];
        let line = TreeLine { number: *number, id: self.addition_id(), time: epoch_ms(*time), entries };
        self.tree.add(line, &Links { parent: Parent::Latest, response: None });
        for (_, copy) in held {
            let [id, content] = copy.indexed().pick(["id", "content"]);
            let calls = message::parts(content).into_iter().map(|part| message::call(part.get("functionCall")).id);
            let seen = Seen { has_words: true, calls: calls.collect(), prompts_before: self.prompts.len() };
            self.seen.insert(id.str().unwrap_or_default().into(), seen);
        }
        held.len()
    }

    fn rewind_before(&mut self, id: &str) {
        let id = self.originals.get(id).map_or(id, String::as_str);
        if let Some(seen) = self.seen.get(id) {
            self.prompts.truncate(seen.prompts_before);
            self.tree.rewind_before(id);
            self.latest.clear();
        }
    }

    fn addition_id(&mut self) -> String {
        self.additions += 1;
        format!("addition-{}", self.additions)
    }
}
