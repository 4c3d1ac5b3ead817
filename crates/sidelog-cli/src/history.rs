//! `sidelog history`: lists or prints the conversations in a directory that a host wrote with the plugin's history
//! store.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sidelog_loader::Plugin;

use crate::terminal::{self, safe_line};
use crate::{input, progress};

/// List the conversations stored in a directory, or print one
#[derive(clap::Args)]
pub struct History {
    /// The history directory
    dir: PathBuf,
    /// The session to print
    session: Option<String>,
    /// Print the list or the conversation as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Deserialize)]
struct Skipped {
    line: u64,
    reason: String,
}

#[derive(Deserialize)]
struct Conversation {
    events: Vec<Event>,
}

/// Only what is printed. A file can hold any value in the members that are merely copied from it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    r#type: String,
    #[serde(deserialize_with = "or_default")]
    ts: String,
    text: String,
    tool_name: String,
    tool_input: String,
    #[serde(deserialize_with = "or_default")]
    notice_level: String,
    #[serde(deserialize_with = "or_default")]
    status: String,
    #[serde(deserialize_with = "or_default")]
    attachments: Vec<IgnoredAny>,
    edited: Option<IgnoredAny>,
    debug: Debug,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Debug {
    tool_result: ToolResult,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult {
    is_error: bool,
}

/// Parses a member as `T`, or gives the default if it has another type. It goes through `RawValue` because `Value`
/// would fail on deep nesting or a huge number.
fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(member: D) -> Result<T, D::Error> {
    Ok(serde_json::from_str(<&RawValue>::deserialize(member)?.get()).unwrap_or_default())
}

impl History {
    pub fn run(&self, plugin: &Plugin, out: &mut impl Write) -> Result<()> {
        ensure!(self.dir.is_dir(), "{} is not a directory", self.dir.display());
        let store = plugin.open_history(json!({"dir": input::utf8(&self.dir)?}))?;
        let Some(id) = &self.session else {
            let list = progress::during("Reading the directory", || store.list())?;
            let written = if self.json {
                terminal::write_json(out, &list.to_string())
            } else {
                write_list(&list.parse::<Vec<_>>()?, out)
            };
            return Ok(written?);
        };
        let session = json!({"sessionId": id});
        let stored = progress::during("Reading the conversation", || store.get(&session))?;
        for Skipped { line, reason } in store.skipped(&session)?.parse::<Vec<_>>()? {
            terminal::report("warning", format_args!("skipped line {line}: {reason}"));
        }
        if stored.as_bytes() == b"null" {
            bail!("{} has no readable session `{id}`; leave the session out to list them", self.dir.display());
        }
        if self.json {
            return Ok(terminal::write_json(out, &stored.to_string())?);
        }
        for (index, event) in stored.parse::<Conversation>()?.events.iter().enumerate() {
            if index > 0 && event.r#type != "tool" {
                writeln!(out)?;
            }
            event.write(out)?;
        }
        Ok(())
    }
}

fn write_list(sessions: &[Value], out: &mut impl Write) -> io::Result<()> {
    if sessions.is_empty() {
        return writeln!(out, "No conversations.");
    }
    let text = |value: &Value| value.as_str().map(safe_line);
    let name = |row: &Value| text(&row["sessionId"]).or_else(|| text(&row["file"])).unwrap_or_default();
    let width = sessions.iter().map(|row| name(row).chars().count()).max().unwrap_or(0).clamp("SESSION".len(), 40);
    writeln!(out, "{:width$}  {:20}  TITLE", "SESSION", "CHANGED")?;
    sessions.iter().try_for_each(|row| {
        let title = text(&row["title"]).or_else(|| text(&row["error"])).unwrap_or("(no user message)".into());
        writeln!(out, "{:width$}  {:20}  {title}", name(row), minute(row["modifiedAt"].as_str().unwrap_or_default()))
    })
}

/// A time in UTC to the minute, such as "2026-03-01 09:30 UTC". Any other stays as it was stored.
fn minute(time: &str) -> String {
    let time = safe_line(time);
    time.get(..16).filter(|_| time.ends_with('Z')).map(|minute| minute.replacen('T', " ", 1) + " UTC").unwrap_or(time)
}

impl Event {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let speaker = match self.r#type.as_str() {
            "tool" => return self.write_tool(out),
            "user" => "User",
            "assistant" => "Assistant",
            _ => "Question to the user",
        };
        let attachments = self.attachments.len() as u64;
        let notes = [
            Some(minute(&self.ts)),
            self.edited.as_ref().map(|_| "edited".into()),
            Some(safe_line(&self.notice_level)),
            Some(safe_line(&self.status)),
            (attachments > 0).then(|| terminal::count(attachments, "attachment")),
        ];
        let notes = notes.into_iter().flatten().filter(|note| !note.is_empty());
        writeln!(out, "{}", notes.fold(speaker.to_owned(), |line, note| line + " · " + &note))?;
        terminal::write_indented(out, "  ", &self.text)
    }

    fn write_tool(&self, out: &mut impl Write) -> io::Result<()> {
        let failed = if self.debug.tool_result.is_error { " (failed)" } else { "" };
        writeln!(out, "  → {}{failed}", safe_line(&format!("{} {}", self.tool_name, self.tool_input)))
    }
}
