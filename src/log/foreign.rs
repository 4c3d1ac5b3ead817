//! Saying what a file is, when it is not a log.

use std::ops::ControlFlow;

use super::file::UnreadBytes;
use super::lines::Line;
use crate::error::{Error, ErrorKind};
use crate::json::{Input, Json, clip};

const REQUEST: &str = "it is the body of a request to a model, not the log of a session";
const ARRAY: &str = "it starts a JSON array, but a log has one object on each line; `jq -c '.[]'` makes that of it";
const PRETTY: &str = "it is pretty-printed JSON, but a log has one object on each line; `jq -c .` makes that of it";
const DATABASE: &str = "it is an SQLite database, such as OpenCode's, but a log has one JSON object on each line";
const BINARY: &str = "it is binary, or UTF-16 with no byte-order mark; if it is text, save it as UTF-8";

/// A larger pretty-printed file is not read through, only to see whether it is a request.
const MAX_DOCUMENT_BYTES: usize = 32 << 20;

/// What `file` is, if its first line rules out a log. Later lines could pass for records, and must not be tried.
pub fn whole_file(first: &Line<'_>, file: &UnreadBytes) -> Option<Error> {
    let cause = match first.bytes {
        b"{" if holds_request(file) => REQUEST,
        b"{" => PRETTY,
        b"[" | [b'[', b'{', ..] => ARRAY,
        bytes if bytes.starts_with(b"SQLite format 3\0") => DATABASE,
        _ => return None,
    };
    Some(ErrorKind::BadInput.because(cause))
}

/// What is wrong with a line that no format recognises.
pub fn line(line: &Line<'_>) -> Error {
    let cause = match line.text.clone().and_then(Json::parse) {
        Err(_) if line.bytes.contains(&0) => BINARY.into(),
        Err(error) => return error,
        Ok(json) if json.is_array() => ARRAY.into(),
        Ok(json) if is_request(json) => REQUEST.into(),
        Ok(json) => {
            let kind = json.get("type").str().map(|kind| format!(": its type `{}` is unknown", clip(&kind, 40)));
            format!("it is JSON, but not a record of a log{}", kind.unwrap_or_default())
        }
    };
    ErrorKind::BadInput.because(cause)
}

fn holds_request(file: &UnreadBytes) -> bool {
    let mut bytes = Vec::new();
    let keep = |piece: &[u8]| {
        bytes.extend_from_slice(piece);
        ControlFlow::Continue(())
    };
    file.len <= MAX_DOCUMENT_BYTES
        && file.read(keep).is_ok()
        && Input { bytes: &bytes, max_bytes: MAX_DOCUMENT_BYTES }.text().and_then(Json::parse).is_ok_and(is_request)
}

fn is_request(json: Json<'_>) -> bool {
    let [messages, contents, input, model] = json.pick(["messages", "contents", "input", "model"]);
    messages.or(contents).items().iter().any(|message| message.has("role")) || (input.exists() && model.exists())
}
