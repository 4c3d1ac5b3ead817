//! The plugin that is linked in, and the names that it takes.

use std::sync::LazyLock;

use clap::builder::PossibleValuesParser;
use sidelog_loader::{Capabilities, Options, Plugin, Result};

static NAMES: LazyLock<Capabilities> =
    LazyLock::new(|| start().and_then(|plugin| plugin.capabilities()).expect("the linked plugin is of this release"));

pub fn start() -> Result<Plugin> {
    // SAFETY: this is the table of the plugin that is linked in.
    unsafe { Plugin::linked(&sidelog::API, Options::default()) }
}

/// The agents for which a session can be written.
pub fn writable_agents() -> PossibleValuesParser {
    PossibleValuesParser::new(NAMES.agents.iter().map(String::as_str))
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
