//! What the parts of a message add to the conversation.

use crate::format::tree::{Entry, Response};
use crate::format::writer::{Block, Call, Outcome, Request};
use crate::json::{Indexed, Json, JsonBuf, SharedJson, object};

/// The CLI wrote a user message that starts with one of these.
const CONTEXT_PREFIXES: [&str; 3] = ["<state_snapshot>", "<hook_context>", "System: "];
/// How the message starts in which the CLI introduces itself and the project.
const INTRODUCTION: &str = "<session_context>";
const SHELL: &str = "run_shell_command";

/// `content` is a string, one part or a list of parts.
pub fn parts(content: Indexed<'_>) -> Vec<Indexed<'_>> {
    if content.is_array() { content.items() } else { vec![content] }
}

/// The blocks of `content`, less its calls and results.
pub fn blocks(content: Indexed<'_>) -> Vec<Block> {
    parts(content).into_iter().filter_map(block).collect()
}

fn block(part: Indexed<'_>) -> Option<Block> {
    let [text, thought, inline, file] = part.pick(["text", "thought", "inlineData", "fileData"]);
    let text = Some(text.or(part)).filter(|text| text.unquoted().is_some_and(|text| !text.is_empty()));
    let [media_type, data, uri] = inline.or(file).pick(["mimeType", "data", "fileUri"]);
    match text {
        Some(text) if thought.is_true() => Some(Block::reasoning(text, Json::ABSENT)),
        Some(text) => Some(Block::text(text)),
        None if data.is_string() && media_type.str()?.starts_with("image/") => Some(Block::image(media_type, data)),
        None => (data.or(uri).exists())
            .then(|| Block::of(object! { "type": "file", "mediaType": *media_type, "data": *data, "url": *uri })),
    }
}

/// `typed` is what the person wrote, if the CLI made something else of it: a command's prompt, or the files named.
pub fn prompt(content: Indexed<'_>, typed: Indexed<'_>) -> Vec<Entry> {
    let (sent, typed) = (blocks(content), blocks(typed));
    let lead = sent.first().and_then(Block::words).unwrap_or_default();
    if sent.is_empty() {
        Vec::new()
    } else if lead.trim_start().starts_with(INTRODUCTION) {
        vec![Entry::Instructions(sent)]
    } else if CONTEXT_PREFIXES.iter().any(|prefix| lead.trim_start().starts_with(prefix)) {
        vec![Entry::Context(sent)]
    } else if typed.is_empty() || typed == sent {
        vec![Entry::prompt(sent)]
    } else {
        let added = sent.strip_prefix(&typed[..]).unwrap_or(&sent).to_vec();
        vec![Entry::Prompt(typed), Entry::Context(added)]
    }
}

/// A message of the model's, with no blocks yet.
pub fn response(model: Indexed<'_>, tokens: Indexed<'_>) -> Response {
    let model = model.str().and_then(|model| Request::name(&model));
    let request = Request { provider: Some("google".into()), model, ..Request::default() };
    let [input, output, cached, thoughts] =
        tokens.pick(["input", "output", "cached", "thoughts"]).map(|count| count.count());
    let usage = input.zip(output).map(|(input, output)| {
        let (input, output) = (input.saturating_sub(cached.unwrap_or(0)), output + thoughts.unwrap_or(0));
        object! { "inputTokens": input, "outputTokens": output, "cacheReadTokens": cached }
    });
    Response { request: request.into(), usage: JsonBuf::of(usage), ..Response::default() }
}

pub fn reasoning(thoughts: Indexed<'_>) -> Option<Block> {
    let paragraphs = thoughts.items().into_iter().map(|thought| {
        match thought.pick(["subject", "description"]).map(|text| text.str().unwrap_or_default()) {
            [subject, description] if subject.is_empty() => description.into_owned(),
            [subject, description] => format!("**{subject}** {description}"),
        }
    });
    paragraphs.reduce(|all, paragraph| all + "\n\n" + &paragraph).map(|text| Block::reasoning(text, Json::ABSENT))
}

/// `call` is one of a message's `toolCalls`, or a `functionCall`.
pub fn call(call: Indexed<'_>) -> Call {
    let [id, name, arguments] = call.pick(["id", "name", "args"]);
    Call::new(*id, &name.str().unwrap_or("tool".into()), arguments)
}

/// What came of one of a message's `toolCalls`, if it has ended.
pub fn ended(call: Indexed<'_>) -> Option<Outcome> {
    let [id, name, status, result, display] = call.pick(["id", "name", "status", "result", "resultDisplay"]);
    let failed = status.is("error") || status.is("cancelled");
    if !failed && !status.is("success") {
        return None;
    }
    let mut outcome =
        outcomes(result).pop().unwrap_or_else(|| Outcome { blocks: blocks(result), ..Outcome::default() });
    (outcome.call_id, outcome.failed) = (Call::id(*id), outcome.failed || failed);
    outcome.output = (display.is_string() && name.is(SHELL)).then(|| display.into());
    outcome.diff = display.get("fileDiff").str().filter(|_| !failed).map(|diff| {
        // It starts with an `Index:` line and a rule.
        diff.find("\n--- ").filter(|_| diff.starts_with("Index:")).map_or(&*diff, |end| &diff[end + 1..]).into()
    });
    Some(outcome)
}

/// The `functionResponse` parts of `content`, each with the parts after it, such as the image that a tool read.
pub fn outcomes(content: Indexed<'_>) -> Vec<Outcome> {
    let mut outcomes = Vec::<Outcome>::new();
    for part in parts(content) {
        match (part.get("functionResponse"), outcomes.last_mut()) {
            (response, _) if response.is_object() => outcomes.push(outcome(response)),
            (_, Some(last)) => last.blocks.extend(block(part)),
            (_, None) => {}
        }
    }
    outcomes
}

fn outcome(response: Indexed<'_>) -> Outcome {
    let [id, name, body, attached] = response.pick(["id", "name", "response", "parts"]);
    let [output, error] = body.pick(["output", "error"]);
    let text = output.or(error).or(body);
    let text = if text.is_string() { text.into() } else { SharedJson::spelling(text) };
    let failed = !error.is_nullish() || (name.is(SHELL) && has_failed(&text.str().unwrap_or_default()));
    let blocks = [Block::text(text)].into_iter().chain(blocks(attached)).collect();
    Outcome { call_id: Call::id(*id), blocks, failed, ..Outcome::default() }
}

/// A command that failed still has the status `success`. Only the lines that the CLI adds after its output tell.
fn has_failed(text: &str) -> bool {
    const LABELS: [&str; 4] = ["Exit Code", "Signal", "Background PIDs", "Process Group PGID"];
    let lines = text.trim_end().trim_end_matches("</untrusted_context>").lines().rev();
    let mut added = lines.map_while(|line| line.split_once(": ").filter(|(label, _)| LABELS.contains(label)));
    added.any(|(label, value)| matches!(label, "Exit Code" | "Signal") && !matches!(value, "0" | "(none)"))
}
