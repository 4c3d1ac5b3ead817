//! Keeping the credentials in a request's body out of the log.
//!
//! A body can hold a token for the provider to use, such as that of an MCP server. A wire log's lines go to a file and
//! into exported state, so a request is recorded without those members. The recording process keeps them in memory, and
//! puts them back into its side requests, which then start with the very bytes that the parent sent.
//!
//! A side request from any other process, or one made after a swap but before the next request, lacks them and reports
//! that in `missing`. These are the members:
//!
//! | Provider | Members |
//! | --- | --- |
//! | `anthropic` | `authorization_token` of an MCP server; `fallback_credit_token` |
//! | `openai-responses` | `authorization` and `headers` of a tool; `domain_secrets` of a container |
//! | `openai` | The same two of a tool; `authentication` of an Azure data source; a gateway's `api_key` |
//! | `gemini` | `headers` of an MCP server; `apiKey`, `apiAuth` and `authConfig` of a search or retrieval tool |

use std::mem;

use memchr::memmem;

use super::framing::{may_finish, split};
use crate::format::wire::reader::CREDENTIALS_LEFT_OUT;
use crate::json::{Json, JsonBuf, Obj};
use crate::log::LastRequest;
use crate::provider::{DIALECTS, Dialect};

/// A shorter string, such as a header's `v1`, may be an ordinary word in an error.
const MIN_MASKED_BYTES: usize = 8;
/// How far into a value its strings are looked for. The providers' credentials have three levels at most.
const MAX_DEPTH: usize = 8;

/// What was taken out of the last request that this process recorded.
#[derive(Default)]
pub struct Credentials {
    members: Vec<Withheld>,
    /// The strings in those members, and the keys in the HTTP headers, for `mask` to hide.
    secrets: Vec<String>,
    /// The start of a payload of the reply. It may repeat the request, so it waits here until it is whole.
    unfinished: Vec<u8>,
}

/// A member of the body that has a credential somewhere in it.
struct Withheld {
    key: &'static str,
    sent: JsonBuf,
    /// Absent if the member is itself the credential.
    recorded: JsonBuf,
}

impl Credentials {
    /// Finds the credentials in `body`, at the paths that the dialect's `Vocabulary::credentials` lists.
    pub fn of(dialect: &dyn Dialect, body: Json<'_>) -> Self {
        let mut found = Self::default();
        let paths =
            dialect.vocabulary().credentials.iter().map(|path| path.split('.').collect::<Vec<_>>()).collect::<Vec<_>>();
        for (key, sent) in body.entries() {
            let mut recorded: Option<(&str, JsonBuf)> = None;
            for path in paths.iter().filter(|path| key.is(path[0])) {
                let value = recorded.as_ref().map_or(sent, |(_, value)| value.json());
                recorded = without(value, &path[1..], &mut found.secrets).map(|value| (path[0], value)).or(recorded);
            }
            found.members.extend(recorded.map(|(key, recorded)| Withheld { key, sent: JsonBuf::of(sent), recorded }));
        }
        found
    }

