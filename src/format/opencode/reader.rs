//! Recognising the format, and reading it line by line.
//!
//! A line may replace or delete any earlier row, so lines are only applied to the `Rows`. The events are brought up to
//! date once for each batch, in `flush`.

use std::path::{Path, PathBuf};

use super::events::Writer;
use super::line::{Content, Data, Line, NAME};
use super::rows::{Message, Part, Revert, Rows, first_key};
use super::{find, settings};
use crate::format::records::each_record;
use crate::json::Json;
use crate::log::{
    self, Draft, Environment, Format, LastRequest, Reader, Resolver, Search, Server, Session, Span, SubAgent, Warnings,
};

pub struct OpenCode;

#[derive(Default)]
pub struct OpenCodeReader {
    pub rows: Rows,
    /// When the session was last written.
    pub updated: Option<i64>,
    id: Span,
    /// The session's own row, unless it was exported.
    row: Span,
    directory: Span,
    writer: Writer,
}

impl Format for OpenCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn agent(&self) -> Option<&'static str> {
        Some("OpenCode")
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [table, id, info, messages] = line.pick(["table", "id", "info", "messages"]);
        let is_row = id.is_string() && ["session", "message", "part"].iter().any(|name| table.is(name));
        is_row || (messages.is_array() && info.get("id").head(3).starts_with("ses"))
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::<OpenCodeReader>::default()
    }

    fn keeps_sessions(&self) -> bool {
        true
    }

    fn sessions(&self, search: &mut Search<'_>) -> Vec<Session> {
        find::sessions(search)
    }

    fn stored_rows(&self, reader: &dyn Reader, log: Resolver<'_>) -> Option<(PathBuf, String)> {
        let reader = reader.as_a::<OpenCodeReader>()?;
        let [database, id] = log.json(reader.row).pick(["database", "id"]).map(Json::str);
        let mut lines = vec![reader.row];
        let live = reader.rows.live(&first_key());
        for (key, message) in live.clone().take(1).chain(live.rev().take(1)) {
            lines.extend([message.line].into_iter().chain(reader.rows.parts_of(&key.1).map(|part| part.line)));
        }
        let lines = lines.into_iter().flat_map(|line| [log.json(line).raw(), "\n"]).collect();
        Some((find::path_of(&database?, &id?), lines))
    }

    fn sub_agents(&self, reader: &dyn Reader, log: Resolver<'_>, _: &Session, _: &mut Search<'_>) -> Vec<SubAgent> {
        let Some(reader) = reader.as_a::<OpenCodeReader>() else { return Vec::new() };
        let database = log.json(reader.row).get("database").str();
        let parts = reader.rows.live(&first_key()).rev().flat_map(|(key, _)| reader.rows.parts_of(&key.1));
        let started = |part: &Part| {
            let Content::Tool(tool) = &part.content else { return None };
            let path = find::path_of(database.as_ref()?, &log.json(tool.sub_agent).str()?);
            Some(SubAgent { path, call_id: log.json(log.call_ids(tool.call).next()?).str().map(String::from) })
        };
        parts.filter_map(started).collect()
    }

    /// The rows name the provider and not its API. All but the makers' own speak Chat Completions by default.
    fn last_request(&self, reader: &dyn Reader, log: Resolver<'_>) -> LastRequest {
        let server = reader.as_a::<OpenCodeReader>().and_then(|reader| reader.server(log));
        let api = server.as_ref().map(|(api, _)| *api);
        LastRequest { server: server.map(|(_, it)| it), ..LastRequest::lost(api, "OpenCode does not store it") }
    }

    fn redirecting_settings(&self, name: &str, env: Environment<'_>) -> Option<PathBuf> {
        settings::redirecting_for_user(name, env)
    }
}

impl Reader for OpenCodeReader {
    fn read(&mut self, line: log::Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let number = line.number;
        each_record(&line, r#"{"table""#, warnings, |line: &Line<'_>, warnings| {
            let Some(table) = line.table.str() else { return self.read_document(line, number, log, warnings) };
            let Some(id) = line.id.str() else { return warnings.line(number, "skipped: it has no `id`") };
            if !log.header().exists() {
                log.set_header(&line.session.str().unwrap_or(NAME.into()), 0, Json::ABSENT);
            }
            match &*table {
                "message" if line.is_deleted.is_true() => self.rows.remove_message(&id),
                "part" if line.is_deleted.is_true() => self.rows.remove_part(&id),
                "session" => {
                    let columns = [line.id, line.directory, line.revert, line.created, line.updated];
                    self.read_session(columns, number, log, warnings);
                    self.row = log.span(line.json);
                }
                "message" => self.read_message(line.json, line.id, &line.data, number, log, warnings),
                "part" => self.read_part(line.json, [line.id, line.message], &line.data, number, log, warnings),
                other => warnings.unknown_type(other),
            }
        });
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.writer.update(&mut self.rows, log);
    }
}

