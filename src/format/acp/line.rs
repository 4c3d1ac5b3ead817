//! One JSON-RPC message, and its content blocks and tool output as parts.
//!
//! Requests, notifications and responses share one `Line` type, because only the members that are present show which of
//! them a line is.

use crate::json::{Json, JsonCow, List, Record, record};
use crate::log::{Draft, Parts};
use crate::model::{Image, Part, file_diff, hunks};

record! {
    pub struct Line {
        id: "id", method: "method", params: "params" as Params<'a>, result: "result", error: "error",
    }

    pub struct Params {
        session: "sessionId", cwd: "cwd", update: "update" as Update<'a>, prompt: "prompt" as List<'a, Block<'a>>,
    }

    /// An update of a session, or the call that a request for permission is about.
    pub struct Update {
        kind: "sessionUpdate", message_id: "messageId", content: "content" as Block<'a>,
        call_id: "toolCallId", status: "status", name: "name", tool_kind: "kind", title: "title",
        input: "rawInput", output: "rawOutput",
    }

    pub struct Block {
        kind: "type", text: "text", media_type: "mimeType", data: "data", uri: "uri", resource: "resource",
    }

    /// One of the things that a tool shows.
    struct Shown {
        kind: "type", content: "content" as Block<'a>, path: "path", old: "oldText", new: "newText",
    }
}

impl<'a> Block<'a> {
    /// The string of a text block.
    pub fn words(&self) -> Option<Json<'a>> {
        (self.kind.is("text") && self.text.is_string()).then_some(self.text)
    }

    /// A resource becomes text, which is the one form of it that every model can read.
    pub fn keep(&self, log: &mut Draft<'_>) -> Parts {
        let quoted;
        log.keep_parts(match self.kind.str().as_deref() {
            None => None,
            Some("text") => Part::text(self.text),
            Some("image") if self.data.has_text() => Some(Part::Image(Image::of(self.media_type, self.data))),
            Some("image") => self.uri.is_string().then(|| Part::Image(Image::at(self.uri))),
            Some("resource_link") => Part::text(self.uri),
            Some("resource") => {
                let [uri, text] = self.resource.pick(["uri", "text"]);
                quoted = JsonCow::of(text.str().map(|text| format!("{}\n\n{text}", uri.str().unwrap_or_default())));
                Part::text(quoted.json().or(uri))
            }
            Some(_) => Some(Part::Other { kind: self.kind, block: self.json }),
        })
    }
}

/// What a tool showed, or failing that what it returned, and the changes among that as a unified diff.
pub fn tool_output(log: &mut Draft<'_>, content: Json<'_>, raw_output: Json<'_>) -> (Parts, Option<String>) {
    let (mut kept, mut diff) = (Vec::new(), None::<String>);
    for item in List::<Shown>::of(content).iter() {
        if item.kind.is("content") {
            kept.extend(item.content.keep(log).indexes());
        } else if item.kind.is("diff") {
            let [path, old, new] = [item.path, item.old, item.new].map(|text| text.str().unwrap_or_default());
            let lines = |sign, text: &str| text.lines().flat_map(|line| [sign, line]).collect::<String>();
            kept.extend(
                log.keep_text(format!("--- {path}\n+++ {path}{}{}", lines("\n-", &old), lines("\n+", &new))).indexes(),
            );
            diff.get_or_insert_default().push_str(&file_diff(&path, &path, &hunks(&old, &new, 0)));
        }
    }
    if kept.is_empty() && !raw_output.is_nullish() {
        kept.extend(log.keep_parts([Part::text(raw_output).unwrap_or(Part::Data(raw_output))]).indexes());
    }
    (log.gather(kept.into_iter()), diff)
}
