//! What a caller may say about a side request, whatever it is made from.

use std::borrow::Cow;

use crate::error::{ErrorKind, Reason, Result};
use crate::json::{Args, Json, Object};
use crate::provider::dialect::Dialect;
use crate::provider::profile::Profile;
use crate::provider::tree::{Node, open_part};
use crate::side::boundary_message;

pub struct SideOptions<'a> {
    pub(super) question: Cow<'a, str>,
    /// `None` in a thread that already has its boundary.
    pub(super) boundary: Option<String>,
    pub(super) profile: Option<&'static Profile>,
    pub(super) accepted: bool,
    pub(super) base: Json<'a>,
    pub(super) max_tokens: Option<u64>,
    pub(super) use_tools: bool,
    pub(super) budget: Option<u64>,
}

impl<'a> SideOptions<'a> {
    /// The options among a call's arguments.
    pub fn read(args: &Args<'a>) -> Result<Self> {
        let is_follow_up = args.optional("followUp")?.unwrap_or(false);
        let question: Cow<str> = args.required("question")?;
        let boundary = boundary_message(args.optional::<Cow<str>>("boundaryPrompt")?.as_deref(), None)?;
        if Node::of(&question).is_blank() {
            let blank = ErrorKind::InvalidArgument.because("`question` is blank; it must have some text");
            return Err(blank.with_reason(Reason::BlankQuestion));
        }
        Ok(Self {
            question,
            boundary: (!is_follow_up).then_some(boundary),
            profile: Profile::argument(args)?,
            accepted: args.optional("accepted")?.unwrap_or(false),
            base: args.optional("base")?.map_or(Json::EMPTY_OBJECT, |Object(base)| base),
            max_tokens: args.optional("maxTokens")?,
            use_tools: args.optional("useTools")?.unwrap_or(true),
            budget: args.optional("budget")?,
        })
    }

    /// Whether `base` sends the request to another model than that of `body`, which may not take what this one took.
    pub(super) fn changes_model(&self, body: &Node<'_>) -> bool {
        self.base.get("model").str().is_some_and(|model| model != body.get("model").str())
    }

    /// Puts the members of `base` in `body`, and then the limit `maxTokens`. The conversation is not the caller's to replace.
    pub(super) fn apply_base(&self, dialect: &dyn Dialect, body: &mut Node<'a>) {
        let vocabulary = dialect.vocabulary();
        let takes_model = vocabulary.has_model || body.get("model").exists();
        for (key, value) in self.base.entries() {
            let key = key.str().unwrap_or_default();
            match &*key {
                "model" if value.is_nullish() || !takes_model => {}
                "stream" if !vocabulary.has_model => {}
                list if list == vocabulary.list || list == "messages" => {}
                _ if value.is_nullish() => drop(body.remove(&key)),
                _ => body.set(key, if value.is_array() { open_part(value) } else { value.into() }),
            }
        }
        if let Some(tokens) = self.max_tokens {
            dialect.limit_answer(body, tokens);
        }
    }
}
