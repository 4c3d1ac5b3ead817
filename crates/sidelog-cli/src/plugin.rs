//! Starts the plugin that is linked in, and builds clap's value parsers from its `capabilities`, so that a new format
//! or provider shows in the help and the completions by itself.

use std::sync::LazyLock;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use sidelog_loader::{Capabilities, Options, Plugin, Result};

/// The programs whose format has another name.
const PROGRAMS: [(&str, &str); 3] = [("claude", "claude-code"), ("gemini", "gemini-cli"), ("qwen", "qwen-code")];
/// The formats that belong to no agent, and so have no folder of sessions to list.
const OF_NO_AGENT: [&str; 3] = ["acp", "wire", "thread"];

static NAMES: LazyLock<Capabilities> =
    LazyLock::new(|| start().and_then(|plugin| plugin.capabilities()).expect("the linked plugin is of this release"));

pub fn start() -> Result<Plugin> {
    start_with(Options::default())
}

pub fn start_with(options: Options) -> Result<Plugin> {
    // SAFETY: this is the table of the plugin that is linked in.
    unsafe { Plugin::linked(&sidelog::API, options) }
}

/// The agents for which a session can be written.
pub fn writable_agents() -> impl TypedValueParser<Value = String> {
    one_of(NAMES.agents.iter().map(String::as_str))
}

/// The agents whose sessions can be listed.
pub fn listed_agents() -> impl TypedValueParser<Value = String> {
    one_of(NAMES.formats.iter().map(String::as_str).filter(|format| !OF_NO_AGENT.contains(format)))
}

pub fn providers() -> PossibleValuesParser {
    PossibleValuesParser::new(NAMES.providers.iter().map(String::as_str))
}

pub fn profiles() -> PossibleValuesParser {
    PossibleValuesParser::new(NAMES.profiles.iter().map(String::as_str))
}

pub fn formats() -> String {
    NAMES.formats.join(", ")
}

/// The format that `name` stands for. People call an agent by the name of its program.
pub fn format_named(name: &str) -> String {
    PROGRAMS.iter().find(|(program, _)| *program == name).map_or(name, |(_, format)| format).into()
}

/// Takes one of `formats`, by that name or its program's. Help, errors and completions list them.
fn one_of(formats: impl IntoIterator<Item = &'static str>) -> impl TypedValueParser<Value = String> {
    let with_alias = |name| {
        let programs = PROGRAMS.iter().filter(move |(_, format)| *format == name);
        PossibleValue::new(name).aliases(programs.map(|(program, _)| program))
    };
    PossibleValuesParser::new(formats.into_iter().map(with_alias)).map(|name| format_named(&name))
}
