//! Profiles: named sets of the rules that only some servers have.
//!
//! Servers that share an API differ in what they refuse, often because of a model's chat template. Those repairs change
//! what the model reads, so they apply only if the caller names a profile, or the model's name selects one.

use std::borrow::Cow;

use super::rule::Rule::{self, *};
use crate::error::{ErrorKind, Result};
use crate::json::{Args, clip};

pub struct Profile {
    pub name: &'static str,
    /// A model whose name holds one of these gets this profile unless the caller names another.
    models: &'static [&'static str],
    /// What it adds to `standard`. Where `standard` has part of a rule, this adds the rest.
    adds: &'static [Rule],
}

static PROFILES: [Profile; 7] = [
    Profile { name: "standard", models: &[], adds: &[] },
    Profile {
        name: "template",
        models: &[".gguf", "gemma-2", "gemma2", "gemma-3", "gemma3"],
        adds: &[AlternateRoles, OneSystemMessage, ArgumentsAreJson, CallsAsText, NoSystemRole, StartsWithUser],
    },
    Profile {
        name: "mistral",
        models: &["mistral", "mixtral", "ministral", "codestral", "devstral", "magistral", "pixtral"],
        adds: &[AlternateRoles, OneSystemMessage, ArgumentsAreJson, NineCharacterCallId, NoSystemRole, StartsWithUser],
    },
    Profile { name: "deepseek", models: &["deepseek"], adds: &[CallsHaveReasoning] },
    Profile { name: "kimi", models: &["kimi"], adds: &[CallsHaveReasoning] },
    Profile {
        name: "bedrock",
        models: &["bedrock/", "anthropic.claude", "amazon.nova"],
        adds: &[CalledToolDeclared, ChatHasContent, StartsWithUser],
    },
    Profile {
        name: "portable",
        models: &[],
        adds: &[
            AlternateRoles,
            OneSystemMessage,
            ArgumentsAreJson,
            NineCharacterCallId,
            CalledToolDeclared,
            CallsAsText,
            NoForeignFields,
            ChatHasContent,
            NoTextAfterCall,
            ThinkingNotLast,
            EndsWithUser,
            NoSystemRole,
            StartsWithUser,
            CallSigned,
        ],
    },
];

pub fn profile_names() -> Vec<&'static str> {
    PROFILES.iter().map(|profile| profile.name).collect()
}

impl Profile {
    /// A call's optional `profile` argument.
    pub fn argument(args: &Args<'_>) -> Result<Option<&'static Self>> {
        let Some(name) = args.optional::<Cow<str>>("profile")? else { return Ok(None) };
        PROFILES.iter().find(|profile| profile.name == name).map(Some).ok_or_else(|| {
            let names = profile_names().join(", ");
            ErrorKind::InvalidArgument
                .because(format_args!("`profile` must be one of {names}, not {:?}", clip(&name, 40)))
        })
    }

    /// The profile that the name of a model calls for. A name that fits several, such as that of a Mistral model in a
    /// GGUF file, is served in a way that the name does not show, and gets `portable`.
    pub fn of_model(model: &str) -> &'static Self {
        let [standard, .., portable] = &PROFILES;
        let model = model.to_ascii_lowercase();
        let mut fitting = PROFILES.iter().filter(|profile| profile.models.iter().any(|part| model.contains(part)));
        match (fitting.next(), fitting.next()) {
            (None, _) => standard,
            (Some(only), None) => only,
            (Some(_), Some(_)) => portable,
        }
    }

    pub fn has(&self, rule: Rule) -> bool {
        self.adds.contains(&rule)
    }
}
