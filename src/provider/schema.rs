//! Making the schema of a tool's arguments into one that a provider takes.
//!
//! A repair only ever loosens a schema, so the calls in the history still fit it.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::report::quoted;
use super::tree::Node;
use crate::json::{Json, JsonBuf, object};

/// What one API requires of a tool's schema.
pub struct SchemaRules {
    /// The members of a declaration that may hold a JSON Schema.
    pub members: &'static [&'static str],
    /// The member that takes only OpenAPI's subset of JSON Schema, if there is one.
    pub subset: Option<&'static str>,
    /// The keywords that the top level of a schema may not have.
    pub refused_at_root: &'static [&'static str],
    /// Whether `{}` stands for no arguments.
    pub takes_empty: bool,
    /// Whether every array schema must have `items`.
    pub needs_items: bool,
    pub is_legal_property: fn(&str) -> bool,
}

/// The rules of both of OpenAI's APIs.
pub const OPENAI: SchemaRules = SchemaRules {
    members: &["parameters"],
    subset: None,
    refused_at_root: &["allOf", "anyOf", "oneOf", "enum", "not"],
    takes_empty: true,
    needs_items: true,
    is_legal_property: |_| true,
};

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];
/// Keywords that MCP servers write and that Gemini's `parameters` refuses as unknown.
const BEYOND_SUBSET: [&str; 8] = [
    "$schema",
    "$ref",
    "$defs",
    "const",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "propertyNames",
    "additionalProperties",
];
/// Each level scans its text again, so schemas below this depth stay unread.
const MAX_DEPTH: usize = 16;

/// Repairs the schema of the declaration `tool`. Returns each fault, with what was done about it.
pub fn repair(rules: &SchemaRules, tool: &mut Node<'_>) -> Vec<(String, &'static str)> {
    let mut found = Vec::new();
    if let Some(key) = rules.subset.filter(|key| tool.get(key).is_object()) {
        let mut is_beyond =
            |it: &mut Node| it.get("type").is_array() || BEYOND_SUBSET.iter().any(|keyword| it.get(keyword).exists());
        if any_schema(&mut tool.get(key).clone(), 0, &mut is_beyond) {
            found
                .push((format!("has more of JSON Schema than `{key}` takes"), "moved it to the member that takes all"));
            let schema = tool.take(key);
            tool.remove(key);
            tool.set(rules.members[0], schema);
        }
    }
    let Some(&key) = rules.members.iter().find(|key| !tool.get(key).is_nullish()) else { return found };
    let mut schema = tool.get(key).clone();
    let mentions = |word| tool.get(key).json().raw().contains(word);
    if mentions(r#""OBJECT""#) && any_schema(&mut schema, 0, &mut lower_type) {
        found.push(("has Gemini's upper-case types".into(), "wrote them in lower case"));
    }
    schema.open();
    if !(rules.takes_empty && schema.is_object() && schema.members().is_empty()) && make_object(&mut schema) {
        found.push(("is not of the type `object`".into(), "made it one"));
    }
    for &keyword in rules.refused_at_root {
        if schema.get(keyword).exists() {
            found.push((format!("has `{keyword}` at its root"), "made it one object with all the properties"));
            flatten(&mut schema, keyword);
        }
    }
    for name in remove_illegal_properties(rules, &mut schema) {
        found.push((format!("has a property with the illegal name {}", quoted(&name)), "left that out"));
    }
    if rules.needs_items && mentions(r#""array""#) && any_schema(&mut schema, 0, &mut add_items) {
        found.push(("has an array without `items`".into(), "let it hold anything"));
    }
    if !found.is_empty() {
        tool.set(key, Node::of(schema));
        // Strict mode takes no property that is optional or of any type.
        tool.retain(|key, value| key != "strict" || !value.json().is_true());
    }
    found
}

/// Calls `test` for `schema` and every schema in it, and says whether it was ever true.
fn any_schema(schema: &mut Node<'_>, depth: usize, test: &mut dyn FnMut(&mut Node<'_>) -> bool) -> bool {
    if !schema.is_object() || depth > MAX_DEPTH {
        return false;
    }
    schema.open();
    let mut found = test(schema);
    let maps = ["properties", "patternProperties"].into_iter().chain(DEFINITIONS).map(|key| (key, true));
    let others =
        ["items", "prefixItems", "additionalProperties"].into_iter().chain(COMBINATORS).map(|key| (key, false));
    for (key, is_map) in maps.chain(others) {
        let Some(member) = schema.open_mut(key) else { continue };
        if is_map || member.is_array() {
            member.children_mut().for_each(|inner| found |= any_schema(inner, depth + 1, test));
        } else {
            found |= any_schema(member, depth + 1, test);
        }
    }
    found
}

