//! The rows that the plugin needs to list OpenCode's sessions and work out their state. The plugin does the filtering;
//! these queries only leave out rows that it would not use.

use anyhow::Result;
use rusqlite::params;
use serde_json::{Value, json};
use sidelog_loader::Plugin;

use super::database::{self, Database, MESSAGES, PARTS, SESSIONS};
use super::session::{Address, FORMAT};

/// The rows for the plugin's `list_sessions` with `input`. `None` if there is no database.
pub fn rows_to_list(plugin: &Plugin, input: &Value) -> Result<Option<String>> {
    let Some(path) = database::location() else { return Ok(None) };
    let (database, mut rows) = (Database::open(&path)?, Vec::new());
    let _snapshot = database.snapshot()?;
    match (input["cwd"].is_string(), input["id"].as_str().unwrap_or_default()) {
        (true, _) => {
            for directory in wanted_directories(&database, plugin, input)? {
                write_ends(&database, "directory = ?1 AND parent_id IS NULL", params![directory], &mut rows)?;
            }
        }
        (false, "") => write_ends(&database, "parent_id IS NULL", &[], &mut rows)?,
        (false, start) => write_ends(&database, "id >= ?1 AND id < ?1 || char(1114111)", params![start], &mut rows)?,
    }
    Ok(Some(text_of(rows)))
}

/// The rows for the status of a session: those of its sub-agents, and of the later sessions of its directory.
pub fn rows_around(session: &Address) -> Result<String> {
    let database = &session.open()?;
    let which = "parent_id = ?1 OR (parent_id IS NULL AND directory = (SELECT directory FROM session WHERE id = ?1) \
                 AND time_updated >= (SELECT time_updated FROM session WHERE id = ?1))";
    let (_snapshot, mut rows) = (database.snapshot()?, Vec::new());
    write_ends(database, which, params![session.id], &mut rows)?;
    Ok(text_of(rows))
}

/// The directories that belong to the project of `input["cwd"]`. Only the plugin knows that rule, so it is asked to
/// list one session from each directory.
fn wanted_directories(database: &Database, plugin: &Plugin, input: &Value) -> Result<Vec<String>> {
    let (query, mut rows) =
        ("SELECT 'session' AS \"table\", id, directory FROM session GROUP BY directory", Vec::new());
    database.write(query, [], &mut rows)?;
    let input = json!({"env": input["env"], "cwd": input["cwd"], "format": FORMAT, "rows": text_of(rows)});
    let listed: Value = plugin.list_sessions(input)?.parse()?;
    Ok(listed["sessions"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|it| it["cwd"].as_str().map(String::from))
        .collect())
}

/// Adds the sessions that match the SQL condition `which`, each with its first and last message and their parts.
fn write_ends(database: &Database, which: &str, values: &[&dyn rusqlite::ToSql], out: &mut Vec<u8>) -> Result<()> {
    let end = |order: &str| {
        let message =
            format!("SELECT id FROM message WHERE session_id = session.id ORDER BY time_created {order}, id {order}");
        format!("SELECT ({message} LIMIT 1) FROM session WHERE {which}")
    };
    let ends = format!("{} UNION {}", end("ASC"), end("DESC"));
    database.write(&format!("{SESSIONS} WHERE {which}"), values, out)?;
    // Leave out what is large and not needed: `summary.diffs`, the diff of a whole turn, and `file` parts, which hold
    // whole pictures.
    let messages =
        MESSAGES.replace(", data", ", iif(json_valid(data), json_remove(data, '$.summary.diffs'), data) AS data");
    database.write(&format!("{messages} WHERE id IN ({ends})"), values, out)?;
    let is_file = "iif(json_valid(data), data ->> 'type', NULL) IS 'file'";
    database.write(&format!("{PARTS} WHERE message_id IN ({ends}) AND NOT {is_file}"), values, out)
}

fn text_of(rows: Vec<u8>) -> String {
    String::from_utf8(rows).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}
