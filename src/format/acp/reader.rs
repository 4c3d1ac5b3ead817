//! Recognising the format, and reading it line by line.
//!
//! This file is the JSON-RPC layer: it picks the log's session among those on the connection, and matches responses to
//! prompts and to requests for permission. The updates themselves are applied in `session`.

use std::collections::HashMap;
use std::mem;

use super::line::{Line, Params, Update};
use super::session::{Session, select_model};
use crate::builder::{Builder, BuilderState, Ending, Mark, failure};
use crate::format::records::each_record;
use crate::json::{Json, JsonBuf, Record, clip, object};
use crate::log::{self, Draft, Format, Reader, Warnings};
use crate::model::Kind;

/// The header is written again for each session that is named, so what it repeats is no longer than a path can be.
const MAX_PATH_BYTES: usize = 4096;

/// The families of method that the protocol defines. An extension's name starts with `_`.
const METHOD_PREFIXES: [&str; 13] = [
    "$/",
    "_",
    "authenticate",
    "document/",
    "elicitation/",
    "fs/",
    "initialize",
    "logout",
    "mcp/",
    "nes/",
    "providers/",
    "session/",
    "terminal/",
];

#[derive(Default)]
pub struct AcpReader {
    pub builder: BuilderState,
    pub connection: Connection,
}

/// What is known of the connection: which session is followed, and which requests await a response.
#[derive(Default)]
pub struct Connection {
    pub session_id: Option<String>,
    /// The directory of the session that was last asked for.
    pub cwd: JsonBuf,
    pub session: Session,
    /// The request that the open turn answers.
    pub pending: Option<Pending>,
    /// Permission requests that have no answer yet, by their JSON-RPC id.
    pub approvals: HashMap<String, Approval>,
    pub approvals_asked: u64,
    pub has_warned_of_other_sessions: bool,
}

/// A `session/prompt` or `session/load` that has no response yet. `id` is its JSON-RPC id, as written.
pub struct Pending {
    pub id: String,
    /// It is a `session/prompt`, not a `session/load`.
    pub is_prompt: bool,
    /// A request of the agent's with the same id is unanswered, so the next response with that id is the client's.
    pub is_shadowed: bool,
}

/// A request for permission that has no answer yet. `id` is the one that its events have.
pub struct Approval {
    pub id: String,
    /// The ids of the options that let the call run.
    pub allowing: Vec<String>,
}

pub struct Acp;

impl Format for Acp {
    fn name(&self) -> &'static str {
        "acp"
    }

    fn recognises(&self, line: Json<'_>) -> bool {
        let [version, method, params, result] = line.pick(["jsonrpc", "method", "params", "result"]);
        // The Model Context Protocol has an `initialize` too, but its version is a date.
        let is_handshake = params.or(result).get("protocolVersion").count().is_some();
        (version.is("2.0") && is_handshake)
            || (params.is_object() && method.str().is_some_and(|name| name.starts_with("session/")))
    }

    fn reader(&self) -> Box<dyn Reader> {
        Box::new(AcpReader::default())
    }
}

impl Reader for AcpReader {
    fn read(&mut self, line: log::Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        let (number, connection) = (line.number, &mut self.connection);
        each_record(
            &line,
            r#"{"jsonrpc""#,
            warnings,
            |Line { id, method, params, result, error, .. }: &Line<'_>, warnings| {
                let (method, body) = (method.str(), if params.is_nullish() { &Params::of(*result) } else { params });
                let is_ours = connection.follow(method.as_deref(), body, log);
                let builder = &mut self.builder.builder(log);
                if let Some(pending) =
                    connection.pending.as_mut().filter(|pending| method.is_some() && pending.id == id.raw())
                {
                    pending.is_shadowed = true;
                }
                match method {
                    _ if !is_ours => {
                        if !mem::replace(&mut connection.has_warned_of_other_sessions, true) {
                            let id = connection.session_id.as_deref().unwrap_or_default();
                            warnings.line(number, format_args!("skipped every session but `{}`", clip(id, 80)));
                        }
                    }
                    Some(method) => connection.request(builder, &method, *id, params, warnings),
                    None if result.exists() || error.exists() => {
                        connection.response(builder, *id, *result, *error, number, warnings)
                    }
                    None => warnings.line(number, "skipped: it is not a JSON-RPC message"),
                }
            },
        );
    }

    fn flush(&mut self, log: &mut Draft<'_>) {
        self.builder.builder(log).flush();
    }
}

impl Connection {
    /// Whether a message is for the log's session: the first that has any content, or the last to be loaded.
    fn follow(&mut self, method: Option<&str>, body: &Params<'_>, log: &mut Draft<'_>) -> bool {
        let (id, cwd) = (body.session, body.cwd);
        let is_load = method == Some("session/load");
        let is_free = is_load || (log.events().len() == 0 && self.pending.is_none());
        if is_free && matches!(method, Some("session/new" | "session/load" | "session/resume")) {
            self.cwd = JsonBuf::of(cwd.str().filter(|cwd| cwd.len() <= MAX_PATH_BYTES));
        }
        let Some(id) = id.str() else { return true };
        if is_load || (is_free && self.session_id.as_deref() != Some(&id)) {
            log.set_header(self.session_id.insert(id.to_string()), 0, self.cwd.json());
        }
        self.session_id.as_deref() == Some(&id)
    }

