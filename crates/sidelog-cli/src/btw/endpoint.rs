//! Where a provider's requests go, and with which key.
//!
//! A conversation goes to a server only if it has been there already, or if the user has chosen that server. A key goes
//! only to the server that it was set for. Only the environment is asked, never an agent's stored login.

use std::collections::BTreeMap;
use std::env;

use anyhow::{Context, Result, bail, ensure};
use sidelog_loader::SideRequest;
use ureq::http::{HeaderName, HeaderValue, Uri};
use url::Url;

struct Api {
    provider: &'static str,
    maker: &'static str,
    base_variable: &'static str,
    default_base: &'static str,
    /// The start of the path, which a base URL may already end with.
    version: &'static str,
    path: &'static str,
    /// The first that is set is used, as the agents do. The last has the header in which the API takes a plain key.
    keys: &'static [KeySource],
    headers: &'static [(&'static str, &'static str)],
    /// Headers that go with a key, each with the variables that may hold it.
    account: &'static [(&'static str, [&'static str; 2])],
    /// The variable with the user's own headers, and what parts one from the next.
    custom_headers: (&'static str, char),
}

#[derive(Clone, Copy)]
struct KeySource {
    variable: &'static str,
    header: &'static str,
    scheme: &'static str,
}

const fn bearer(variable: &'static str) -> KeySource {
    KeySource { variable, header: "authorization", scheme: "Bearer " }
}

const fn plain(variable: &'static str, header: &'static str) -> KeySource {
    KeySource { variable, header, scheme: "" }
}

const OPENAI: Api = Api {
    provider: "openai",
    maker: "OpenAI",
    base_variable: "OPENAI_BASE_URL",
    default_base: "https://api.openai.com/v1",
    version: "",
    path: "/chat/completions",
    keys: &[bearer("OPENAI_API_KEY")],
    headers: &[],
    // The SDKs read the first of each pair, and Codex the second.
    account: &[
        ("openai-organization", ["OPENAI_ORG_ID", "OPENAI_ORGANIZATION"]),
        ("openai-project", ["OPENAI_PROJECT_ID", "OPENAI_PROJECT"]),
    ],
    custom_headers: ("OPENAI_CUSTOM_HEADERS", '\n'),
};

static APIS: [Api; 4] = [
    OPENAI,
    Api { provider: "openai-responses", path: "/responses", ..OPENAI },
    Api {
        provider: "anthropic",
        maker: "Anthropic",
        base_variable: "ANTHROPIC_BASE_URL",
        default_base: "https://api.anthropic.com",
        version: "/v1",
        path: "/messages",
        keys: &[bearer("ANTHROPIC_AUTH_TOKEN"), plain("ANTHROPIC_API_KEY", "x-api-key")],
        headers: &[("anthropic-version", "2023-06-01")],
        account: &[],
        custom_headers: ("ANTHROPIC_CUSTOM_HEADERS", '\n'),
    },
    Api {
        provider: "gemini",
        maker: "Google",
        base_variable: "GOOGLE_GEMINI_BASE_URL",
        default_base: "https://generativelanguage.googleapis.com",
        version: "/v1beta",
        path: "/models/{model}:streamGenerateContent?alt=sse",
        keys: &[plain("GEMINI_API_KEY", "x-goog-api-key"), plain("GOOGLE_API_KEY", "x-goog-api-key")],
        headers: &[],
        account: &[],
        custom_headers: ("GEMINI_CLI_CUSTOM_HEADERS", ','),
    },
];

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
    scheme: &'static str,
    value: String,
}

impl Endpoint {
    /// `has_chosen_provider` is whether the user named `provider` with `--to`.
    pub fn new(provider: &str, request: &SideRequest, choice: &Choice, has_chosen_provider: bool) -> Result<Self> {
        let api = APIS.iter().find(|api| api.provider == provider);
        let api = api.with_context(|| format!("btw cannot post to {provider}; `sidelog ask` prints the request"))?;
        let (origin, base) = match (&choice.endpoint, variable(api.base_variable)) {
            (Some(base), _) => ("--endpoint", base.clone()),
            (None, Some(base)) => (api.base_variable, base),
            (None, None) if request.at_maker || has_chosen_provider => (api.maker, api.default_base.into()),
            (None, None) => bail!(api.refusal(request.server.as_deref())),
        };
        // The value is not repeated, because a key may have been put there by mistake.
        let url = api.url(&base, &api.path_for(request.model.as_deref())?);
        let url = url.with_context(|| format!("{origin} is not an http or https URL"))?;

        // The provider's variables were set for its maker or for its base URL, and not for a server that is named here.
        let is_named = choice.endpoint.is_some();
        let extras = if is_named { Vec::new() } else { api.extras()? };
        let key = match &choice.key_env {
            Some(name) => Some(api.named_key(name)?),
            None if is_named => None,
            None => api.keys.iter().find_map(|source| source.read(source.variable)),
        };
        if let Some(key) = &key {
            ensure!(
                key.value.chars().all(|c| c.is_ascii_graphic()),
                "{} has a character that no key has",
                key.variable
            );
        }
        let is_a_key = |extra: &Setting| api.keys.iter().any(|key| key.header == extra.header);
        if key.is_none() && !is_named && !extras.iter().any(is_a_key) {
            bail!("there is no key for {provider}; set {}, since an agent's own login is never read", api.variables());
        }
        Ok(Self { api, url, key, extras, is_named })
    }

    pub fn provider(&self) -> &'static str {
        self.api.provider
    }

    pub fn key_variable(&self) -> Option<&str> {
        self.key.as_ref().map(|key| &*key.variable)
    }