impl OpenCodeReader {
    fn read_document(&mut self, document: &Line<'_>, number: u64, log: &mut Draft<'_>, warnings: &mut Warnings) {
        if !document.messages.is_array() {
            return warnings.line(number, "skipped: it has neither `table` nor `messages`");
        }
        let [id, directory, revert, time] = document.info.pick(["id", "directory", "revert", "time"]);
        self.read_session([id, directory, revert, time.get("created"), time.get("updated")], number, log, warnings);
        self.rows.clear();
        self.rows.set_revert(revert_of(revert));
        self.row = Span::default();
        for message in document.messages.iter() {
            self.read_message(Json::ABSENT, message.info.id, &message.info, number, log, warnings);
            for part in message.parts.iter() {
                self.read_part(Json::ABSENT, [part.id, message.info.id], &part, number, log, warnings);
            }
        }
    }

    fn read_session(&mut self, columns: [Json<'_>; 5], number: u64, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let [id, directory, revert, created, updated] = columns;
        if self.id.exists() && !log.json(self.id).same_text(id) {
            warnings.another_session(number);
            self.rows.clear();
        }
        (self.id, self.directory, self.updated) = (log.name(id), log.name(directory), updated.int());
        log.set_header(&id.str().unwrap_or(NAME.into()), created.int().unwrap_or(0), directory);
        self.rows.set_revert(revert_of(revert));
    }

    fn read_message(
        &mut self,
        line: Json<'_>,
        id: Json<'_>,
        data: &Data<'_>,
        number: u64,
        log: &mut Draft<'_>,
        warnings: &mut Warnings,
    ) {
        let Some(name) = id.str().filter(|_| data.role.is("user") || data.role.is("assistant")) else {
            return warnings.line(number, "skipped a message that has no `id`, or no known `role`");
        };
        let message =
            Message { id: log.name(id), line: log.span(line), data: log.span(data.json), reply: data.reply(log) };
        self.rows.set_message(name.into(), data.time.created.int().unwrap_or(0), message);
    }

    fn read_part(
        &mut self,
        line: Json<'_>,
        ids: [Json<'_>; 2],
        data: &Data<'_>,
        number: u64,
        log: &mut Draft<'_>,
        warnings: &mut Warnings,
    ) {
        let ([Some(id), Some(message)], Some(kind)) = (ids.map(Json::str), data.kind.str()) else {
            return warnings.line(number, "skipped a part that has no `id`, no message or no `type`");
        };
        let content = data.content(log).unwrap_or_else(|| {
            warnings.unknown_type(&kind);
            Content::Nothing
        });
        self.rows.set_part(
            id.into(),
            message.into(),
            Part { line: log.span(line), data: log.span(data.json), content },
        );
    }

    /// The API and the server of the last reply.
    fn server(&self, log: Resolver<'_>) -> Option<(&'static str, Server)> {
        let reply = self.rows.live(&first_key()).rev().find_map(|(_, message)| message.reply.as_ref())?;
        let provider = log.request(reply.request).provider;
        let (api, makers) = match provider.unquoted()? {
            "anthropic" => ("anthropic", "anthropic"),
            "google" => ("gemini", "google"),
            "openai" => ("openai-responses", "openai"),
            _ => ("openai", "openai"),
        };
        let mut server = Server::named(provider, makers)?;
        let directory = log.json(self.directory).str().filter(|_| server.is_makers);
        if let Some(file) = directory.and_then(|it| settings::redirecting_in_project(makers, Path::new(&*it))) {
            server = Server { name: format!("{makers}, at the URL in {}", file.display()), is_makers: false };
        }
        Some((api, server))
    }
}

fn revert_of(revert: Json<'_>) -> Option<Revert> {
    let [message, part] = revert.pick(["messageID", "partID"]).map(Json::str);
    Some(Revert { message: message?.into(), part: part.map(Into::into) })
}
