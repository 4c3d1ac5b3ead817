//! The system prompts and tools of requests, which a transcript logs once and then names by a hash.

use std::collections::HashMap;
use std::sync::Arc;

use crate::format::writer::Instructions;
use crate::json::{Json, JsonBuf, object};
use crate::model::Content;

#[derive(Default)]
pub struct Shapes {
    by_hash: HashMap<String, Arc<Instructions>>,
    /// Those of the last request.
    pub current: Arc<Instructions>,
}

impl Shapes {
    /// Takes in an `api-request`, or an `api-request-shape`, which also has the `shape`.
    pub fn read(&mut self, hash: Json<'_>, shape: Json<'_>) {
        let hash = hash.str().unwrap_or_default();
        if shape.is_object() {
            self.by_hash.entry(hash.to_string()).or_insert_with(|| Arc::new(instructions(shape)));
        }
        if let Some(known) = self.by_hash.get(&*hash) {
            self.current = known.clone();
        }
    }
}

fn instructions(shape: Json<'_>) -> Instructions {
    let [system, tools] = shape.pick(["system", "tools"]);
    let tools: Vec<_> = (tools.items().into_iter())
        .map(|tool| tool.pick(["name", "description", "input_schema"]))
        .map(|[name, description, schema]| object! { "name": name, "description": description, "parameters": schema })
        .collect();
    Instructions {
        system: JsonBuf::of(Some(Content(system).text()).filter(|text| !text.is_empty())),
        tools: JsonBuf::of((!tools.is_empty()).then_some(tools)),
    }
}
