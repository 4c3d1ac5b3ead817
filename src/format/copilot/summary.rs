//! The messages that Copilot CLI does not log, but puts together from earlier lines: a compaction's, and a skill's.
//!
//! A `session.compaction_complete` has only the summary, but the model is also sent the earlier prompts and the skills
//! in use. Those are collected here, so that the events have the message that the model got.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use super::line::Data;
use crate::json::Json;
use crate::log::{Draft, Span};

/// If the prompts exceed this, Copilot CLI quotes only the first and the latest ones. Its own limit was only seen to
/// lie between 24,000 and 27,000 characters.
const MAX_QUOTED_BYTES: usize = 25_000;
const MAX_SKILLS: usize = 100;
/// Any number of short lines can repeat one long text. Past this many bytes of such copies, no more are made.
const MAX_COPIED_BYTES: usize = 64 << 20;

/// What later lines may repeat.
#[derive(Default)]
pub struct Quotable {
    prompts: Vec<Span>,
    /// The name, the path and the text of each skill, the latest last.
    skills: Vec<[Span; 3]>,
    /// The text of each skill by its `contentId`.
    texts: HashMap<String, Span>,
    copied: usize,
}

impl Quotable {
    /// Notes a `user.message`. Other agents' messages are quoted like a person's.
    pub fn add_prompt(&mut self, log: &mut Draft<'_>, message: &Data<'_>) {
        let source = message.source.str().unwrap_or_default();
        if message.content.has_text() && (source.is_empty() || source == "user" || source.starts_with("agent-")) {
            self.prompts.push(log.span(message.content));
        }
    }

    pub fn add_skill(&mut self, log: &mut Draft<'_>, skill: &Data<'_>) {
        let [name, path] = skill.pick(["name", "path"]).map(|text| log.short_name(text));
        let text = match skill.content.str() {
            Some(text) => {
                let id = format!("sha256:{:x}", Sha256::digest(text.as_bytes()));
                *self.texts.entry(id).or_insert(log.span(skill.content))
            }
            None => self.text_named_by(skill).unwrap_or_default(),
        };
        self.skills.retain(|&[other, ..]| log.json(other) != log.json(name));
        self.skills.drain(..self.skills.len().saturating_sub(MAX_SKILLS));
        self.skills.push([name, path, text]);
    }

    pub fn clear(&mut self) {
        self.prompts.clear();
        self.skills.clear();
    }

    pub fn has_room(&self) -> bool {
        self.copied <= MAX_COPIED_BYTES
    }

    /// The message that a `skill.context_delivered_ref` stands for.
    pub fn skill_context(&mut self, log: &Draft<'_>, receipt: &Data<'_>) -> Option<String> {
        let text = self.text_named_by(receipt).filter(|_| self.has_room())?;
        let [prefix, suffix] = receipt.pick(["prefix", "suffix"]);
        let message = [prefix, log.json(text), suffix].map(|text| text.str().unwrap_or_default()).concat();
        self.copied += message.len();
        Some(message)
    }

    /// The message that takes the place of what a `session.compaction_complete` has summarised.
    pub fn summary(&mut self, log: &Draft<'_>, compaction: Json<'_>) -> String {
        let [summary, workflow] = compaction.pick(["summaryContent", "activeWorkflowSummary"]).map(Json::str);
        let (prompts, skills) =
            if self.has_room() { (self.quoted_prompts(log), self.invoked_skills(log)) } else { (None, None) };
        let [prompts, skills] = [prompts, skills].map(Option::unwrap_or_default);
        self.copied += prompts.len() + skills.len();
        format!(
            "Some of the conversation history has been summarized to free up context.\n\n\
             {prompts}Here is a summary of the prior context:\n<summary>\n{}\n</summary>\n{skills}{}",
            summary.unwrap_or_default(),
            workflow.map(|workflow| format!("\n\n{workflow}")).unwrap_or_default(),
        )
    }

    fn text_named_by(&self, receipt: &Data<'_>) -> Option<Span> {
        self.texts.get(&*receipt.get("contentId").str()?).copied()
    }

    fn quoted_prompts(&self, log: &Draft<'_>) -> Option<String> {
        let quote = |&prompt: &Span| {
            format!("<user_message>\n{}\n</user_message>\n", log.json(prompt).str().unwrap_or_default())
        };
        let (first, later) = self.prompts.split_first()?;
        let mut size = log.json(*first).raw().len();
        let fits = |prompt: &&Span| {
            size += log.json(**prompt).raw().len();
            size <= MAX_QUOTED_BYTES
        };
        let omitted = later.len() - later.iter().rev().take_while(fits).count();
        let gap = if omitted > 0 { format!("... {omitted} messages omitted ...\n") } else { String::new() };
        Some(format!(
            "You were originally given instructions from a user over one or more turns. Here were the user messages:\n\
             {}{gap}{}\n",
            quote(first),
            later[omitted..].iter().map(quote).collect::<String>(),
        ))
    }

    fn invoked_skills(&self, log: &Draft<'_>) -> Option<String> {
        let text = |span: Span| log.json(span).str().unwrap_or_default();
        let (latest, earlier) = self.skills.split_last()?;
        let [name, path, instructions] = latest.map(text);
        let mut block = format!(
            "\n\n<invoked_skills>\n## Most recent skill: {name}\nPath: {path}\n\n\
             Continue to follow these instructions:\n\n{instructions}\n"
        );
        if !earlier.is_empty() {
            block += "\n## Previously used skills\nThese skills were used earlier in the session. Reactivate one before \
                      relying on its instructions unless its instructions are retained below:\n";
            block.extend(earlier.iter().map(|&[name, path, _]| format!("- {}: {}\n", text(name), text(path))));
        }
        Some(block + "</invoked_skills>")
    }
}