    fn request(
        &mut self,
        builder: &mut Builder<'_, '_>,
        method: &str,
        id: Json<'_>,
        params: &Params<'_>,
        warnings: &mut Warnings,
    ) {
        let pending = |is_prompt| Some(Pending { id: id.raw().into(), is_prompt, is_shadowed: false });
        match method {
            "session/update" => {
                let prompted = self.pending.as_ref().is_some_and(|pending| pending.is_prompt);
                self.session.update(builder, &params.update, prompted, warnings);
            }
            "session/prompt" => {
                self.session.prompt(builder, &params.prompt);
                self.pending = pending(true);
            }
            "session/load" => {
                builder.rewind(Mark::default());
                (self.session, self.approvals, self.pending) = (Session::default(), HashMap::new(), pending(false));
            }
            "session/request_permission" => self.ask(builder, id, params),
            _ if METHOD_PREFIXES.iter().any(|prefix| method.starts_with(prefix)) => {}
            _ => warnings.unknown_type(method),
        }
    }

    fn response(
        &mut self,
        builder: &mut Builder<'_, '_>,
        id: Json<'_>,
        result: Json<'_>,
        error: Json<'_>,
        number: u64,
        warnings: &mut Warnings,
    ) {
        let [stop_reason, outcome, version, agent] =
            result.pick(["stopReason", "outcome", "protocolVersion", "agentInfo"]);
        if let Some(version) = version.count() {
            builder.set_provider(agent.get("name"));
            if version != 1 {
                warnings
                    .line(number, format_args!("the agent speaks ACP version {version}; this release reads version 1"));
            }
        }
        select_model(builder, result);
        if outcome.exists() || error.exists() {
            self.decide(builder, id, outcome);
        }
        let ends_turn = match &mut self.pending {
            Some(pending) if pending.id != id.raw() => false,
            Some(pending) => stop_reason.exists() || !mem::take(&mut pending.is_shadowed),
            // The recording may have only the agent's side.
            None => stop_reason.exists(),
        };
        if ends_turn {
            self.session.finish_user_message(builder);
            self.pending = None;
            match ending(builder.log, stop_reason, error) {
                Some(ending) => builder.end_turn(ending),
                None => builder.close_turn(),
            }
        }
    }

    /// Logs a `session/request_permission`, after any call that it brings.
    fn ask(&mut self, builder: &mut Builder<'_, '_>, rpc_id: Json<'_>, params: &Params<'_>) {
        let [call, options] = params.pick(["toolCall", "options"]);
        let call = Update::of(call);
        self.session.tool(builder, &call, false);
        self.approvals_asked = self.approvals_asked.saturating_add(1);
        let (id, call_id) = (format!("approval-{}", self.approvals_asked), builder.log.call_id(call.call_id));
        let (name, reason) = (self.session.tool_name(builder.log, call_id), call.title.if_string());
        let call_id = builder.log.detached(call_id);
        builder.note(Kind::ApprovalAsked, object! { "id": &id, "toolName": name, "callId": call_id, "reason": reason });

        let options = options.items().into_iter().map(|option| option.pick(["optionId", "kind"]));
        let allowing = options.filter(|[_, kind]| kind.is("allow_once") || kind.is("allow_always"));
        let allowing = allowing.filter_map(|[id, _]| id.str()).map(String::from).collect();
        self.approvals.insert(rpc_id.raw().into(), Approval { id, allowing });
    }

    /// Logs the answer to a request for permission, if `rpc_id` is that of one.
    fn decide(&mut self, builder: &mut Builder<'_, '_>, rpc_id: Json<'_>, outcome: Json<'_>) {
        let Some(Approval { id, allowing }) = self.approvals.remove(rpc_id.raw()) else { return };
        let outcome = match outcome.get("optionId").str() {
            Some(chosen) if allowing.iter().any(|id| *id == chosen) => "allowed-once",
            Some(_) => "rejected",
            None => "cancelled",
        };
        builder.note(Kind::ApprovalDecided, object! { "id": id, "outcome": outcome });
    }
}

fn ending(log: &mut Draft<'_>, stop_reason: Json<'_>, error: Json<'_>) -> Option<Ending> {
    if error.is_object() {
        return Some(failure(log, error.get("message")));
    }
    Some(match &*stop_reason.str()? {
        "cancelled" => Ending::Cancelled,
        "max_tokens" => Ending::MaxTokens,
        "max_turn_requests" | "refusal" => Ending::Blocked,
        _ => Ending::Completed,
    })
}
