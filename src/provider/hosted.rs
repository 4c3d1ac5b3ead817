//! The work of a provider's own tools, such as a web search, as a short text for another provider's model.
//!
//! No other server takes these items, and their results are often encrypted. Without a note, the model would not know
//! where the reply after them got its facts.

use crate::json::{Json, clip};

/// In code points.
const LONGEST_NOTE: usize = 1000;
/// The members that say what a tool was asked, and what came of it.
const ASKED: [&str; 7] = ["action", "input", "arguments", "args", "queries", "code", "revised_prompt"];
const FOUND: [&str; 9] = ["title", "url", "text", "stdout", "stderr", "output", "logs", "error", "error_code"];
/// The members under which those of a result lie.
const HOLDERS: [&str; 4] = ["content", "outputs", "results", "response"];

/// Gemini's parts, whose content is in the member of this name.
const GEMINI_CALLS: [&str; 4] = ["executableCode", "executable_code", "toolCall", "tool_call"];
const GEMINI_RESULTS: [&str; 4] = ["codeExecutionResult", "code_execution_result", "toolResponse", "tool_response"];

fn is_call(kind: &str) -> bool {
    kind.ends_with("_call") || kind.ends_with("_tool_use") || GEMINI_CALLS.contains(&kind)
}

/// Whether an item, block or part of this `kind`, which the client does not answer, is the work of a hosted tool.
pub fn is_hosted(kind: Json<'_>) -> bool {
    kind.str().is_some_and(|kind| is_call(&kind) || kind.ends_with("_tool_result") || GEMINI_RESULTS.contains(&&*kind))
}

/// `None` if `block` is not the work of a hosted tool.
pub fn note(kind: Json<'_>, block: Json<'_>) -> Option<String> {
    let kind = kind.str().filter(|_| is_hosted(kind))?;
    let block = block.get(&kind).or(block);
    let [name, tool_type] = block.pick(["name", "toolType"]);
    let name = name.or(tool_type).str().unwrap_or(kind.clone());
    let mut content = Vec::new();
    if let Some(asked) = block.pick(ASKED).into_iter().find(|it| !it.is_nullish()) {
        content.push(clip(&asked.str().unwrap_or_else(|| asked.compact()), LONGEST_NOTE).into_owned());
    }
    let mut found = Vec::new();
    gather(block, 3, &mut found);
    content.extend((!found.is_empty()).then(|| clip(&found.join(" "), LONGEST_NOTE).into_owned()));
    content.extend((kind == "image_generation_call").then(|| "image left out".into()));
    let content = if content.is_empty() { "left out".into() } else { content.join(" -> ") };
    Some(format!("[{} {name}: {content}]", if is_call(&kind) { "Hosted tool" } else { "Hosted result" }))
}

/// Adds the readable strings of a result, from as many `levels` of it.
fn gather(result: Json<'_>, levels: usize, found: &mut Vec<String>) {
    found.extend(
        result
            .pick(FOUND)
            .into_iter()
            .chain([result])
            .filter(|it| it.has_text())
            .filter_map(Json::str)
            .map(String::from),
    );
    for holder in result.pick(HOLDERS).into_iter().filter(|it| levels > 0 && it.exists()) {
        let inner = if holder.is_array() { holder.items() } else { vec![holder] };
        inner.into_iter().for_each(|it| gather(it, levels - 1, found));
    }
}
