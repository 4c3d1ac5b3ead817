//! One question: posting it, printing the answer as it comes, and saying in a sentence what went wrong.

use std::io::{Read, Write};

use anyhow::Result;
use serde_json::value::RawValue;
use sidelog_loader::{Log, Plugin};
use ureq::http::response::Parts;

use url::Url;

use super::answer::Answer;
use super::client::Client;
use super::endpoint::without_secrets;
use crate::{progress, terminal};

const WAITING: &str = "Waiting for the answer";

pub struct Outcome {
    /// The request and its answer, from which a follow-up is made. `None` if the answer has no words.
    pub thread: Option<Log>,
    /// Why the answer is missing, or is not whole.
    pub trouble: Option<String>,
}

pub fn exchange(plugin: &Plugin, client: &Client, request: &RawValue, out: &mut impl Write) -> Result<Outcome> {
    let answer = Answer::to(plugin, client.endpoint.provider(), request)?;
    let (thread, trouble) = match progress::during(WAITING, || client.post(request.get())) {
        Err(error) => (None, Some(format!("no answer from {}: {}", client.destination(), client.explain(&error)))),
        Ok(response) => {
            let (head, body) = response.into_parts();
            let mut reply = Reply { head, body: body.into_reader(), answer, has_words: false, broken: None };
            reply.print(out)?;
            let trouble = reply.trouble(client);
            (reply.has_words.then_some(reply.answer.log), trouble)
        }
    };
    Ok(Outcome { thread, trouble: trouble.map(|trouble| terminal::safe_line(&client.endpoint.without_key(&trouble))) })
}

struct Reply {
    head: Parts,
    body: ureq::BodyReader<'static>,
    answer: Answer,
    has_words: bool,
    /// What ended the body before its time.
    broken: Option<ureq::Error>,
}

impl Reply {
    fn print(&mut self, out: &mut impl Write) -> Result<()> {
        let mut is_in_line = false;
        loop {
            let (text, has_ended) = if self.has_words || is_in_line {
                self.read_on()
            } else {
                progress::during(WAITING, || self.read_on())
            }?;
            if !text.is_empty() {
                self.has_words |= !text.trim().is_empty();
                is_in_line = !text.ends_with('\n');
            }
            write!(out, "{}{}", terminal::safe(&text), if has_ended && is_in_line { "\n" } else { "" })?;
            out.flush()?;
            if has_ended {
                return Ok(());
            }
        }
    }

    /// Reads until there is more text, or the reply has ended.
    fn read_on(&mut self) -> Result<(String, bool)> {
        let mut piece = [0; 16 << 10];
        loop {
            let len = self.body.read(&mut piece).unwrap_or_else(|error| {
                self.broken = Some(error.into());
                0
            });
            let text = self.answer.take(self.head.status.as_u16(), &piece[..len])?;
            if len == 0 || !text.is_empty() {
                return Ok((text, len == 0));
            }
        }
    }

    fn trouble(&self, client: &Client) -> Option<String> {
        if !self.head.status.is_success() {
            return Some(self.rejection(client));
        }
        let Answer { error, ending, tools, .. } = &self.answer;
        if let Some(error) = error {
            return Some(format!("the server gave up on the answer: {error}"));
        }
        if let Some(reason) = &ending.stop_reason {
            return Some(format!("the answer was cut off: the server ended it for the reason `{reason}`"));
        }
        Some(match (ending.outcome.as_deref().filter(|outcome| *outcome != "completed"), &self.broken) {
            (Some("blocked"), _) => "the model refused to answer".into(),
            (Some("max-tokens"), _) => "the answer stopped at its length limit; raise that with --max-tokens".into(),
            (Some(_), Some(error)) => format!("the answer was cut off: {}", client.explain(error)),
            (Some(_), None) if self.has_words => "the answer was cut off: the server ended it too early".into(),
            (Some(_), None) => {
                format!(
                    "the reply has no answer: it was cut off, or is not in the API of {}",
                    client.endpoint.provider()
                )
            }
            (None, _) if !tools.is_empty() => format!(
                "the model called {}, but a side question runs no tool; --no-tools makes it answer in words",
                tools.join(" and ")
            ),
            (None, _) if !self.has_words => "the model's answer was empty".into(),
            (None, _) => return None,
        })
    }

    fn rejection(&self, client: &Client) -> String {
        let header = |name| self.head.headers.get(name).and_then(|value| value.to_str().ok());
        let status = self.head.status.as_u16();
        let what = match status {
            300..=399 => {
                let place = header("location").and_then(|to| Url::parse(&client.endpoint.shown()).ok()?.join(to).ok());
                let place = place.and_then(|url| without_secrets(url.as_str())).unwrap_or("another place".into());
                return format!("the server redirects to {place}, and the key is not sent on; name it with --endpoint");
            }
            401 | 403 => client.endpoint.denial(),
            429 => {
                let seconds = header("retry-after").and_then(|seconds| seconds.parse::<u64>().ok());
                let when =
                    seconds.map_or("later".into(), |seconds| format!("in {}", terminal::count(seconds, "second")));
                format!("the rate limit was reached; try again {when}")
            }
            500.. => "the server failed; try again later".into(),
            _ => "the server rejected the request".into(),
        };
        format!("{what} (HTTP {status}: {})", self.answer.error.as_deref().unwrap_or("no message"))
    }
}
