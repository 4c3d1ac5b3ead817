//! A read-only connection to OpenCode's database, which writes rows as the JSON lines that the plugin reads. An
//! authorizer denies every table but `TABLES`, because the same file holds the user's logins.

use std::env;
use std::io::Write;
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Params, Row, Transaction};

const TABLES: [&str; 3] = ["session", "message", "part"];
/// The table that takes the place of `session` in OpenCode's version 2.
const NEWER_TABLE: &str = "session_v2";
/// A reader has to wait only while OpenCode recovers its write-ahead log, or closes it.
const PATIENCE: Duration = Duration::from_secs(5);

/// The queries for each table's rows. A `WHERE` clause may be appended to each.
pub const SESSIONS: &str =
    "SELECT 'session' AS \"table\", id, parent_id, directory, title, time_created, time_updated, revert FROM session";
pub const MESSAGES: &str = "SELECT 'message' AS \"table\", id, session_id, time_updated, data FROM message";
pub const PARTS: &str = "SELECT 'part' AS \"table\", id, message_id, session_id, time_updated, data FROM part";

pub struct Database {
    connection: Connection,
    pub path: PathBuf,
}

/// Where OpenCode keeps it, on every system, if it is there.
pub fn location() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let home = || variable(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
    let data = variable("XDG_DATA_HOME").or_else(|| Some(home()?.join(".local/share")));
    let name = variable("OPENCODE_DB").unwrap_or("opencode.db".into());
    let path = if name.is_absolute() { name } else { data?.join("opencode").join(name) };
    path::absolute(path).ok().filter(|path| path.exists())
}

impl Database {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            // Opening a pipe would wait for its writer.
            ensure!(path.metadata()?.is_file(), "it is not a regular file");
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let mut connection = Connection::open_with_flags(path::absolute(path)?, flags)?;
            connection.busy_timeout(PATIENCE)?;
            check_version(&connection)?;
            connection.authorizer(Some(authorize))?;
            anyhow::Ok(Self { connection, path: path.into() })
        };
        open().with_context(|| cannot_read(path))
    }

    /// Until this is dropped, every query sees the database as of one moment.
    pub fn snapshot(&self) -> Result<Transaction<'_>> {
        Ok(self.connection.unchecked_transaction()?)
    }

    /// A number that changes whenever another process has written.
    pub fn version(&self) -> Result<i64> {
        Ok(self.connection.query_row("PRAGMA data_version", [], |row| row.get(0))?)
    }

    pub fn select<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let select = || self.connection.prepare(query)?.query_map(values, read)?.collect::<Result<_, _>>();
        select().with_context(|| cannot_read(&self.path))
    }

    /// Adds a line for each row that `query` selects.
    pub fn write(&self, query: &str, values: impl Params, out: &mut Vec<u8>) -> Result<()> {
        let write = || {
            let mut statement = self.connection.prepare_cached(query)?;
            let names: Vec<_> = statement.column_names().map(String::from).collect();
            let mut rows = statement.query(values)?;
            while let Some(row) = rows.next()? {
                self.write_row(row, &names, out)?;
            }
            anyhow::Ok(())
        };
        write().with_context(|| cannot_read(&self.path))
    }

    fn write_row(&self, row: &Row<'_>, names: &[String], out: &mut Vec<u8>) -> Result<()> {
        for (index, name) in names.iter().enumerate() {
            write!(out, "{}\"{name}\":", if index == 0 { '{' } else { ',' })?;
            match row.get_ref(index)? {
                ValueRef::Integer(number) => write!(out, "{number}")?,
                // These hold JSON, in which a line break can only be white space.
                ValueRef::Text(json) if name == "data" || name == "revert" => {
                    out.extend(json.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
                }
                ValueRef::Text(text) => serde_json::to_writer(&mut *out, &String::from_utf8_lossy(text))?,
                _ => out.extend(b"null"),
            }
        }
        if names.iter().any(|name| name == "directory") {
            out.extend(b",\"database\":");
            serde_json::to_writer(&mut *out, &self.path.to_string_lossy())?;
        }
        out.extend(b"}\n");
        Ok(())
    }
}

fn check_version(connection: &Connection) -> Result<()> {
    let mut query = connection.prepare("SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?1")?;
    if query.exists([NEWER_TABLE])? {
        bail!(
            "its table `{NEWER_TABLE}` is of OpenCode 2, and this release reads OpenCode 1; look for a newer sidelog"
        );
    }
    for table in TABLES {
        ensure!(query.exists([table])?, "it has no table `{table}`, so it is of no version that this release knows");
    }
    Ok(())
}

fn authorize(context: AuthContext<'_>) -> Authorization {
    match context.action {
        AuthAction::Read { table_name, .. } if TABLES.contains(&table_name) => Authorization::Allow,
        AuthAction::Select
        | AuthAction::Function { .. }
        | AuthAction::Transaction { .. }
        | AuthAction::Pragma { pragma_name: "data_version", .. } => Authorization::Allow,
        _ => Authorization::Deny,
    }
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read OpenCode's database {}", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_other_table_can_be_read_and_none_can_be_written() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("opencode.db");
        let tables = ["session", "message", "part", "account"].map(|name| format!("CREATE TABLE {name} (id);"));
        Connection::open(&path).unwrap().execute_batch(&tables.concat()).unwrap();
        let database = Database::open(&path).unwrap();
        let is_allowed = |query| database.select(query, [], |_| Ok(())).is_ok();
        assert!(is_allowed("SELECT id FROM session"));
        assert!(!is_allowed("SELECT id FROM account"));
        assert!(!is_allowed("DELETE FROM session"));
    }
}
