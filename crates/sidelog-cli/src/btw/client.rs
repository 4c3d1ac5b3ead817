//! The HTTP client of `btw`: TLS, proxies and timeouts. The plugin opens no socket, so the command posts its requests.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use hyper_util::client::proxy::matcher::Matcher;
use sidelog_loader::Post;
use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Error, Proxy};

use super::endpoint::Endpoint;
use super::route::variable;
use crate::terminal::count;

/// Posts a thread's requests to one endpoint.
pub struct Client {
    pub endpoint: Endpoint,
    agent: Agent,
    patience: Duration,
}

impl Client {
    /// `patience` is how long the server may be silent.
    pub fn new(endpoint: Endpoint, patience: Duration) -> Result<Self> {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but needs only a C compiler")]
        let cryptography = Arc::new(rustls::crypto::ring::default_provider());
        // The system's roots include those that a company has added for its proxy.
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(cryptography);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(proxy_for(&endpoint.url)?)
            .user_agent(concat!("sidelog/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            // A redirect would take the key and the conversation somewhere that the user did not name.
            .max_redirects(0)
            // A server may close an idle connection just as a follow-up is sent on it.
            .max_idle_connections(0)
            .timeout_resolve(Some(patience))
            .timeout_connect(Some(patience))
            .timeout_per_write(Some(patience))
            .timeout_per_read(Some(patience));
        Ok(Self { endpoint, agent: config.build().new_agent(), patience })
    }

    /// The URL without its secrets, and the proxy if there is one, for a message to the user.
    pub fn destination(&self) -> String {
        let proxy = self.agent.config().proxy();
        let through = proxy.map(|proxy| format!(", through the proxy {}:{}", proxy.host(), proxy.port()));
        self.endpoint.shown() + &through.unwrap_or_default()
    }

    /// The request's own headers, with the endpoint's key and extra headers added.
    pub fn headers(&self, post: &Post) -> BTreeMap<String, String> {
        let mut headers = post.headers.clone();
        self.endpoint.add_headers(&mut headers);
        headers
    }

    pub fn post(&self, post: &Post) -> Result<Response<Body>, Error> {
        let request = self.agent.post(&self.endpoint.url);
        self.headers(post).iter().fold(request, |request, (name, value)| request.header(name, value)).send(post.body())
    }

    /// What went wrong with the connection, as a clause.
    pub fn explain(&self, error: &Error) -> String {
        match error {
            Error::Timeout(_) => {
                format!("the server was silent for {} (see --timeout)", count(self.patience.as_secs(), "second"))
            }
            Error::Io(error) => error.to_string(),
            error => error.to_string(),
        }
    }
}

/// The proxy that curl would use for `url`: that of its scheme, or else `ALL_PROXY`, unless `NO_PROXY` has its host. One
/// that is set and cannot be used is an error, since going round it is what the user set it to prevent.
fn proxy_for(url: &Uri) -> Result<Option<Proxy>> {
    let either_case = |name: &str| {
        Some(name.into())
            .into_iter()
            .chain([name.to_ascii_uppercase()])
            .find_map(|name: String| Some((variable(&name)?, name)))
    };
    let own = format!("{}_proxy", url.scheme_str().unwrap_or_default());
    let Some((address, name)) = either_case(&own).or_else(|| either_case("all_proxy")) else { return Ok(None) };
    // The address is not repeated, because it may hold a password.
    let unusable = || format!("{name} is not the URL of an HTTP or SOCKS proxy");
    let exempt = either_case("no_proxy").map(|(hosts, _)| hosts).unwrap_or_default();
    let matcher =
        Matcher::builder().all(address.as_str()).no(exempt).build_strict().map_err(|_| anyhow!(unusable()))?;
    matcher.intercept(url).map(|_| Proxy::new(&address).ok().with_context(unusable)).transpose()
}