    /// Notes the keys among a request's HTTP `headers`. A gateway that refuses one may quote it.
    pub fn add_headers(&mut self, headers: Json<'_>) {
        let is_secret = |name: &str| ["auth", "key", "token", "secret", "cookie"].iter().any(|it| name.contains(it));
        for (name, value) in headers.entries() {
            let value = value.str().filter(|_| name.str().is_some_and(|name| is_secret(&name.to_ascii_lowercase())));
            // In `Bearer KEY`, the key is the last word.
            let key = value.as_deref().and_then(|value| value.split_whitespace().next_back()).map(String::from);
            self.secrets.extend(key.filter(|key| !self.secrets.contains(key)));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn has_secrets(&self) -> bool {
        !self.is_empty() || !self.secrets.is_empty()
    }

    /// `body` without the credentials. `None` if it has none.
    pub fn withhold(&self, body: Json<'_>) -> Option<JsonBuf> {
        let changes: Vec<_> = self.members.iter().map(|member| (member.key, &member.recorded as _)).collect();
        (!self.is_empty()).then(|| body.with(&changes))
    }

    /// `body` without the credentials of any provider, if it has some. A host may give one `base` for them all.
    pub fn withhold_any(body: Json<'_>) -> Option<JsonBuf> {
        DIALECTS.into_iter().fold(None, |withheld: Option<JsonBuf>, dialect| {
            let body = withheld.as_ref().map_or(body, JsonBuf::json);
            Self::of(dialect, body).withhold(body).or(withheld)
        })
    }

    /// Puts the credentials back, if `last` is the request that they were taken from. Another process may have recorded
    /// since.
    pub fn restore(&self, last: &mut LastRequest) {
        let Some(sent) = last.sent.as_mut().filter(|_| !self.is_empty()) else { return };
        let body = sent.body.json();
        if self.members.iter().all(|member| body.get(member.key).compact() == member.recorded.json().compact()) {
            sent.body = body.with(&self.members.iter().map(|it| (it.key, &it.sent as _)).collect::<Vec<_>>());
            last.missing.retain(|sentence| sentence != CREDENTIALS_LEFT_OUT);
        }
    }

    /// Buffers `more`, and returns the bytes of the payloads that are now complete, or all the rest once it
    /// `has_ended`. Half a payload may echo a credential, so it must not be logged as raw bytes.
    pub fn whole_payloads(&mut self, more: &[u8], has_ended: bool) -> Vec<u8> {
        let may_be_whole = may_finish(&self.unfinished, more);
        self.unfinished.extend_from_slice(more);
        let rest = match (has_ended, may_be_whole) {
            (true, _) => 0,
            (false, true) => split(&self.unfinished, false, &mut |_| {}).len(),
            (false, false) => return Vec::new(),
        };
        let rest = self.unfinished.split_off(self.unfinished.len() - rest);
        mem::replace(&mut self.unfinished, rest)
    }

    /// Like [`whole_payloads`](Self::whole_payloads) for the body of an error, which is whole only at its end.
    pub fn whole_error(&mut self, more: &[u8], has_ended: bool) -> Vec<u8> {
        self.unfinished.extend_from_slice(more);
        if has_ended { mem::take(&mut self.unfinished) } else { Vec::new() }
    }

    /// The text of an error, with `[credential]` in place of each secret. A server that finds fault with a request may
    /// quote it.
    pub fn mask(&self, error: &str) -> String {
        let secrets = self.secrets.iter().filter(|secret| secret.len() >= MIN_MASKED_BYTES);
        secrets.fold(error.into(), |error, secret| error.replace(secret, "[credential]"))
    }
}

/// `value` without what is at `path`, whose strings go to `secrets`. `None` if it has nothing there.
fn without(value: Json<'_>, path: &[&str], secrets: &mut Vec<String>) -> Option<JsonBuf> {
    let [name, rest @ ..] = path else {
        collect_strings(value, secrets);
        return (!value.is_nullish()).then(JsonBuf::default);
    };
    // Gemini takes a member in camel case or in snake case.
    let snake = |c: char| c.is_ascii_uppercase().then_some('_').into_iter().chain([c.to_ascii_lowercase()]);
    let names = [String::from(*name), name.chars().flat_map(snake).collect()];
    let mut in_object = |object: Json<'_>| {
        // Most of a request is messages that declare no tools, and those are not worth parsing.
        names.iter().find_map(|name| memmem::find(object.raw().as_bytes(), name.as_bytes()))?;
        let members = object.entries();
        let is_named = |key: Json| names.iter().any(|name| key.is(name));
        let changed: Vec<_> =
            members.iter().map(|&(key, value)| is_named(key).then(|| without(value, rest, secrets))?).collect();
        let kept =
            members.iter().zip(&changed).map(|(&(key, old), new)| (key, new.as_ref().map_or(old, JsonBuf::json)));
        changed.iter().any(Option::is_some).then(|| JsonBuf::of(Obj(kept.collect::<Vec<_>>())))
    };
    if !value.is_array() {
        return in_object(value);
    }
    let items = value.items();
    let changed: Vec<_> = items.iter().map(|&item| in_object(item)).collect();
    let kept = items.iter().zip(&changed).map(|(&old, new)| new.as_ref().map_or(old, JsonBuf::json));
    changed.iter().any(Option::is_some).then(|| JsonBuf::of(kept.collect::<Vec<_>>()))
}

pub(super) fn collect_strings(value: Json<'_>, strings: &mut Vec<String>) {
    collect_to_depth(value, MAX_DEPTH, strings);
}

fn collect_to_depth(value: Json<'_>, depth: usize, strings: &mut Vec<String>) {
    strings.extend(value.str().map(String::from));
    let inside = value.members().into_iter().map(|(_, member)| member).chain(value.items());
    inside.filter(|_| depth > 0).for_each(|value| collect_to_depth(value, depth - 1, strings));
}
