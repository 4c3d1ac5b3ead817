//! Where a thread's questions go. It is stored with the thread, so that a follow-up goes the same way.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

/// What the user has said about the server.
#[derive(clap::Args)]
pub struct Choice {
    /// The server's base URL, in place of the provider's variable; it gets no key but that of --key-env
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// The variable that holds the key to send, in place of the provider's
    #[arg(long, value_name = "NAME")]
    key_env: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Route {
    /// "agent", if the answers come through the installed agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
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
            via: route.via.filter(|_| choice.key_env.is_none()),
            to: to.map(String::from).or(route.to),
            endpoint: choice.endpoint.clone().or(route.endpoint),
            key_env: choice.key_env.clone().or(route.key_env),
            ..route
        })
    }

    /// What is stored of it. `holds_a_key` says whether a text has one of the keys that are sent.
    pub fn stored(&self, holds_a_key: impl Fn(&str) -> bool) -> Value {
        let is_plain = |url: Url| {
            url.username().is_empty() && url.password().is_none() && url.query().is_none() && url.fragment().is_none()
        };
        let endpoint = self.endpoint.clone().filter(|url| Url::parse(url).is_ok_and(is_plain) && !holds_a_key(url));
        serde_json::json!(Self { needs_endpoint: endpoint != self.endpoint, endpoint, ..self.clone() })
    }
}