fn lower_type(schema: &mut Node<'_>) -> bool {
    let kind = schema.get("type").str();
    let is_upper = kind.starts_with(char::is_uppercase);
    if is_upper {
        schema.set("type", &*kind.to_lowercase());
    }
    is_upper
}

fn add_items(schema: &mut Node<'_>) -> bool {
    let lacks_them = allows(schema, "array") && !schema.get("items").exists();
    if lacks_them {
        schema.set("items", Json::EMPTY_OBJECT);
    }
    lacks_them
}

/// Whether `kind` is the type of `schema`, or in its list of types.
fn allows(schema: &Node<'_>, kind: &str) -> bool {
    schema.has_type(kind) || schema.get("type").json().items().iter().any(|it| it.is(kind))
}

/// Says whether `schema` had to change. That of another type goes under `input`, as such arguments of a call do.
fn make_object(schema: &mut Node<'_>) -> bool {
    if schema.has_type("object") {
        return false;
    }
    if !schema.is_object() {
        *schema = Node::object([("type", "object".into())]);
    } else if schema.get("type").is_nullish() || allows(schema, "object") {
        schema.set("type", "object");
    } else {
        // A `$ref` is resolved from the root, so the definitions stay there when the schema moves under `input`.
        let definitions = DEFINITIONS.map(|key| (key, schema.take(key)));
        schema.retain(|_, value| value.exists());
        let properties = Node::object([("input", std::mem::take(schema))]);
        *schema = Node::object([("type", "object".into()), ("properties", properties)].into_iter().chain(definitions));
    }
    true
}

/// Removes `keyword` from the root. The properties of a combinator's branches become the root's own, and one that
/// several branches define may be any of their kinds.
fn flatten(schema: &mut Node<'_>, keyword: &str) {
    let written = JsonBuf::of(&*schema);
    let root = written.json();
    schema.remove(keyword);
    if !COMBINATORS.contains(&keyword) {
        return;
    }
    let mut defined = HashMap::new();
    for key in DEFINITIONS {
        let path = |name: Json| format!("#/{key}/{}", name.str().unwrap_or_default());
        defined.extend(root.get(key).members().into_iter().map(|(name, it)| (path(name), it)));
    }
    // A definition counts once, however many branches refer to it.
    let resolve = |branch| Json::get(branch, "$ref").str().map_or(Some(branch), |path| defined.remove(&*path));
    let branches: Vec<_> = root.get(keyword).items().into_iter().filter_map(resolve).collect();
    let (mut properties, mut places, mut seen) = (Vec::<(Cow<str>, Vec<Json>)>::new(), HashMap::new(), HashSet::new());
    for (name, kind) in [root].iter().chain(&branches).flat_map(|it| it.get("properties").entries()) {
        let name = name.str().unwrap_or_default();
        let place = *places.entry(name.clone()).or_insert(properties.len());
        if place == properties.len() {
            properties.push((name, Vec::new()));
        }
        properties[place].1.extend(seen.insert((place, kind.compact())).then_some(kind));
    }
    let any_of =
        |kinds: Vec<Json>| if let [only] = kinds[..] { Node::of(only) } else { Node::of(object! { "anyOf": kinds }) };
    let properties = properties.into_iter().map(|(name, kinds)| (name.into_owned(), any_of(kinds)));
    schema.set("properties", Node::object(properties));
}

/// Removes the root's properties whose names the API refuses, and returns those names.
fn remove_illegal_properties(rules: &SchemaRules, schema: &mut Node<'_>) -> Vec<String> {
    let Some(properties) = schema.open_mut("properties") else { return Vec::new() };
    let names = properties.members().iter().map(|(name, _)| name);
    let illegal: Vec<_> = names.filter(|name| !(rules.is_legal_property)(name)).map(|name| name.to_string()).collect();
    if !illegal.is_empty() {
        properties.retain(|name, _| (rules.is_legal_property)(name));
        schema.open_mut("required");
        schema.extract("required", |name| !(rules.is_legal_property)(&name.str()));
        schema.remove("additionalProperties");
    }
    illegal
}