    /// Adds its headers to those that the agent sent. The user's own come last and win, as they do in the SDKs.
    pub fn add_headers(&self, headers: &mut BTreeMap<String, String>) {
        headers.extend(self.api.headers.iter().map(|&(name, value)| (name.into(), value.into())));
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

    /// Some servers quote the key in their errors.
    pub fn without_key(&self, text: &str) -> String {
        // One that is shorter is a stand-in for a local server, such as "none", and may be an ordinary word.
        let secrets = self.settings().map(|it| (it.value.trim_start_matches("Bearer "), &it.variable));
        let secrets = secrets.filter(|(secret, _)| secret.len() >= 8);
        secrets.fold(text.into(), |text, (secret, variable)| text.replace(secret, &format!("${variable}")))
    }

    /// What to say when the server has not let the request in.
    pub fn denial(&self) -> String {
        match self.key_variable() {
            Some(variable) => format!("the server did not accept the key in {variable}"),
            None if self.is_named => "the server wants a key; name the variable that holds it with --key-env".into(),
            None => format!("the server wants a key in {}", self.api.variables()),
        }
    }
}

impl KeySource {
    /// The key in the variable `name`, to be sent as this one's is.
    fn read(self, name: &str) -> Option<Setting> {
        // Gemini CLI has this for gateways that take no other header.
        let as_bearer = || variable("GEMINI_API_KEY_AUTH_MECHANISM").is_some_and(|it| it == "bearer");
        let Self { header, scheme, .. } =
            if self.header == "x-goog-api-key" && as_bearer() { bearer("") } else { self };
        Some(Setting { variable: name.into(), header: header.into(), scheme, value: variable(name)? })
    }
}

impl Api {
    fn variables(&self) -> String {
        self.keys.iter().map(|source| source.variable).collect::<Vec<_>>().join(" or ")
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

    fn named_key(&self, name: &str) -> Result<Setting> {
        let source = self.keys.iter().find(|source| source.variable == name).or(self.keys.last());
        // The name is not repeated, because the key itself may have been put there by mistake.
        let unset = "the variable that --key-env names is not set; give its name, and not its value";
        source.and_then(|source| source.read(name)).context(unset)
    }

    fn extras(&self) -> Result<Vec<Setting>> {
        let setting = |variable: &str, header: &str, value: &str| {
            let (header, value) = (header.trim().to_ascii_lowercase(), value.trim().to_owned());
            let is_valid = header.parse::<HeaderName>().is_ok() && value.parse::<HeaderValue>().is_ok();
            ensure!(is_valid, "{variable} holds something that cannot be sent as a header");
            Ok(Setting { variable: variable.into(), header, scheme: "", value })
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

    fn path_for(&self, model: Option<&str>) -> Result<String> {
        if !self.path.contains("{model}") {
            return Ok(self.path.into());
        }
        let model = model.context("the log names no model; give one with --model")?;
        let name = model.strip_prefix("models/").unwrap_or(model);
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c));
        ensure!(is_plain, "the model {model:?} cannot be named in a URL; give another with --model");
        Ok(self.path.replace("{model}", name))
    }

    /// `base` may also be the whole URL, and its query is kept.
    fn url(&self, base: &str, path: &str) -> Option<Uri> {
        let mut url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let own = url.join(path).ok()?;
        let prefix = url.path().trim_end_matches('/');
        let prefix = prefix.strip_suffix(own.path()).unwrap_or(prefix);
        url.set_path(&format!("{}{}{}", prefix.strip_suffix(self.version).unwrap_or(prefix), self.version, own.path()));
        if own.query().is_some() {
            url.query_pairs_mut().extend_pairs(own.query_pairs());
        }
        url.as_str().parse().ok()
    }
}

/// A comma parts two headers only where a name and a colon follow it, since a value may have commas too.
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

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// `url` without its user, password and query, any of which may be secret.
pub fn without_secrets(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    Some(url.origin().ascii_serialization() + url.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(api: &Api, base: &str) -> Option<String> {
        api.url(base, &api.path_for(Some("models/m")).unwrap()).map(|url| url.to_string())
    }

    #[test]
    fn each_provider_has_its_makers_url() {
        let mut providers = crate::plugin::start().unwrap().capabilities().unwrap().providers;
        providers.retain(|provider| APIS.iter().all(|api| api.provider != provider));
        assert_eq!(providers, [""; 0]);
        let expected = [
            "https://api.openai.com/v1/chat/completions",
            "https://api.openai.com/v1/responses",
            "https://api.anthropic.com/v1/messages",
            "https://generativelanguage.googleapis.com/v1beta/models/m:streamGenerateContent?alt=sse",
        ];
        assert_eq!(APIS.each_ref().map(|api| url(api, api.default_base).unwrap()), expected);
    }

    #[test]
    fn a_base_may_have_the_version_the_whole_path_or_a_query() {
        let [openai, _, anthropic, gemini] = &APIS;
        for base in ["http://h/a", "http://h/a/", "http://h/a/v1", "http://h/a/v1/messages"] {
            assert_eq!(url(anthropic, base).unwrap(), "http://h/a/v1/messages");
        }
        assert_eq!(url(openai, "http://h/d?api-version=1").unwrap(), "http://h/d/chat/completions?api-version=1");
        assert_eq!(url(gemini, "http://h?a=1").unwrap(), "http://h/v1beta/models/m:streamGenerateContent?a=1&alt=sse");
        assert_eq!(["", "localhost:8080", "ftp://h", "http://a b"].map(|base| url(openai, base)), [const { None }; 4]);
        assert!(gemini.path_for(Some("../files?x=")).is_err());
    }
}
