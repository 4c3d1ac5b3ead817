//! The system prompt and the tools, as the system messages so far have left them.

use std::collections::HashMap;

use super::line::{Content, parts};
use crate::json::{Json, Record};
use crate::log::{Draft, Instructions, InstructionsId, Span};
use crate::model::text_json_in;

#[derive(Clone, Default)]
pub struct SystemPrompt {
    /// Text that is in no section.
    preface: Vec<Span>,
    sections: Named<Span>,
    /// The name, the description and the schema of each.
    tools: Named<[Span; 3]>,
    pub whole: InstructionsId,
    /// The bytes of the messages that it was made from.
    pub size: usize,
}

/// Values in the order in which they were first given.
#[derive(Clone)]
struct Named<T> {
    values: Vec<Option<T>>,
    places: HashMap<String, usize>,
}

impl SystemPrompt {
    /// Applies a message of the role `system`.
    pub fn patch(&mut self, log: &mut Draft<'_>, message: Json<'_>) {
        let [content, sections, added, removed] = message.pick(["content", "sections", "toolsAdded", "toolsRemoved"]);
        self.preface.push(log.name(text_json_in(&parts(&Content::of(content)).collect::<Vec<_>>()).json()));
        for (name, text) in sections.entries() {
            self.sections.set(name, text.is_string().then(|| log.name(text)));
        }
        removed.items().into_iter().for_each(|tool| self.tools.set(tool.get("name"), None));
        for tool in added.items().into_iter().map(|tool| tool.pick(["name", "description", "parameters"])) {
            self.tools.set(tool[0], Some(tool.map(|member| log.span(member))));
        }
        let texts = self.preface.iter().chain(self.sections.values.iter().flatten());
        let system = texts.copied().filter(|&text| log.json(text).has_text()).collect();
        let tools = self.tools.values.iter().flatten().copied().collect();
        self.whole = log.keep_instructions(Instructions { system, separator: "\n\n", tools });
        self.size += message.raw().len();
    }
}

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self { values: Vec::new(), places: HashMap::new() }
    }
}

impl<T> Named<T> {
    /// `None` removes the value.
    fn set(&mut self, name: Json<'_>, value: Option<T>) {
        let name = name.str().unwrap_or_default();
        match (self.places.get(&*name), value) {
            (Some(&place), Some(value)) => self.values[place] = Some(value),
            (Some(&place), None) => {
                self.values[place] = None;
                self.places.remove(&*name);
            }
            (None, Some(value)) => {
                self.places.insert(name.into(), self.values.len());
                self.values.push(Some(value));
            }
            (None, None) => {}
        }
    }
}
