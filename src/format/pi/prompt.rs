//! The system prompt and the tools, as the system messages so far have left them.

use std::collections::HashMap;

use crate::format::writer::Instructions;
use crate::json::{Json, JsonBuf, object};
use crate::model::Content;

#[derive(Clone, Default)]
pub struct SystemPrompt {
    /// Text that is in no section.
    preface: Vec<String>,
    sections: Named<String>,
    /// Each `{name, description, parameters}`.
    tools: Named<JsonBuf>,
}

/// Values in the order in which they were first given.
#[derive(Clone)]
struct Named<T> {
    values: Vec<Option<T>>,
    places: HashMap<String, usize>,
}

impl SystemPrompt {
    /// Applies a message of the role `system`.
    pub fn patch(&mut self, message: Json<'_>) {
        let [content, sections, added, removed] = message.pick(["content", "sections", "toolsAdded", "toolsRemoved"]);
        self.preface.push(Content(content).text().into_lossy());
        for (name, text) in sections.entries() {
            self.sections.set(name, text.str().map(String::from));
        }
        removed.items().into_iter().for_each(|tool| self.tools.set(tool.get("name"), None));
        for tool in added.items() {
            let [name, description, parameters] = tool.pick(["name", "description", "parameters"]);
            let tool = object! { "name": name, "description": description, "parameters": parameters };
            self.tools.set(name, Some(JsonBuf::of(tool)));
        }
    }

    pub fn text(&self) -> String {
        let parts = self.preface.iter().chain(self.sections.values.iter().flatten());
        parts.map(String::as_str).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    }

    pub fn tools(&self) -> Vec<Json<'_>> {
        self.tools.values.iter().flatten().map(JsonBuf::json).collect()
    }

    pub fn instructions(&self) -> Instructions {
        Instructions {
            system: JsonBuf::of(Some(self.text()).filter(|text| !text.is_empty())),
            tools: JsonBuf::of(Some(self.tools()).filter(|tools| !tools.is_empty())),
        }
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
