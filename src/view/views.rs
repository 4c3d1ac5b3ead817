//! The list of views.

use super::items::Render;
use super::{history, transcript, web};
use crate::json::{FromJson, Json};

/// A vocabulary that a log can be told in.
pub struct View {
    pub name: &'static str,
    pub render: Render,
    /// Most of a log is deltas, so a view that has no use for them is spared reading them.
    pub shows_deltas: bool,
}

static VIEWS: [View; 3] = [
    View { name: "transcript", render: transcript::render, shows_deltas: true },
    View { name: "web", render: web::render, shows_deltas: true },
    View { name: "history", render: history::render, shows_deltas: false },
];

pub fn names() -> Vec<&'static str> {
    VIEWS.iter().map(|view| view.name).collect()
}

impl FromJson<'_> for &'static View {
    const EXPECTED: &'static str = r#"one of "transcript", "web", "history""#;

    fn from_json(json: Json<'_>) -> Option<Self> {
        VIEWS.iter().find(|view| json.is(view.name))
    }
}
