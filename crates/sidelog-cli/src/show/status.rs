//! What is true now of a coding agent's session, as the plugin gives it.

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;
use sidelog_loader::Log;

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
            status: Option<Status>,
        }
        Ok(log.info_with(json!({"lasting": true, "env": sessions::environment()}))?.parse::<Info>()?.status)
    }

    pub fn sub_agent_of(&self, call_id: &str) -> Option<&SubAgent> {
        self.sub_agents.iter().find(|it| it.call_id.as_deref() == Some(call_id))
    }
}
