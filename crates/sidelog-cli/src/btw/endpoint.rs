//! Where a provider's requests go, and with which key. Only the environment is asked, never an agent's stored login.

use std::env;

use anyhow::{Context, Result, bail, ensure};
use ureq::http::Uri;

struct Api {
    provider: &'static str,
    base_variable: &'static str,
    default_base: &'static str,
    /// The start of the path, which a base URL may already end with.
    version: &'static str,
    path: &'static str,
    /// The first that is set is used.
    keys: &'static [KeySource],
    headers: &'static [(&'static str, &'static str)],
}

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
    base_variable: "OPENAI_BASE_URL",
    default_base: "https://api.openai.com/v1",
    version: "",
    path: "/chat/completions",
    keys: &[bearer("OPENAI_API_KEY")],
    headers: &[],
};

static APIS: [Api; 4] = [
    OPENAI,
    Api { provider: "openai-responses", path: "/responses", ..OPENAI },
    Api {
        provider: "anthropic",
        base_variable: "ANTHROPIC_BASE_URL",
        default_base: "https://api.anthropic.com",
        version: "/v1",
        path: "/messages",
        keys: &[plain("ANTHROPIC_API_KEY", "x-api-key"), bearer("ANTHROPIC_AUTH_TOKEN")],
        headers: &[("anthropic-version", "2023-06-01")],
    },
    Api {
        provider: "gemini",
        base_variable: "GOOGLE_GEMINI_BASE_URL",
        default_base: "https://generativelanguage.googleapis.com",
        version: "/v1beta",
        path: "/models/{model}:streamGenerateContent?alt=sse",
        keys: &[plain("GEMINI_API_KEY", "x-goog-api-key"), plain("GOOGLE_API_KEY", "x-goog-api-key")],
        headers: &[],
    },
];

pub struct Endpoint {
    api: &'static Api,
    pub url: Uri,
    key: Option<(&'static KeySource, String)>,
}

impl Endpoint {
    /// `base` is a base URL that the user gave. A server there may need no key.
    pub fn new(provider: &str, model: Option<&str>, base: Option<&str>) -> Result<Self> {
        let api = APIS.iter().find(|api| api.provider == provider);
        let api = api.with_context(|| format!("btw cannot post to {provider}; `sidelog ask` prints the request"))?;
        let key = api.keys.iter().find_map(|source| Some((source, variable(source.variable)?)));
        if key.is_none() && base.is_none() {
            bail!("there is no key for {provider}; set {}, since an agent's own login is never read", api.variables());
        }
        if let Some((source, key)) = &key {
            ensure!(key.chars().all(|c| c.is_ascii_graphic()), "{} has a character that no key has", source.variable);
        }
        let (origin, base) = match base {
            Some(base) => ("--endpoint", base.into()),
            None => (api.base_variable, variable(api.base_variable).unwrap_or(api.default_base.into())),
        };
        // The value is not repeated, because a key may have been put there by mistake.
        let url =
            api.url(&base, &api.path_for(model)?).with_context(|| format!("{origin} is not an http or https URL"))?;
        Ok(Self { api, url, key })
    }

    pub fn provider(&self) -> &'static str {
        self.api.provider
    }

    pub fn headers(&self) -> impl Iterator<Item = (String, String)> {
        let key = self.key.iter().map(|(source, key)| (source.header.into(), format!("{}{key}", source.scheme)));
        self.api.headers.iter().map(|&(name, value)| (name.into(), value.into())).chain(key)
    }

    /// The URL without its user, password and query, any of which may be secret.
    pub fn shown(&self) -> String {
        let authority = self.url.authority().and_then(|authority| authority.as_str().rsplit('@').next());
        let scheme = self.url.scheme_str().unwrap_or_default();
        self.without_key(&format!("{scheme}://{}{}", authority.unwrap_or_default(), self.url.path()))
    }

    /// Some servers quote the key in their errors.
    pub fn without_key(&self, text: &str) -> String {
        // One that is shorter is a stand-in for a local server, such as "none", and may be an ordinary word.
        let secret = self.key.as_ref().filter(|(_, key)| key.len() >= 8);
        secret.map_or(text.into(), |(source, key)| text.replace(key, &format!("${}", source.variable)))
    }

    /// What to say when the server has not let the request in.
    pub fn denial(&self) -> String {
        match &self.key {
            Some((source, _)) => format!("the server did not accept the key in {}", source.variable),
            None => format!("the server wants a key in {}", self.api.variables()),
        }
    }
}

impl Api {
    fn variables(&self) -> String {
        self.keys.iter().map(|source| source.variable).collect::<Vec<_>>().join(" or ")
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
        let [(base, base_query), (path, query)] = [base, path].map(|url| url.split_once('?').unwrap_or((url, "")));
        let base = base.trim_end_matches('/');
        let base = base.strip_suffix(path).unwrap_or(base);
        let mut url = format!("{}{}{path}", base.strip_suffix(self.version).unwrap_or(base), self.version);
        for (mark, query) in ['?', '&'].into_iter().zip([base_query, query].iter().filter(|query| !query.is_empty())) {
            url = format!("{url}{mark}{query}");
        }
        url.parse().ok().filter(|url: &Uri| matches!(url.scheme_str(), Some("http" | "https")))
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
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
