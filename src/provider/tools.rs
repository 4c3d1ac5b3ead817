//! The rules for a request's tools: their names, their schemas and their number.
//!
//! One bad declaration has the whole request refused, and tools that come from MCP servers or from another provider's
//! request often break a rule. Tools that a server has answered are left as they are.
//!
//! | API | Name | Limit | Schema |
//! | --- | --- | --- | --- |
//! | Chat Completions | `[a-zA-Z0-9_-]{1,64}` | 128 | No `anyOf`, `oneOf`, `allOf`, `enum` or `not` at the root. An array has `items` |
//! | Responses | The same | | The same. Tools that items of `input` declare are not checked |
//! | Messages | `[a-zA-Z0-9_-]{1,128}` | | No `anyOf`, `oneOf` or `allOf` at the root, whose properties match `[a-zA-Z0-9_.-]{1,64}` |
//! | Gemini | `[a-zA-Z_][a-zA-Z0-9_.:-]{0,63}` | 512 | `parameters` may have upper-case types. With `$ref`, `const` or the like, it moves to `parametersJsonSchema` |

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::calls::{MAX_TOOL_NAME, fresh_id, plain};
use super::dialect::{Dialect, ToolRules};
use super::report::quoted;
use super::request::Request;
use super::rule::Rule;
use super::schema;
use super::tree::Node;

/// Makes the names legal and unique, in the declarations and the calls alike, and the schemas acceptable.
pub fn repair(dialect: &dyn Dialect, request: &mut Request<'_>) {
    let rules = &dialect.vocabulary().tools;
    let Request { body, is_answered, answered, messages, report, .. } = request;
    let settings = dialect.settings_mut(body);
    let mut names = Names::default();
    retain_declarations(rules, settings, |_, tool| {
        names.note(rules, tool, *is_answered);
        true
    });
    for message in answered.iter_mut().chain(messages.iter_mut()) {
        let is_answered = message.is_answered();
        dialect.each_call(&mut message.node, &mut |call| names.note(rules, call, is_answered));
    }

    let mut declared = HashSet::new();
    retain_declarations(rules, settings, |namespace, tool| {
        if *is_answered {
            return true;
        }
        let name = tool.get("name").str();
        if !declared.insert((namespace.to_owned(), name.clone())) {
            report.add(
                Rule::UniqueToolName,
                None,
                format_args!("the tool {} is declared twice", quoted(&name)),
                "kept the first",
            );
            return false;
        }
        if let Some(new) = names.replacement(rules, &name) {
            let fault = format_args!("the tool name {} is not legal, unlike {}", quoted(&name), quoted(&new));
            report.add(Rule::LegalToolName, None, fault, "renamed the tool and its calls");
            tool.set("name", &*new);
        }
        for (fault, repair) in schema::repair(&rules.schema, tool) {
            report.add(Rule::ObjectSchema, None, format_args!("the schema of {} {fault}", quoted(&name)), repair);
        }
        true
    });
    if names.illegal.is_empty() {
        return;
    }
    let renamed: HashSet<_> = names.replacements.keys().cloned().collect();
    each_choice(rules, settings, &mut |name| {
        if let Some(new) = names.replacements.get(&*name.str()) {
            *name = new.as_str().into();
        }
    });
    for message in messages.iter_mut().filter(|message| !message.is_answered()) {
        dialect.each_call(&mut message.node, &mut |call| {
            let name = call.get("name").str();
            let Some(new) = names.replacement(rules, &name) else { return };
            if !renamed.contains(&*name) {
                let fault = format_args!("the function name {} is not legal", quoted(&name));
                report.add(Rule::LegalUndeclaredName, message.index, fault, "changed it to one that is");
            }
            call.set("name", &*new);
        });
    }
}

/// Drops the tools beyond the limit. Those that were called last are the last to go, and of the others the first stay.
pub fn limit(dialect: &dyn Dialect, request: &mut Request<'_>) {
    let rules = &dialect.vocabulary().tools;
    let Request { body, is_answered, messages, report, .. } = request;
    let (settings, mut declared) = (dialect.settings_mut(body), Vec::new());
    retain_declarations(rules, settings, |_, tool| {
        declared.push(tool.get("name").str());
        true
    });
    // The `custom` tools of Chat Completions count too, and stay.
    let count = if rules.groups.is_empty() { settings.get("tools").items().len() } else { declared.len() };
    if *is_answered || count <= rules.max_count || declared.is_empty() {
        return;
    }
    let mut last_use = HashMap::new();
    for (place, message) in messages.iter_mut().enumerate() {
        dialect.each_call(&mut message.node, &mut |call| _ = last_use.insert(call.get("name").str(), place));
    }
    each_choice(rules, settings, &mut |name| _ = last_use.insert(name.str(), usize::MAX));
    declared.sort_by_key(|name| Reverse(last_use.get(name)));
    let excess = &declared[declared.len().saturating_sub(count - rules.max_count)..];
    let dropped: HashSet<_> = excess.iter().collect();
    retain_declarations(rules, settings, |_, tool| !dropped.contains(&tool.get("name").str()));
    let list = excess.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
    let fault = format_args!("{count} tools are declared, and the limit of {} has no room for {list}", rules.max_count);
    report.add(Rule::ToolLimit, None, fault, "left those out");
}

