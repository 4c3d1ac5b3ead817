//! The sessions among the rows that the host has queried: each one's own row, and its first and last messages with
//! their parts. OpenCode marks no session as open, so its processes are found by name and by working directory.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::line::{Data, Line};
use crate::json::{Json, Record};
use crate::log::{Activity, Search, Session, SessionKind};
use crate::model::is_closing_note;
use crate::platform::Process;
use crate::sessions::{Agents, queried_rows};

/// How a title starts until a model has made one up.
const UNTITLED: [&str; 2] = ["New session - ", "Child session - "];

/// The rows of one session by their ids. They are parsed again only if it is wanted.
#[derive(Default)]
struct Found<'a> {
    session: Json<'a>,
    others: BTreeMap<&'a str, Json<'a>>,
}

/// A session is no file, so this stands for its path. Nothing is there, and so nothing can open the database by it.
pub fn path_of(database: &str, id: &str) -> PathBuf {
    format!("{database}#{id}").into()
}

pub fn sessions(search: &mut Search<'_>) -> Vec<Session> {
    let (rows, mut found) = (queried_rows(search.env), HashMap::<_, Found<'_>>::new());
    for row in rows.lines().filter_map(|line| Json::parse(line).ok()) {
        match row.pick(["table", "id", "session_id"]) {
            [table, id, _] if table.is("session") => found.entry(id.raw()).or_default().session = row,
            [_, id, session] => _ = found.entry(session.raw()).or_default().others.insert(id.raw(), row),
        }
    }
    let mut sessions: Vec<_> = found.values().filter_map(|found| session(found, search)).collect();
    if !sessions.is_empty() {
        Agents::find(search, is_opencode).assign(&mut sessions);
    }
    sessions
}

/// npm installs it as `opencode.exe` or `.opencode`. The commands that are named here run no session.
fn is_opencode(process: &Process) -> bool {
    let is_other = |word: &String| ["import", "export", "session", "stats", "models", "db"].contains(&word.as_str());
    ["opencode", "opencode.exe", ".opencode"].contains(&process.name.as_str())
        && !process.arguments().get(1).is_some_and(is_other)
}

fn session(found: &Found<'_>, search: &Search<'_>) -> Option<Session> {
    let row = Line::of(found.session);
    let (id, cwd, is_sub_agent) = (row.id.str()?, row.directory.str()?, row.parent.is_string());
    if !search.wants_cwd(Some(Path::new(&*cwd))) || (is_sub_agent && !search.wants_sub_agents()) {
        return None;
    }
    let rows: Vec<_> = found.others.values().map(|&row| Line::of(row)).collect();
    let last_active = rows.iter().chain([&row]).filter_map(|row| row.updated.int()).max().unwrap_or(0);
    let messages = || rows.iter().filter(|row| row.table.is("message"));
    let order = |row: &&Line<'_>| (row.data.time.created.int(), row.id.raw().to_owned());
    let [first, last] = [messages().min_by_key(order), messages().max_by_key(order)];
    let [opening, closing] = [first, last].map(|message| {
        let parts = rows.iter().filter(|row| message.is_some_and(|it| it.id == row.message));
        parts.map(|row| &row.data).collect::<Vec<_>>()
    });

    let named = row.title.str().filter(|title| !UNTITLED.iter().any(|start| title.starts_with(start)));
    let typed = || opening.iter().find(|part| part.kind.is("text") && !part.is_synthetic.is_true())?.text.str();
    let kind = match last {
        _ if is_sub_agent => SessionKind::SubAgent,
        None => SessionKind::Empty,
        Some(_) if closing.iter().any(|part| part.is_synthetic.is_true() && is_closing_note(part.text)) => {
            SessionKind::UnusedFork
        }
        Some(_) => SessionKind::Main,
    };
    let activity = last.filter(|_| !row.revert.is_object()).map_or(Activity::Idle, |it| activity(&it.data, &closing));
    (last_active >= search.since).then(|| Session {
        path: path_of(&row.database.str().unwrap_or_default(), &id),
        id: id.into(),
        cwd: Some((*cwd).into()),
        title: named.or_else(typed).map(String::from),
        last_active,
        kind,
        activity,
        ..Session::default()
    })
}

/// A call has the status `running` both while it waits for permission and while it runs.
fn activity(last: &Data<'_>, parts: &[&Data<'_>]) -> Activity {
    let open: Vec<_> = parts.iter().filter(|part| part.state.status.is("running")).collect();
    let goes_on =
        (last.finish.is("tool-calls") || last.finish.is("unknown")) && !parts.iter().any(|it| it.is_refused());
    match last.role.unquoted() {
        Some("user") if parts.iter().any(|part| is_closing_note(part.text)) => Activity::Idle,
        Some("user") => Activity::Working,
        _ if last.error.is_object() => Activity::Idle,
        _ if open.iter().any(|part| part.tool.is("question")) => Activity::Waiting("a question".into()),
        // A sub-agent's session exists only once it has been allowed.
        _ if open.iter().any(|part| !part.state.metadata.sub_agent.is_string()) => {
            Activity::Calling(open.iter().filter_map(|it| Some(it.state.input.get("command").str()?.into())).collect())
        }
        _ if goes_on || !last.time.completed.exists() => Activity::Working,
        _ => Activity::Idle,
    }
}
