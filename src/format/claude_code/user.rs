//! What a line in the user's role is: a person's words, the client's, or the results of calls.

use std::borrow::Cow;

use super::blocks::{block, blocks};
use crate::format::tree::Entry;
use crate::format::writer::{Block, Call, Ending, Outcome, file_diff};
use crate::json::{Indexed, Json};

const INTERRUPTION: &str = "[Request interrupted by user";
/// The client wrote a message that starts with one of these.
const CLIENT_PREFIXES: [&str; 5] =
    ["<command-name>", "<command-message>", "<local-command-", "<session-start-hook>", "<task-notification>"];
/// What a command printed that the client ran itself starts with one of these.
const OUTPUT_PREFIXES: [&str; 4] =
    ["<local-command-stdout>", "<local-command-stderr>", "<bash-stdout>", "<bash-stderr>"];
/// The client adds these elements to a prompt. They are all there is to a message that it wrote itself.
const CLIENT_ELEMENTS: [&str; 3] = ["ide_opened_file", "ide_selection", "system-reminder"];

/// `details` is the line's `toolUseResult`.
pub fn entries(content: Indexed<'_>, details: Indexed<'_>, by_client: bool) -> Vec<Entry> {
    let (mut results, mut others) = (Vec::new(), Vec::new());
    for item in content.items() {
        match item.pick(["type", "tool_use_id", "content", "is_error"]) {
            [kind, id, content, failed] if kind.is("tool_result") => {
                let (call_id, blocks, failed) = (Call::id(*id), blocks(content), failed.is_true());
                results.push(Outcome { call_id, blocks, failed, ..Outcome::default() });
            }
            _ => others.extend(block(item)),
        }
    }
    if let [outcome] = &mut results[..] {
        add_details(outcome, details);
    }
    if results.is_empty() {
        return message(if content.is_array() { others } else { blocks(content) }, by_client);
    }
    let context = (!others.is_empty()).then_some(Entry::Context(others));
    results.into_iter().map(Entry::Result).chain(context).collect()
}

fn message(mut blocks: Vec<Block>, by_client: bool) -> Vec<Entry> {
    let Some((place, lead)) = blocks.iter().enumerate().find_map(|(place, block)| Some((place, block.words()?))) else {
        let entry = if by_client { Entry::Context } else { Entry::Prompt };
        return (!blocks.is_empty()).then(|| entry(blocks)).into_iter().collect();
    };
    let starts_with = |prefixes: &[&str]| prefixes.iter().any(|prefix| lead.trim_start().starts_with(prefix));
    if starts_with(&[INTERRUPTION]) {
        vec![Entry::End(Some(Ending::Interrupted)), Entry::Context(blocks)]
    } else if starts_with(&OUTPUT_PREFIXES) {
        vec![Entry::CommandOutput(blocks)]
    } else if let Some(command) = typed_command(lead.trim_start()).filter(|_| !by_client) {
        blocks[place] = Block::text(command);
        vec![Entry::Prompt(blocks)]
    } else if by_client || starts_with(&CLIENT_PREFIXES) || blocks.iter().all(is_client_element) {
        vec![Entry::Context(blocks)]
    } else {
        vec![Entry::prompt(blocks)]
    }
}

/// The slash command or shell line that the client logged as `text`, as the person typed it.
fn typed_command(text: &str) -> Option<String> {
    let inside = |name| Some(text.split_once(&format!("<{name}>"))?.1.rsplit_once(&format!("</{name}>"))?.0.trim());
    if text.starts_with("<bash-input>") {
        Some(format!("!{}", inside("bash-input")?))
    } else if text.starts_with("<command-") {
        let (name, arguments) = (inside("command-name")?, inside("command-args").unwrap_or_default());
        Some(format!("/{} {arguments}", name.trim_start_matches('/')).trim_end().into())
    } else {
        None
    }
}

fn is_client_element(block: &Block) -> bool {
    let text = block.words().unwrap_or_default();
    let inside = text.trim().strip_prefix('<').and_then(|text| text.strip_suffix('>'));
    let name = inside.and_then(|text| Some((text.split_once('>')?.0, text.rsplit_once("</")?.1)));
    name.is_some_and(|(first, last)| CLIENT_ELEMENTS.contains(&first) && CLIENT_ELEMENTS.contains(&last))
}

fn add_details(outcome: &mut Outcome, details: Indexed<'_>) {
    let [stdout, stderr, is_image, path, patch] =
        details.pick(["stdout", "stderr", "isImage", "filePath", "structuredPatch"]);
    let has_text = |text: Indexed<'_>| text.unquoted().is_some_and(|text| !text.is_empty()) && !is_image.is_true();
    // With nothing printed, what the model was told says more: that the command runs in the background, say.
    outcome.output = match (has_text(stdout), has_text(stderr)) {
        (true, true) => Some([stdout, stderr].map(|text| text.str().unwrap_or_default()).join("\n").into()),
        (true, false) => Some(stdout.into()),
        (false, true) => Some(stderr.into()),
        (false, false) => None,
    };
    let hunks: Vec<_> = patch.json.items().into_iter().map(hunk).collect();
    outcome.diff =
        path.str().filter(|_| !hunks.is_empty()).map(|path| file_diff(&path, &path, &hunks.join("\n")).into());
}

fn hunk(hunk: Json<'_>) -> String {
    let [lines, numbers @ ..] = hunk.pick(["lines", "oldStart", "oldLines", "newStart", "newLines"]);
    let [old_start, old_len, new_start, new_len] = numbers.map(|number| number.count().unwrap_or(0));
    let lines: Vec<Cow<str>> = lines.items().into_iter().filter_map(Json::str).collect();
    format!("@@ -{old_start},{old_len} +{new_start},{new_len} @@\n{}", lines.join("\n"))
}
