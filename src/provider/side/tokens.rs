//! How many tokens a request may have, without knowing its model's tokenizer. Every figure errs high.

use std::cell::OnceCell;

use memchr::{memchr_iter, memmem};

use crate::json::Output;
use crate::provider::request::{Message, Request};
use crate::provider::tree::Node;

/// What a server may add: a default system prompt, and the opening of the reply.
const FRAME: u64 = 48;
/// The most that a picture takes, whatever the size of its file.
const PICTURE: u64 = 5000;
/// Shorter data is not worth telling from text.
const MIN_MEDIA_BYTES: usize = 1024;

/// Measures one request as it is edited.
pub struct Meter {
    /// What the server counted for the answered part of the request.
    reported: Option<u64>,
    /// The estimate for that same part. Only a budget needs it, and it costs a pass over the whole parent.
    estimated: OnceCell<u64>,
    answered: usize,
}

impl Meter {
    pub fn new(request: &Request<'_>, reported: Option<u64>) -> Self {
        Self { reported, estimated: Default::default(), answered: request.answered.len() }
    }

    /// Call this before any answered message is edited.
    pub fn remember(&self, request: &Request<'_>) {
        self.estimated.get_or_init(|| of_node(&request.body) + of_messages(request.all().take(self.answered)));
    }

    pub fn tokens(&self, request: &Request<'_>) -> u64 {
        let estimate = || FRAME + of_node(&request.body) + of_messages(request.all());
        let Some(reported) = self.reported else { return estimate() };
        let overrides = of_text(request.base.raw().as_bytes());
        let Some(&estimated) = self.estimated.get() else {
            return reported + overrides + of_messages(request.messages.iter());
        };
        // Two bounds hold. One trusts the estimate for all that is in sight. The other starts from the report, and credits
        // what was cut with only the third of its estimate that it is sure to have had.
        let was_answered = |message: &&Message| message.is_answered() && message.index < self.answered;
        let left = of_node(&request.body) + of_messages(request.all().filter(was_answered));
        let added = overrides + of_messages(request.all().filter(|message| !was_answered(message)));
        let by_report = reported.saturating_sub(estimated.saturating_sub(left) / 3) + added;
        by_report.min(estimate() + reported.saturating_sub(estimated))
    }
}

fn of_messages<'m, 'a: 'm>(messages: impl Iterator<Item = &'m Message<'a>>) -> u64 {
    messages.map(|message| of_node(&message.node)).sum()
}

/// The JSON around the text stands in for what a chat template puts around it.
pub fn of_node(node: &Node<'_>) -> u64 {
    if node.is_intact() {
        return of_json(node.span().raw().as_bytes());
    }
    let mut written = Output::default();
    node.write(&mut written);
    of_json(&written.parts().collect::<Vec<_>>().concat())
}

fn of_json(mut json: &[u8]) -> u64 {
    let mut tokens = 0;
    while let Some((start, len)) = find_media(json) {
        // A document grows with its pages. "JVBER" is how "%PDF" is encoded.
        let media = if json[start..].starts_with(b"JVBER") { PICTURE + len as u64 / 10 } else { PICTURE };
        tokens += of_text(&json[..start]) + media;
        json = &json[start + len..];
    }
    tokens + of_text(json)
}

/// The start and the length of the first picture or document, told by how its format begins in Base64.
fn find_media(json: &[u8]) -> Option<(usize, usize)> {
    const MAGIC: [&[u8]; 5] = [b"iVBORw0KGgo", b"/9j/", b"R0lGOD", b"UklGR", b"JVBER"];
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=-_".contains(byte);
    if json.len() < MIN_MEDIA_BYTES {
        return None;
    }
    // Such data is the value of `data`, or follows the head of a `data:` URL.
    memmem::find_iter(json, b"data").find_map(|at| {
        let near = &json[at..json.len().min(at + 64)];
        let start = at + (0..near.len()).find(|&skip| MAGIC.iter().any(|magic| near[skip..].starts_with(magic)))?;
        Some((start, json[start..].iter().take_while(is_base64).count())).filter(|(_, len)| *len >= MIN_MEDIA_BYTES)
    })
}

/// Small models make a token of each digit, of most marks, and of each byte of a script that they hardly know. Only
/// words in lower case are sure to be joined: a letter counts as a third of a token, and a space as a sixth.
fn of_text(text: &[u8]) -> u64 {
    // A run this short can be counted in a byte, which lets the compiler look at many bytes at once.
    let letters_in = |run: &[u8]| run.iter().map(|byte| u8::from(byte.is_ascii_lowercase())).sum::<u8>();
    let letters: usize = text.chunks(224).map(|run| usize::from(letters_in(run))).sum();
    let spaces = memchr_iter(b' ', text).count();
    (text.len() - letters - spaces + (2 * letters + spaces).div_ceil(6)) as u64
}
