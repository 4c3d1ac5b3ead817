//! Provider requests and streams, through the exported C functions.

mod across;
mod answered;
mod anthropic_rules;
mod anthropic_shapes;
mod any_provider;
mod budget;
mod checker;
mod compatible_servers;
mod every_cut;
mod every_event;
mod gemini_rules;
mod generate;
mod inputs;
mod logs;
mod manual;
mod openai_rules;
mod options;
mod other_shapes;
mod parent_is_safe;
mod profiles;
mod properties;
mod responses_rules;
mod side;
mod streams;
mod support;
mod tools;

use any_provider::*;
use serde_json::{Value, json};
use sidelog_testkit::pure;
use support::*;
