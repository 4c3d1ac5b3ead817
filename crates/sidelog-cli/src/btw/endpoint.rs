//! Where a provider's requests go, and with which key.
//!
//! A conversation goes to a server only if it has been there already, or if the user has chosen that server. A key goes
//! only to the server that it was set for. Only the environment is asked, never an agent's stored login.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use sidelog_loader::Post;
use ureq::http::{HeaderName, HeaderValue, Uri};
use url::Url;

use super::route::{Route, variable};

/// The variables that a provider's agents and SDKs read.
struct Api {
    provider: &'static str,
    maker: &'static str,
    base_variable: &'static str,
    /// The first that is set is used, as the agents do.
    keys: &'static [&'static str],
    /// Headers that go with a key, each with the variables that may hold it.
    account: &'static [(&'static str, [&'static str; 2])],
    /// The variable that holds the user's own headers, and the separator between them.
    custom_headers: (&'static str, char),
}

const OPENAI: Api = Api {
    provider: "openai",
    maker: "OpenAI",
    base_variable: "OPENAI_BASE_URL",
    keys: &["OPENAI_API_KEY"],
    // The SDKs read the first of each pair, and Codex the second.
    account: &[
        ("openai-organization", ["OPENAI_ORG_ID", "OPENAI_ORGANIZATION"]),
        ("openai-project", ["OPENAI_PROJECT_ID", "OPENAI_PROJECT"]),
    ],
    custom_headers: ("OPENAI_CUSTOM_HEADERS", '\n'),
};

static APIS: [Api; 4] = [
    OPENAI,
    Api { provider: "openai-responses", ..OPENAI },
    Api {
        provider: "anthropic",
        maker: "Anthropic",
        base_variable: "ANTHROPIC_BASE_URL",
        keys: &["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"],
        account: &[],
        custom_headers: ("ANTHROPIC_CUSTOM_HEADERS", '\n'),
    },
    Api {
        provider: "gemini",
        maker: "Google",
        base_variable: "GOOGLE_GEMINI_BASE_URL",
        keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        account: &[],
        custom_headers: ("GEMINI_CLI_CUSTOM_HEADERS", ','),
    },
];

/// The error for a missing key or an unknown server. The session's agent has both, so `btw` may offer `--via agent`.
#[derive(Debug)]
pub struct MissingKeyOrServer(String);

impl fmt::Display for MissingKeyOrServer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// The URL that a thread's requests are posted to, with the key and the extra headers that may be sent there.
pub struct Endpoint {
    api: &'static Api,
    pub url: Uri,
    key: Option<Setting>,
    /// The organisation, the project and the user's own headers.
    pub extras: Vec<Setting>,
    /// It was named with `--endpoint`.
    is_named: bool,
}

/// A header whose value comes from a variable, and may be secret.
pub struct Setting {
    pub variable: String,
    pub header: String,
    /// What precedes `value` in the header, such as "Bearer ".
    scheme: String,
    value: String,
}

impl Endpoint {
    /// Where `post` goes by `route`.
    pub fn new(post: &Post, route: &Route) -> Result<Self> {
        let provider = &post.provider;
        let api = APIS.iter().find(|api| api.provider == provider);
        let api = api.with_context(|| format!("btw cannot post to {provider}; `sidelog ask` prints the request"))?;
        let (source, base) = match (&route.endpoint, variable(api.base_variable)) {
            (Some(base), _) => ("--endpoint", base.clone()),
            (None, Some(base)) => (api.base_variable, base),
            (None, None) if post.at_maker || route.to.is_some() || route.origin.is_some() => {
                (api.maker, post.maker_url.clone())
            }
            (None, None) => bail!(MissingKeyOrServer(api.refusal(post.server.as_deref()))),
        };
        let path = post.path.as_deref().with_context(|| match &post.model {
            Some(model) => format!("the model {model:?} cannot be named in a URL; give another with --model"),
            None => "the log names no model; give one with --model".into(),
        })?;
        // The value is not repeated, because a key may have been put there by mistake.
        let url = join(&base, path).with_context(|| format!("{source} is not an http or https URL"))?;
        if let Some(before) = route.origin.as_ref().filter(|before| **before != origin_of(&url)) {
            bail!(
                "this thread went to {before}, so it is not sent to {} unasked. Set {} as it was, or name a server with \
                 --endpoint URL --key-env NAME",
                origin_of(&url),
                api.base_variable
            );
        }

        // The provider's variables were set for its maker or for its base URL, and not for a server that is named here.
        let is_named = route.endpoint.is_some();
        let extras = if is_named { Vec::new() } else { api.extras()? };
        let key = match &route.key_env {
            // The name is not repeated, because the key itself may have been put there by mistake.
            Some(name) => Some(
                key_in(name, post)
                    .context("the variable that --key-env names is not set; give its name, and not its value")?,
            ),
            None if is_named => None,
            None => api.keys.iter().find_map(|name| key_in(name, post)),
        };
        if let Some(key) = &key {
            ensure!(
                key.value.chars().all(|c| c.is_ascii_graphic()),
                "{} has a character that no key has",
                key.variable
            );
        }
        let is_a_key = |extra: &Setting| extra.header == post.key_header || extra.header == "authorization";
        if key.is_none() && !is_named && !extras.iter().any(is_a_key) {
            let variables = api.variables();
            bail!(MissingKeyOrServer(format!(
                "there is no key for {provider}; set {variables}, since an agent's own login is never read"
            )));
        }
        Ok(Self { api, url, key, extras, is_named })
    }

    pub fn origin(&self) -> String {
        origin_of(&self.url)
    }

    pub fn key_variable(&self) -> Option<&str> {
        self.key.as_ref().map(|key| &*key.variable)
    }

    /// Adds its headers to the request's own. The user's own come last and win, as they do in the SDKs.
    pub fn add_headers(&self, headers: &mut BTreeMap<String, String>) {
        for Setting { header, scheme, value, .. } in self.settings() {
            // The body is refused without the betas that the agent used.
            let betas = headers.get(header).filter(|_| header == "anthropic-beta").map(|betas| format!("{betas},"));
            headers.insert(header.clone(), format!("{}{scheme}{value}", betas.unwrap_or_default()));
        }
    }

    fn settings(&self) -> impl Iterator<Item = &Setting> {
        self.key.iter().chain(&self.extras)
    }

    /// The URL as a message may name it.
    pub fn shown(&self) -> String {
        self.without_key(&without_secrets(&self.url.to_string()).unwrap_or_default())
    }

    /// `text` with each key or header value replaced by `$VARIABLE`. Some servers quote the key in their errors.
    pub fn without_key(&self, text: &str) -> String {
        // A value under 8 bytes is left alone: it is a placeholder such as "none", and may be an ordinary word.
        let secrets = self.settings().map(|it| (it.value.trim_start_matches("Bearer "), &it.variable));
        let secrets = secrets.filter(|(secret, _)| secret.len() >= 8);
        secrets.fold(text.into(), |text, (secret, variable)| text.replace(secret, &format!("${variable}")))
    }

    /// The message for HTTP 401 or 403.
    pub fn denial(&self) -> String {
        match self.key_variable() {
            Some(variable) => format!("the server did not accept the key in {variable}"),
            None if self.is_named => "the server wants a key; name the variable that holds it with --key-env".into(),
            None => format!("the server wants a key in {}", self.api.variables()),
        }
    }
}

/// The key in the variable `name`, in the header that the API takes it in.
fn key_in(name: &str, post: &Post) -> Option<Setting> {
    // Claude Code and Gemini CLI read these variables for gateways that take a key only as `Authorization: Bearer`.
    let is_bearer = match &*post.provider {
        "anthropic" => name == "ANTHROPIC_AUTH_TOKEN",
        "gemini" => variable("GEMINI_API_KEY_AUTH_MECHANISM").is_some_and(|it| it == "bearer"),
        _ => false,
    };
    let (header, scheme) =
        if is_bearer { ("authorization", "Bearer ") } else { (&*post.key_header, &*post.key_prefix) };
    Some(Setting { variable: name.into(), header: header.into(), scheme: scheme.into(), value: variable(name)? })
}

impl Api {
    fn variables(&self) -> String {
        self.keys.join(" or ")
    }

    /// Why nothing is sent to the maker unasked. `server` is the one that the log names.
    fn refusal(&self, server: Option<&str>) -> String {
        let Self { maker, provider, base_variable, .. } = self;
        let known = match server {
            Some(server) => format!("this session's agent used another server ({server})"),
            None => "the log does not say which server its agent used".into(),
        };
        format!(
            "{known}, so the conversation is not sent to {maker} unasked. Name the server with --endpoint URL or \
             {base_variable}, or choose {maker} with --to {provider}"
        )
    }

    /// The organisation, project and custom headers that this provider's variables set.
    fn extras(&self) -> Result<Vec<Setting>> {
        let setting = |variable: &str, header: &str, value: &str| {
            let (header, value) = (header.trim().to_ascii_lowercase(), value.trim().to_owned());
            let is_valid = header.parse::<HeaderName>().is_ok() && value.parse::<HeaderValue>().is_ok();
            ensure!(is_valid, "{variable} holds something that cannot be sent as a header");
            Ok(Setting { variable: variable.into(), header, scheme: String::new(), value })
        };
        let mut extras = Vec::new();
        for (header, names) in self.account {
            if let Some((name, value)) = names.iter().find_map(|name| Some((name, variable(name)?))) {
                extras.push(setting(name, header, &value)?);
            }
        }
        let (name, separator) = self.custom_headers;
        for line in header_lines(&variable(name).unwrap_or_default(), separator) {
            let (header, value) = line.split_once(':').with_context(|| format!("{name} must hold `Name: value`"))?;
            extras.push(setting(name, header, value)?);
        }
        Ok(extras)
    }
}

/// `path` after `base`, whose query is kept. `base` may already end with the path, or with the version that starts it.
fn join(base: &str, path: &str) -> Option<Uri> {
    let mut url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let own = url.join(path).ok()?;
    let version = own.path_segments()?.next().filter(|first| first.starts_with("v1")).map(|first| format!("/{first}"));
    let prefix = url.path().trim_end_matches('/');
    let prefix = prefix.strip_suffix(own.path()).or_else(|| prefix.strip_suffix(&version?)).unwrap_or(prefix);
    url.set_path(&format!("{prefix}{}", own.path()));
    if own.query().is_some() {
        url.query_pairs_mut().extend_pairs(own.query_pairs());
    }
    url.as_str().parse().ok()
}

fn origin_of(url: &Uri) -> String {
    Url::parse(&url.to_string()).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
}

/// Splits `text` into headers. A comma separates two only where a name and a colon follow it, since a value may hold
/// commas too.
fn header_lines(text: &str, separator: char) -> Vec<String> {
    let has_name =
        |piece: &str| piece.split_once(':').is_some_and(|(name, _)| name.trim().parse::<HeaderName>().is_ok());
    let mut lines: Vec<String> = Vec::new();
    for piece in text.split(separator).filter(|piece| !piece.trim().is_empty()) {
        match lines.last_mut() {
            Some(last) if separator == ',' && !has_name(piece) => *last += &format!(",{piece}"),
            _ => lines.push(piece.into()),
        }
    }
    lines
}

/// `url` without its user, password and query, any of which may be secret.
pub fn without_secrets(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    Some(url.origin().ascii_serialization() + url.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_provider_has_its_variables() {
        let mut providers = crate::plugin::start().unwrap().capabilities().unwrap().providers;
        providers.retain(|provider| APIS.iter().all(|api| api.provider != provider));
        assert_eq!(providers, [""; 0]);
    }

    #[test]
    fn a_base_may_have_the_version_the_whole_path_or_a_query() {
        for base in ["http://h/a", "http://h/a/", "http://h/a/v1", "http://h/a/v1/messages"] {
            assert_eq!(join(base, "/v1/messages").unwrap(), "http://h/a/v1/messages");
        }
        assert_eq!(join("http://h/chat?v=1", "/chat/completions").unwrap(), "http://h/chat/chat/completions?v=1");
        assert_eq!(join("http://h?a=1", "/v1beta/m:s?alt=sse").unwrap(), "http://h/v1beta/m:s?a=1&alt=sse");
        assert_eq!(["", "localhost:8080", "ftp://h", "http://a b"].map(|base| join(base, "/p")), [const { None }; 4]);
    }
}
