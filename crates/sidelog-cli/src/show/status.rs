//! A coding agent's live status, from the plugin's `log_info`: whether it is working, its sub-agents, and the session
//! that it has moved on to.

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use sidelog_loader::Log;

use crate::opencode::{self, Address};
use crate::sessions::{self, Session, State};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub state: State,
    pub detail: Option<String>,
    /// `None` if the file is not among its agent's sessions.
    pub id: Option<String>,
    pub successor: Option<Session>,
    pub sub_agents: Vec<SubAgent>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct SubAgent {
    pub id: String,
    pub call_id: Option<String>,
    pub task: Option<String>,
    pub state: State,
    pub progress: Option<String>,
}

impl Status {
    /// `None` if the log is not a coding agent's.
    pub fn of(log: &Log) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Info {
            format: String,
            header: Value,
            status: Option<Status>,
        }
        let info = |rows: Option<String>| {
            log.info_with(json!({"lasting": true, "env": sessions::environment(), "rows": rows}))?.parse::<Info>()
        };
        let Info { format, header, status } = info(None)?;
        // An OpenCode session's own rows show neither its sub-agents nor its successor, so ask again with the rows of
        // the sessions around it.
        let is_stored = format == opencode::FORMAT && status.as_ref().is_some_and(|status| status.id.is_some());
        match header["id"].as_str().filter(|_| is_stored).and_then(Address::in_usual_place) {
            // The session may be of another database, and then this one's faults are no reason not to show it.
            Some(session) => Ok(info(opencode::rows_around(&session).ok())?.status),
            None => Ok(status),
        }
    }

    pub fn sub_agent_of(&self, call_id: &str) -> Option<&SubAgent> {
        self.sub_agents.iter().find(|it| it.call_id.as_deref() == Some(call_id))
    }
}
