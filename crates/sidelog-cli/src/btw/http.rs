//! `btw --via api`: posts each request that the thread builds, and streams the reply back into the thread. A failure
//! becomes one sentence, from the plugin's verdict and what only the connection knows.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use sidelog_loader::{Done, Next, Post, Thread};
use ureq::http::response::Parts;
use url::Url;

use super::client::Client;
use super::endpoint::{Endpoint, without_secrets};
use super::interrupt::InFlight;
use super::printer::Printer;
use super::route::Route;
use crate::request::{self, Question, RequestOptions};
use crate::{progress, terminal, threads};

const WAITING: &str = "Waiting for the answer";

/// The server of a thread's questions, and how it is asked.
pub struct Http {
    client: Client,
    /// The input of `thread_ask`, without the question.
    input: Value,
    /// The first question's request from a dry run, which gives the model and the size to print.
    plan: Post,
}

/// How an HTTP exchange went: no response at all, or a response whose body may have `broken` off.
enum Transport {
    Failed(ureq::Error),
    Replied { head: Parts, broken: Option<ureq::Error> },
}

impl Http {
    /// Decides where `first` and its follow-ups go. Nothing is recorded, so a refusal leaves the thread as it was.
    pub fn plan(
        thread: &Thread,
        first: &Question<'_>,
        options: &RequestOptions,
        route: &Route,
        patience: Duration,
    ) -> Result<Self> {
        let mut input = options.input(true);
        input["provider"] = json!(route.to);
        let plan = ask(thread, &input, first, true)?;
        let endpoint = Endpoint::new(&plan, route)?;
        let route = Route { origin: route.endpoint.is_none().then(|| endpoint.origin()), ..route.clone() };
        input["route"] = route.stored(|url| endpoint.without_key(url) != url);
        plan.missing.iter().for_each(|sentence| terminal::report("note", sentence));
        Ok(Self { client: Client::new(endpoint, patience)?, input, plan })
    }

    /// What `--dry-run` prints. It names variables and headers, and never their values.
    pub fn write_plan(&self, out: &mut impl Write) -> io::Result<()> {
        let mut row = |name: &str, value: &str| writeln!(out, "{name:<8}{}", terminal::safe_line(value));
        row("To", &self.client.destination())?;
        row("Model", self.model())?;
        row("Key", self.client.endpoint.key_variable().unwrap_or("none"))?;
        for extra in &self.client.endpoint.extras {
            row("Header", &format!("{}, from {}", extra.header, extra.variable))?;
        }
        let bytes = terminal::count(self.plan.body().len() as u64, "byte");
        row("Size", &format!("{bytes}, up to {}", terminal::count(self.plan.tokens, "token")))
    }

    pub fn announce(&self) {
        let model = terminal::safe_line(self.model());
        terminal::report("asking", format_args!("{model} at {}", self.client.destination()));
    }

    /// Asks `question` and prints the answer as it comes. Returns why that is missing or not whole, if it is.
    pub fn answer(
        &self,
        thread: &Arc<Thread>,
        question: &Question<'_>,
        printer: &mut Printer<'_>,
    ) -> Result<Option<String>> {
        let mut post = ask(thread, &self.input, question, false)?;
        let in_flight = InFlight::new(thread, post.exchange);
        printer.announce(thread)?;
        loop {
            let transport = self.carry(thread, &post, printer)?;
            match thread.next(json!({"exchange": post.exchange})).map_err(threads::not_kept)? {
                Next::Post(next) => post = *next,
                Next::Done(done) => {
                    let failure = self.failure(&done, &transport);
                    return Ok(failure.map(|it| terminal::safe_line(&self.client.endpoint.without_key(&it))));
                }
            }
            in_flight.move_to(post.exchange);
        }
    }

    fn model(&self) -> &str {
        self.plan.model.as_deref().unwrap_or(&self.plan.provider)
    }

