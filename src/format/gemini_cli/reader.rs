//! Recognising the format, and reading it line by line.
//!
//! A line may change any earlier message, so lines are only applied to the `Chat`. The events are brought up to date
//! once for each batch, in `flush`.

use super::chat::Chat;
use super::events::Writer;
use super::find;
use super::line::{Body, Line, keep};
use crate::builder::{Ending, failure};
use crate::format::records::{each_record, epoch_ms};
use crate::json::{Json, Record};
use crate::log::{self, Draft, Format, LastRequest, Reader, Resolver, Search, Session, Span, SubAgent, Warnings};
use crate::model::text_json_in;

pub const NAME: &str = "gemini-cli";

pub struct GeminiCli;

#[derive(Default)]
struct GeminiReader {
    session: Span,
    chat: Chat,
    writer: Writer,
}

impl Format for GeminiCli {
    fn name(&self) -> &'static str {
        NAME
    }

    fn agent(&self) -> Option<&'static str> {
        Some("Gemini CLI")
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [session, project, id, kind] = line.pick(["sessionId", "projectHash", "id", "type"]);
        (session.is_string() && project.is_string()) || (id.is_string() && kind.is("gemini"))
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<GeminiReader>::default()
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
            let [session, list] = line.set.pick(["sessionId", "messages"]);
            if line.rewind.is_string() {
                let id = log.name(line.rewind);
                if !self.chat.rewind(id, log.resolver()) {
                    warnings.line(number, "it rewinds to an unknown message, which empties the chat");
                }
            } else if line.patch.exists() {
                self.patch(line.patch, log);
            } else if line.kind.exists() {
                self.message(line, number, log, warnings);
                return;
            } else if list.is_array() {
                let ids = self.messages(list, number, log, warnings);
                self.chat.retain(&ids, log.resolver());
            } else if line.project.exists() {
                self.messages(line.messages, number, log, warnings);
            } else if !line.set.exists() {
                warnings.line(number, "skipped: it has no `type`");
            }
            self.chat.hold(session.exists());
        });
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.writer.update(&mut self.chat, log);
    }
}

impl GeminiReader {
    fn read_header(&mut self, header: Json<'_>, number: u64, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let [id, time] = header.pick(["sessionId", "startTime"]);
        log.set_header(id.str().as_deref().unwrap_or(NAME), epoch_ms(time).unwrap_or(0), Json::ABSENT);
        if self.session.exists() && !log.json(self.session).same_text(id) {
            warnings.another_session(number);
            self.chat.clear();
        }
        self.session = log.name(id);
    }

    /// Applies each message of `list` to the chat, and returns their ids.
    fn messages(&mut self, list: Json<'_>, number: u64, log: &mut Draft<'_>, warnings: &mut Warnings) -> Vec<Span> {
        list.items().into_iter().map(|message| self.message(&Line::of(message), number, log, warnings)).collect()
    }

    /// Applies one message to the chat, and returns its id.
    fn message(&mut self, message: &Line<'_>, number: u64, log: &mut Draft<'_>, warnings: &mut Warnings) -> Span {
        let id = if message.id.is_string() { log.name(message.id) } else { log.derive(self.chat.unused_id(number)) };
        let (mut body, mut ending) = (None, None);
        match &*message.kind.str().unwrap_or_default() {
            "gemini" => body = Some(Body::Reply(message.reply(log))),
            "user" => body = Some(Body::User(message.user(log))),
            "error" => {
                let parts = keep(log, &message.content);
                let text = text_json_in(&log.resolver().parts(parts).collect::<Vec<_>>()).json().to_buf();
                ending = Some(failure(log, text.json()));
            }
            "info" if message.content.is("Request cancelled.") => ending = Some(Ending::Interrupted),
            "info" | "warning" => {}
            kind => warnings.unknown_type(kind),
        }
        let time = epoch_ms(message.time);
        if self.chat.set(id, time, body, log.resolver()) && ending.is_some() {
            self.chat.end_turn(ending, time);
        }
        id
    }

    fn patch(&mut self, patch: Json<'_>, log: &mut Draft<'_>) {
        let [id, updates, removed, order] = patch.pick(["id", "updates", "removeIds", "orderIds"]);
        for update in id.exists().then_some(patch).into_iter().chain(updates.items()).map(Line::of) {
            let id = log.name(update.id);
            self.chat.edit(id, log, |body, log| body.update(&update, log));
        }
        let [removed, order] = [removed, order].map(|ids| Vec::from_iter(ids.items().iter().map(|&id| log.name(id))));
        self.chat.rearrange(&removed, &order, log.resolver());
    }
}
