//! Arguments that arrive as values at JSON paths, such as `$.edits[0].text`.

use serde_json::{Map, Value};

use super::part::either;
use crate::json::Json;
use crate::provider::tree::Node;

/// A path with more steps is passed over, so that writing the value cannot overflow the stack.
const MAX_DEPTH: usize = 100;

/// The object that `pieces` spell. Strings at one path are joined.
pub fn assemble<'a>(pieces: impl Iterator<Item = Json<'a>>) -> Node<'static> {
    let mut args = Value::Object(Map::new());
    for piece in pieces {
        let path = either(piece, ["jsonPath", "json_path"]).str().unwrap_or_default();
        let Some(slot) = steps(&path).and_then(|steps| steps.into_iter().try_fold(&mut args, enter)) else { continue };
        let other = either(piece, ["numberValue", "number_value"]).or(either(piece, ["boolValue", "bool_value"]));
        match (either(piece, ["stringValue", "string_value"]).str(), slot) {
            (Some(more), Value::String(text)) => text.push_str(&more),
            (Some(text), slot) => *slot = text.into(),
            (None, slot) if other.exists() => *slot = other.raw().parse().unwrap_or_default(),
            (None, _) => {}
        }
    }
    Node::of(Json::trusted(&args.to_string()))
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

fn steps(path: &str) -> Option<Vec<Step<'_>>> {
    let (mut rest, mut steps) = (path.strip_prefix('$')?, Vec::new());
    while !rest.is_empty() && steps.len() < MAX_DEPTH {
        let (step, after) = if let Some(dotted) = rest.strip_prefix('.') {
            let (key, after) = dotted.split_at(dotted.find(['.', '[']).unwrap_or(dotted.len()));
            (Step::Key(key), after)
        } else if let Some(quoted) = rest.strip_prefix("['") {
            quoted.split_once("']").map(|(key, after)| (Step::Key(key), after))?
        } else {
            let (index, after) = rest.strip_prefix('[')?.split_once(']')?;
            (Step::Index(index.parse().ok()?), after)
        };
        steps.push(step);
        rest = after;
    }
    (rest.is_empty() && !steps.is_empty()).then_some(steps)
}

/// The value at `step` in `holder`, made if need be. An array grows by one item at a time.
fn enter<'v>(holder: &'v mut Value, step: Step<'_>) -> Option<&'v mut Value> {
    if holder.is_null() {
        *holder = if matches!(step, Step::Key(_)) { Value::Object(Map::new()) } else { Value::Array(Vec::new()) };
    }
    match (holder, step) {
        (Value::Object(members), Step::Key(key)) => Some(members.entry(key).or_insert(Value::Null)),
        (Value::Array(items), Step::Index(index)) => {
            items.resize(items.len() + usize::from(index == items.len()), Value::Null);
            items.get_mut(index)
        }
        _ => None,
    }
}