/// The names in a request, so that two tools never get the same one.
#[derive(Default)]
struct Names {
    /// Those that are legal, or that a server has taken.
    taken: HashSet<String>,
    illegal: HashSet<String>,
    replacements: HashMap<String, String>,
}

impl Names {
    /// Records the name of a declaration or a call as taken or illegal. A call without one is left to other rules.
    fn note(&mut self, rules: &ToolRules, named: &Node<'_>, is_answered: bool) {
        let name = named.get("name").str();
        if !name.is_empty() && !self.taken.contains(&*name) {
            let list = if is_answered || (rules.is_legal_name)(&name) { &mut self.taken } else { &mut self.illegal };
            list.insert(name.into());
        }
    }

    /// `None` if `name` can stay.
    fn replacement(&mut self, rules: &ToolRules, name: &str) -> Option<String> {
        if !self.illegal.contains(name) || self.taken.contains(name) {
            return None;
        }
        let new = self.replacements.entry(name.into()).or_insert_with(|| {
            let mut new = plain(name, MAX_TOOL_NAME);
            if !(rules.is_legal_name)(&new) {
                // Gemini takes no digit or hyphen at the start.
                new = plain(&format!("_{name}"), MAX_TOOL_NAME);
            }
            if self.taken.contains(&new) {
                // The hash is of the whole name, since long names often differ only at their end.
                let stem = if new.starts_with('_') { "_" } else { "" };
                new = fresh_id(&format!("{stem}{name}"), 0, &|fresh| self.taken.contains(fresh));
            }
            self.taken.insert(new.clone());
            new
        });
        Some(new.clone())
    }
}

/// Keeps the declarations that are `wanted`, which is also given their namespace. A provider's own tool may have no
/// name, and then always stays.
fn retain_declarations<'a>(
    rules: &ToolRules,
    settings: &mut Node<'a>,
    mut wanted: impl FnMut(&str, &mut Node<'a>) -> bool,
) {
    let mut is_unwanted = |namespace: &str, entry: &mut Node<'a>| {
        entry.open();
        let tool = match rules.wrapper {
            Some(key) => entry.open_mut(key),
            None => Some(entry),
        };
        tool.is_some_and(|tool| tool.get("name").has_text() && !wanted(namespace, tool))
    };
    settings.open_mut("tools");
    settings.extract("tools", |entry| {
        entry.open();
        let Some(key) = rules.groups.iter().find(|key| entry.get(key).is_array()) else {
            return is_unwanted("", entry);
        };
        let namespace = entry.get("name").str();
        entry.open_mut(key);
        let has_lost_some = !entry.extract(key, |tool| is_unwanted(&namespace, tool)).is_empty();
        has_lost_some && entry.get(key).items().is_empty() && entry.members().len() == 1
    });
}

/// Visits each tool name at the paths `rules.choices`, such as the one in `tool_choice`.
fn each_choice<'a>(rules: &ToolRules, settings: &mut Node<'a>, visit: &mut dyn FnMut(&mut Node<'a>)) {
    fn follow<'a>(node: &mut Node<'a>, path: &str, visit: &mut dyn FnMut(&mut Node<'a>)) {
        let (key, rest) = path.split_once('.').unwrap_or((path, ""));
        node.open();
        let Some(member) = node.get_mut(key) else { return };
        // Later rules read a `tool_choice` as it was written, so it is closed again.
        let mut opened = member.clone();
        opened.open();
        let next = |it: &mut Node<'a>| if rest.is_empty() { visit(it) } else { follow(it, rest, visit) };
        if opened.is_array() {
            opened.children_mut().for_each(next)
        } else {
            [&mut opened].into_iter().for_each(next)
        }
        if !opened.is_intact() {
            *member = Node::of(opened);
        }
    }
    rules.choices.iter().for_each(|path| follow(settings, path, visit));
}
