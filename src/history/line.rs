//! A stored line, and the tolerant reading of its values.
//!
//! A file may have been written by the TypeScript store, edited by hand or torn by a crash. So a mistyped value reads
//! as empty, and a line that cannot be parsed is skipped: one bad line must not lose a conversation.

use std::borrow::Cow;
use std::ops::Range;

use crate::display::words;
use crate::error::{ErrorKind, Result};
use crate::json::{Encode, FromJson, Json, Row, is_whitespace};
use crate::memory;

words! {
    LineType {
        Assistant = "assistant", Tool = "tool", User = "user", ToolResult = "debug-tool-result",
        UserPrompt = "debug-user-prompt", Interaction = "interaction", EditMarker = "edit-marker"
    }
}

/// Declares the keys that a rule reads, commonest first.
macro_rules! line {
    ($($field:ident: $key:literal,)*) => {
        /// A line that is one JSON object. A key that it lacks is absent.
        pub struct Line<'a> {
            pub json: Json<'a>,
            $(pub $field: Json<'a>,)*
        }

        impl<'a> Line<'a> {
            /// The error says why the line is unreadable.
            #[inline]
            pub fn parse(text: &'a str) -> Result<Self> {
                let Row { json, fields: [$($field),*], .. } = Row::parse(text, &[$($key),*])?;
                if !json.is_object() {
                    return Err(ErrorKind::BadInput.because("not a JSON object"));
                }
                Ok(Self { json, $($field),* })
            }
        }
    };
}

line! {
    type_name: "type",
    ts: "ts",
    text: "text",
    tool_use_id: "toolUseId",
    tool_name: "toolName",
    tool_input: "toolInput",
    full_input: "fullInput",
    is_error: "isError",
    source_id: "sourceId",
    agent_message: "agentMessage",
    attachments: "attachments",
    notice_level: "noticeLevel",
    notice_action: "noticeAction",
    id: "id",
    kind: "kind",
    status: "status",
    payload: "payload",
    result: "result",
    resolved_via: "resolvedVia",
    subtype: "subtype",
    original_text: "originalText",
    original_ts: "originalTs",
    sid: "sid",
}

impl Line<'_> {
    /// `None` for a type that this release does not know.
    #[inline]
    pub fn line_type(&self) -> Option<LineType> {
        LineType::from_json(self.type_name)
    }

    pub fn is_user(&self) -> bool {
        self.line_type() == Some(LineType::User)
    }

    /// The text without the white space around it, unless that leaves nothing.
    pub fn trimmed_text(&self) -> Option<String> {
        Some(self.text.str()?.trim_matches(is_whitespace).to_owned()).filter(|text| !text.is_empty())
    }
}

/// Cuts a line after each run of NUL bytes, which a power cut leaves between whole records.
pub fn pieces(line: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    line.chunk_by(|&byte, &next| byte != 0 || next == 0).map(move |piece| {
        end += piece.len();
        end - piece.len()..end
    })
}

/// The text of each of a line's [`pieces`], without its NUL bytes.
pub fn texts_between_nuls(line: &str) -> impl Iterator<Item = &str> {
    pieces(line.as_bytes()).map(|piece| line[piece].trim_end_matches('\0'))
}

/// Why the line `text`, or a part of it, has no effect on its conversation. `None` if all of it has, or it is blank.
pub fn why_skipped(text: &str) -> Option<String> {
    if text.contains('\0') {
        let mut texts = texts_between_nuls(text).filter(|text| !text.trim_ascii().is_empty()).peekable();
        let is_read = texts.peek().is_some() && texts.all(|text| why_skipped(text).is_none());
        return (!is_read).then(|| "not JSON: NUL bytes, from a power cut or from saving as UTF-16".into());
    }
    match Line::parse(text) {
        Ok(line) if line.line_type().is_some() => None,
        Ok(line) => Some(line.type_name.mismatch("type", "a known type of line").to_string()),
        Err(_) if text.trim_ascii().is_empty() => None,
        Err(_) if text.contains("}\r{") => Some("not JSON: lines that end in CR alone; save the file with LF".into()),
        Err(error) => Some(error.to_string()),
    }
}

/// Stored bytes as text, with U+FFFD for what is not UTF-8.
pub fn decode(bytes: &[u8], starts_file: bool) -> Result<Cow<'_, str>> {
    let bytes = bytes.strip_prefix("\u{FEFF}".as_bytes()).filter(|_| starts_file).unwrap_or(bytes);
    if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
        return Ok(text.into());
    }
    let parts = bytes.utf8_chunks().flat_map(|it| [it.valid(), if it.invalid().is_empty() { "" } else { "\u{FFFD}" }]);
    let mut text = String::new();
    text.try_reserve_exact(parts.clone().map(str::len).sum()).map_err(memory::exhausted)?;
    text.extend(parts);
    Ok(text.into())
}

/// The value if it is a string, and otherwise the empty string.
pub fn string(json: Json<'_>) -> Json<'_> {
    json.if_string().or(Json::EMPTY_STRING)
}

/// Whether JavaScript takes the value for true.
pub fn is_set(json: Json<'_>) -> bool {
    match json.unquoted() {
        Some(written) => !written.is_empty(),
        None => !json.is_nullish() && json.bool() != Some(false) && json.number() != Some(0.0),
    }
}
