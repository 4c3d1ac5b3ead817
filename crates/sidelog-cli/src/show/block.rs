//! One block of the plugin's `blocks` view, and how it differs from an earlier state of itself, which decides what
//! `show --follow` prints.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::terminal::count;

/// A notice that is only one of these words is the reason why its turn ended.
const ENDINGS: [&str; 5] = ["aborted", "blocked", "forked", "interrupted", "max-tokens"];

/// It has `text`, `tool` or `permission`, according to its `kind`.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Block {
    kind: String,
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permission: Option<Box<RawValue>>,
    pub start_offset: u64,
    end_offset: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub complete: Option<bool>,
    /// The pictures of a person's message, and with `full` those of context or of a result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Box<RawValue>>,
    /// The conversation was compacted here, and this is the first context that the model was left with.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub compaction: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool<'a> {
    pub name: String,
    pub call_id: String,
    #[serde(borrow)]
    pub args: &'a RawValue,
    pub headline: Option<String>,
    pub result: Option<ToolResult>,
}

#[derive(Deserialize, PartialEq)]
pub struct ToolResult {
    pub ok: bool,
    pub content: String,
    pub output: Option<String>,
    pub diff: Option<String>,
    /// The work goes on after this result.
    #[serde(default)]
    pub running: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Permission {
    call_id: String,
    pub tool_name: Option<String>,
    pub reason: Option<String>,
    pub resolved: Option<Resolved>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Resolved {
    pub allowed: bool,
    pub option_id: String,
}

impl Permission {
    /// Its mark, and what has become of it.
    pub fn state(&self) -> &'static str {
        match &self.resolved {
            None => "? Waiting for approval",
            Some(resolved) if resolved.allowed => "✓ Approved",
            Some(resolved) if resolved.option_id == "rejected" => "✗ Rejected",
            Some(_) => "✗ Approval cancelled",
        }
    }

    /// What follows the state: the tool, and the reason.
    pub fn subject(&self) -> (String, String) {
        let part = |lead, text: &Option<String>| text.as_ref().map(|text| format!("{lead}{text}")).unwrap_or_default();
        (part(": ", &self.tool_name), part(" · ", &self.reason))
    }
}

/// How a block differs from what was last seen of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    New,
    /// Its text goes on from this byte, or has only been completed.
    Grew(usize),
    /// Its text was withdrawn, or its call or permission has a new state.
    Replaced,
    /// Nothing that a person sees.
    Same,
}

impl Block {
    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// Where a text comes from: "user", "context", "reply" and so on.
    pub fn source(&self) -> &str {
        self.message_id.as_deref().and_then(|id| id.split(':').next()).unwrap_or_default()
    }

    /// The text of a notice, with "Turn ended: " before a bare reason such as "aborted".
    pub fn notice(&self) -> String {
        if ENDINGS.contains(&self.text()) { format!("Turn ended: {}", self.text()) } else { self.text().into() }
    }

    /// What stands for its pictures, if it has any.
    pub fn pictures(&self) -> Option<String> {
        (!self.images.is_empty()).then(|| format!("[{}]", count(self.images.len() as u64, "image")))
    }

    pub fn is_blank(&self) -> bool {
        self.text.as_ref().is_some_and(|text| text.trim().is_empty())
    }

    pub fn tool(&self) -> Option<Tool<'_>> {
        serde_json::from_str(self.tool.as_ref()?.get()).ok()
    }

    /// Whether it is a call whose work has not been seen to end.
    pub fn is_unfinished(&self) -> bool {
        self.tool().is_some_and(|tool| tool.result.is_none_or(|result| result.running))
    }

    pub fn permission(&self) -> Option<Permission> {
        serde_json::from_str(self.permission.as_ref()?.get()).ok()
    }

    /// How this block differs from `earlier`. `None` unless it is the same block or a later state of it.
    pub fn since(&self, earlier: &Self) -> Option<Change> {
        fn outcome<T: PartialEq>(was: Option<T>, is: Option<T>) -> Option<Change> {
            if was == is { Some(Change::Same) } else { was.is_none().then_some(Change::Replaced) }
        }
        if self.id != earlier.id || self.message_id != earlier.message_id {
            None
        } else if let Some((was, is)) = earlier.tool().zip(self.tool()) {
            // ACP fills in a call's name and arguments while it runs.
            let same_call = was.name == is.name && was.args.get() == is.args.get() && was.headline == is.headline;
            let change = if was.result.as_ref().is_some_and(|result| result.running) && was.result != is.result {
                Some(Change::Replaced)
            } else if same_call {
                outcome(was.result, is.result)
            } else {
                was.result.is_none().then_some(Change::Replaced)
            };
            change.filter(|_| was.call_id == is.call_id)
        } else if let Some((was, is)) = earlier.permission().zip(self.permission()) {
            outcome(was.resolved, is.resolved).filter(|_| was.call_id == is.call_id)
        } else if (self.text(), self.complete) == (earlier.text(), earlier.complete) {
            Some(Change::Same)
        } else {
            self.text().starts_with(earlier.text()).then_some(Change::Grew(earlier.text().len()))
        }
    }
}