    /// Posts one request, and gives the thread its reply to the end.
    fn carry(&self, thread: &Thread, post: &Post, printer: &mut Printer<'_>) -> Result<Transport> {
        let read = |status, bytes: &[u8]| {
            let piece = match bytes {
                [] => thread.end(post.exchange, status, &self.client.headers(post)),
                _ => thread.read(post.exchange, status, bytes, false),
            };
            piece.map(|piece| piece.text).map_err(threads::not_kept)
        };
        let (head, body) = match waiting(printer, || self.client.post(post)) {
            Ok(response) => response.into_parts(),
            Err(error) => return read(None, &[]).map(|_| Transport::Failed(error)),
        };
        let (mut body, mut broken, mut bytes) = (body.into_reader(), None, [0; 16 << 10]);
        loop {
            // A model that thinks first sends many pieces with no text. Read on until there is text, so that one
            // progress line covers the whole wait.
            let (text, has_ended) = waiting(printer, || {
                loop {
                    let len = body.read(&mut bytes).unwrap_or_else(|error| {
                        broken = Some(error.into());
                        0
                    });
                    let text = read(Some(head.status.as_u16()), &bytes[..len])?;
                    if len == 0 || !text.is_empty() {
                        return anyhow::Ok((text, len == 0));
                    }
                }
            })?;
            printer.write(&text)?;
            if has_ended {
                return Ok(Transport::Replied { head, broken });
            }
        }
    }

    /// The error message for `done`, with the connection's error or the flag that would help. `None` for a whole
    /// answer.
    fn failure(&self, done: &Done, transport: &Transport) -> Option<String> {
        let (client, reason) = (&self.client, done.reason.as_deref()?);
        let message = done.message.as_deref().unwrap_or("no message");
        Some(match (transport, reason) {
            (Transport::Failed(error), _) => {
                format!("no answer from {}: {}", client.destination(), client.explain(error))
            }
            (Transport::Replied { head, .. }, _) if !head.status.is_success() => self.rejection(head, message),
            (Transport::Replied { head, .. }, _) if is_web_page(head) => {
                format!("{} sent a web page (HTML), and not a model's answer; check the URL", client.endpoint.shown())
            }
            (_, "server-error") => format!("the server gave up on the answer: {message}"),
            _ if done.outcome.as_deref() == Some("max-tokens") => format!("{message}; raise that with --max-tokens"),
            (Transport::Replied { broken: Some(error), .. }, "cut-off" | "interrupted") => {
                format!("the answer was cut off: {}", client.explain(error))
            }
            _ => message.into(),
        })
    }

    /// The error message for a status other than 2xx. `message` is the server's own.
    fn rejection(&self, head: &Parts, message: &str) -> String {
        let (endpoint, status) = (&self.client.endpoint, head.status.as_u16());
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let what = match status {
            300..=399 => {
                let place = header("location").and_then(|to| Url::parse(&endpoint.shown()).ok()?.join(to).ok());
                let place = place.and_then(|url| without_secrets(url.as_str())).unwrap_or("another place".into());
                return format!("the server redirects to {place}, and the key is not sent on; name it with --endpoint");
            }
            401 | 403 => endpoint.denial(),
            429 => {
                let seconds = header("retry-after").and_then(|seconds| seconds.parse::<u64>().ok());
                let when =
                    seconds.map_or("later".into(), |seconds| format!("in {}", terminal::count(seconds, "second")));
                format!("the rate limit was reached; try again {when}")
            }
            500.. => "the server failed; try again later".into(),
            _ => "the server rejected the request".into(),
        };
        format!("{what} (HTTP {status}: {message})")
    }
}

/// A proxy's sign-in page, or a site that is at the URL in place of the API, comes with the status 200.
fn is_web_page(head: &Parts) -> bool {
    head.headers.get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"))
}

fn ask(thread: &Thread, input: &Value, question: &Question<'_>, dry_run: bool) -> Result<Post> {
    let mut input = input.clone();
    (input["question"], input["catchUp"], input["dryRun"]) =
        (question.text.into(), question.catch_up.into(), dry_run.into());
    thread.ask(input).map_err(|error| if dry_run { request::in_flags(error) } else { threads::not_kept(error) })
}

/// Runs `work` with a progress line, unless the answer has begun: the line would overwrite it.
fn waiting<T>(printer: &Printer<'_>, work: impl FnOnce() -> T) -> T {
    if printer.has_begun() { work() } else { progress::during(WAITING, work) }
}
