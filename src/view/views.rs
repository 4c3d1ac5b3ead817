//! The list of views.

use super::items::Render;
use super::{ag_ui, ai_sdk, history, transcript, web};
use crate::error::{ErrorKind, Result};
use crate::json::Json;

/// A vocabulary that a log can be told in.
pub struct View {
    pub name: &'static str,
    pub render: Render,
    /// Most of a log is deltas, so a view that has no use for them is spared reading them.
    pub shows_deltas: bool,
    /// Whether it is meant for a browser, and so can be sent as SSE.
    pub streams: bool,
    /// Whether it is a chat page's protocol: its items are `{offset, event}`, and a stream of it is one turn.
    pub is_chat: bool,
    /// Whether its events are folded into display blocks.
    pub is_folded: bool,
    /// What ends such a stream.
    pub last_frame: &'static str,
    /// The event that tells its client that the log no longer has what was sent.
    pub rewound: &'static str,
}

const TRANSCRIPT: View = View {
    name: "transcript",
    render: transcript::render,
    shows_deltas: true,
    streams: false,
    is_chat: false,
    is_folded: false,
    last_frame: "",
    rewound: "",
};

static VIEWS: [View; 6] = [
    TRANSCRIPT,
    View { name: "web", render: web::render, streams: true, ..TRANSCRIPT },
    View { name: "history", render: history::render, shows_deltas: false, ..TRANSCRIPT },
    View { name: "ag-ui", render: ag_ui::render, streams: true, is_chat: true, rewound: ag_ui::REWOUND, ..TRANSCRIPT },
    View {
        name: "ai-sdk",
        render: ai_sdk::render,
        streams: true,
        is_chat: true,
        last_frame: "data: [DONE]\n\n",
        rewound: ai_sdk::REWOUND,
        ..TRANSCRIPT
    },
    View { name: "blocks", is_folded: true, ..TRANSCRIPT },
];

pub fn names() -> Vec<&'static str> {
    VIEWS.iter().map(|view| view.name).collect()
}

/// The view that a call's `as` argument names, among those that the call `offers`.
pub fn named(name: Json<'_>, offers: fn(&View) -> bool) -> Result<&'static View> {
    let offered = || VIEWS.iter().filter(|view| offers(view));
    offered().find(|view| name.is(view.name)).ok_or_else(|| {
        let names: Vec<_> = offered().map(|view| format!("\"{}\"", view.name)).collect();
        name.mismatch("as", &format!("one of {}", names.join(", "))).into_kind(ErrorKind::InvalidArgument)
    })
}
