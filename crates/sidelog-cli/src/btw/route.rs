//! Where a thread's questions go. It is stored with the thread, so that a follow-up goes the same way.

use std::env;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

/// What the user has said about the server.
#[derive(clap::Args)]
pub struct Choice {
    /// The way to the model [default: the thread's own, else $SIDELOG_VIA, else api]
    #[arg(long, value_name = "WAY")]
    via: Option<Via>,
    /// The server's base URL, in place of the provider's variable; it gets no key but that of --key-env
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// The variable that holds the key to send, in place of the provider's
    #[arg(long, value_name = "NAME")]
    key_env: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Via {
    /// The session's own agent, with its own settings and key; it can read files and change nothing
    Agent,
    /// The provider's API, with a key from the environment
    Api,
}

impl Choice {
    /// The flag that names a server or its key, if one was given.
    pub fn server_flag(&self) -> Option<&'static str> {
        self.endpoint.as_ref().map(|_| "--endpoint").or(self.key_env.as_ref().map(|_| "--key-env"))
    }

    /// Whether `--via` was given.
    pub fn names_a_way(&self) -> bool {
        self.via.is_some()
    }

    /// Whether the agent answers. A flag counts first, then the route that the thread has `stored`, then the variable.
    pub fn is_via_agent(&self, stored: &Value, to: Option<&str>) -> Result<bool> {
        Ok(match (self.via, variable("SIDELOG_VIA")) {
            (Some(via), _) => via == Via::Agent,
            _ if to.or(self.server_flag()).is_some() => false,
            _ if !stored.is_null() => stored["via"] == "agent",
            (None, Some(word)) => {
                Via::from_str(&word, true).ok().context("SIDELOG_VIA must be agent or api")? == Via::Agent
            }
            (None, None) => false,
        })
    }
}

/// The stored route of a thread that is asked over HTTP. A thread asked through its agent stores `{via: "agent",
/// model}`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Route {
    /// The provider that `--to` named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// There was an `--endpoint`, which may hold a secret and so was not stored.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needs_endpoint: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_env: Option<String>,
    /// With no `--endpoint`, the scheme, host and port that the variables led to. Another shell may have other ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
}

impl Route {
    /// The route that a thread has `stored`, which is null for a new one, as the flags change it.
    pub fn new(stored: &Value, to: Option<&str>, choice: &Choice) -> Result<Self> {
        let stored = Option::<Self>::deserialize(stored).context("the thread's route is not one that btw stored")?;
        let mut route = stored.unwrap_or_default();
        // A key goes only to the server that it was named for, so a new server starts with none.
        if choice.endpoint.is_some() && choice.endpoint != route.endpoint {
            route = Self { to: route.to, ..Self::default() };
        }
        if to.is_some() && to != route.to.as_deref() {
            route = Self::default();
        }
        if route.needs_endpoint {
            let key = route.key_env.map(|name| format!(" --key-env {name}")).unwrap_or_default();
            bail!(
                "this thread's server has a URL that may hold a secret, which was not kept; give --endpoint URL{key}"
            );
        }
        Ok(Self {
            to: to.map(String::from).or(route.to),
            endpoint: choice.endpoint.clone().or(route.endpoint),
            key_env: choice.key_env.clone().or(route.key_env),
            ..route
        })
    }

    /// The JSON to store with the thread. An `endpoint` that may hold a secret is left out, and `needs_endpoint` set.
    /// `holds_a_key` checks a URL for the keys that are sent.
    pub fn stored(&self, holds_a_key: impl Fn(&str) -> bool) -> Value {
        let is_plain = |url: Url| {
            url.username().is_empty() && url.password().is_none() && url.query().is_none() && url.fragment().is_none()
        };
        let endpoint = self.endpoint.clone().filter(|url| Url::parse(url).is_ok_and(is_plain) && !holds_a_key(url));
        serde_json::json!(Self { needs_endpoint: endpoint != self.endpoint, endpoint, ..self.clone() })
    }
}

/// An environment variable, trimmed. `None` if it is unset or blank.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
