//! Reads one session's rows as lines: all of them at first, and then only those that have changed, for `show --follow`.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::database::{self, Database, MESSAGES, PARTS, SESSIONS};

pub const FORMAT: &str = "opencode";

/// A session in a database.
pub struct Address {
    database: PathBuf,
    pub id: String,
}

/// A row's `time_updated` and size, by which a change is detected. The size catches two writes in one millisecond.
type Stamp = (i64, i64);

/// A session whose rows are read as they change.
pub struct Watch {
    database: Database,
    id: String,
    version: Option<i64>,
    /// The session's own row, as `changes` last returned it.
    line: Vec<u8>,
    /// The table and the stamp of each message and part that `changes` has returned, by id.
    known: HashMap<String, (&'static str, Stamp)>,
}

/// The rows of the session that is listed under `path`, as the lines that the plugin reads.
pub fn rows(path: &impl AsRef<Path>) -> Result<Vec<u8>> {
    let path = path.as_ref();
    Watch::open(&Address::of(path).with_context(|| format!("{} is no session of OpenCode", path.display()))?)?.changes()
}

impl Address {
    /// Parses a path of the form `<database>#<id>`, as the plugin lists a session. `None` if a file of that name
    /// exists.
    pub fn of(path: &Path) -> Option<Self> {
        let (database, id) = path.to_str()?.rsplit_once('#')?;
        (id.starts_with("ses") && !path.exists()).then(|| Self { database: database.into(), id: id.into() })
    }

    /// The session `id` in the user's database.
    pub fn in_usual_place(id: &str) -> Option<Self> {
        Some(Self { database: database::location()?, id: id.into() })
    }

    pub(super) fn open(&self) -> Result<Database> {
        Database::open(&self.database)
    }
}

impl Watch {
    pub fn open(address: &Address) -> Result<Self> {
        let (database, id) = (address.open()?, address.id.clone());
        Ok(Self { database, id, version: None, line: Vec::new(), known: HashMap::new() })
    }

    /// A line for each row that is new, changed or deleted since the last call, in the order of the conversation.
    pub fn changes(&mut self) -> Result<Vec<u8>> {
        let (Self { database, id, .. }, mut out) = (&*self, Vec::new());
        let version = Some(database.version()?);
        if version == self.version {
            return Ok(out);
        }
        let snapshot = database.snapshot()?;
        let mut line = Vec::new();
        database.write(&format!("{SESSIONS} WHERE id = ?1"), [id], &mut line)?;
        ensure!(!line.is_empty(), "the session {id} is not in {}; it may have been deleted", database.path.display());
        if line != self.line {
            out.extend(&line);
        }

        let query = "SELECT id, time_updated, octet_length(data), time_created AS time, id AS owner, 0 AS is_part \
                     FROM message WHERE session_id = ?1 \
                     UNION ALL SELECT part.id, part.time_updated, octet_length(part.data), message.time_created, message.id, 1 \
                     FROM part JOIN message ON message.id = part.message_id WHERE part.session_id = ?1 \
                     ORDER BY time, owner, is_part, 1";
        let now = database.select(query, [id], |row| {
            let table = if row.get(5)? { "part" } else { "message" };
            Ok((row.get::<_, String>(0)?, (table, (row.get(1)?, row.get(2)?))))
        })?;
        let [messages, parts] = [MESSAGES, PARTS].map(|rows| format!("{rows} WHERE id = ?1"));
        for (id, (table, _)) in now.iter().filter(|(id, row)| self.known.get(id) != Some(row)) {
            database.write(if *table == "part" { &parts } else { &messages }, [id], &mut out)?;
        }
        drop(snapshot);
        let known: HashMap<_, _> = now.into_iter().collect();
        for (id, (table, _)) in self.known.iter().filter(|(id, _)| !known.contains_key(*id)) {
            writeln!(out, "{}", json!({"table": table, "id": id, "deleted": true}))?;
        }
        (self.version, self.line, self.known) = (version, line, known);
        Ok(out)
    }
}
