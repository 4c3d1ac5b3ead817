//! A conversation that is played out as the lines of each format, beside what a model and a person should then see.
//!
//! Everything that is said is one word such as `W12W`, so any output can be compared by the words in it.

use serde_json::{Value, json};

const TIME: &str = "2026-03-01T10:00:00.000Z";

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Turn,
    /// A turn with a call, and what comes between that and the reply.
    Work(During),
    /// Whether it keeps the last turn.
    Compact(bool),
    /// Back to before the nth prompt from the end.
    Rewind(usize),
    /// The last prompt gets other words.
    Edit,
    /// The last reply, call or result does, by how many of those are passed over.
    EditWork(usize),
    SubAgent,
    /// The file goes on with an unrelated session.
    Join,
    ChangeModel,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum During {
    Nothing,
    Steering,
    Compaction,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Prompt,
    Summary,
    Reply,
    Call,
    Result(usize),
}

/// `line` is the id of its line. That is also the number in its word, unless it has been edited.
#[derive(Clone, Copy)]
struct Said {
    kind: Kind,
    line: usize,
    word: usize,
}

#[derive(Clone, Default)]
struct Branch {
    context: Vec<Said>,
    shown: Vec<usize>,
    /// Every prompt, even those that a summary has replaced.
    asked: Vec<Said>,
    tip: Option<usize>,
}

#[derive(Default)]
pub struct Story {
    format: &'static str,
    pub lines: Vec<Value>,
    branch: Branch,
    /// The line of each prompt, and the branch before it.
    prompts: Vec<(usize, Branch)>,
    count: usize,
    session: usize,
    model: usize,
    requests: usize,
}

impl Story {
    pub fn new(format: &'static str) -> Self {
        let mut story = Self { format, ..Self::default() };
        story.start_session();
        story
    }

    /// The words that a model sees, in its order.
    pub fn context(&self) -> Vec<usize> {
        words_in(&self.branch.context.iter().map(|said| word(said.word)).collect::<String>())
    }

    /// The words that a person is shown.
    pub fn shown(&self) -> &[usize] {
        &self.branch.shown
    }

    /// An action that the format's host cannot do is left out.
    pub fn play(&mut self, action: Action) {
        let is_agent = matches!(self.format, "claude-code" | "codex" | "pi" | "copilot" | "opencode" | "qwen-code");
        match action {
            Action::Turn => self.turn(None),
            Action::Work(During::Compaction) if matches!(self.format, "opencode" | "qwen-code") => {
                self.turn(Some(During::Nothing))
            }
            Action::Work(during) => self.turn(Some(if is_agent { during } else { During::Nothing })),
            Action::Compact(keeps) if is_agent || self.format == "gemini-cli" => {
                let last_prompt = self.branch.context.iter().rposition(|said| said.kind == Kind::Prompt);
                self.compact(last_prompt.filter(|&place| keeps && place > 0));
            }
            Action::Rewind(nth) if nth < self.prompts.len() && self.format != "acp" => self.rewind(nth),
            Action::Edit if matches!(self.format, "claude-code" | "pi" | "opencode") => self.edit(),
            Action::EditWork(nth) if self.format == "pi" => self.edit_work(nth),
            Action::SubAgent => self.sub_agent(),
            Action::Join if is_agent || self.format == "gemini-cli" => self.start_session(),
            Action::ChangeModel => self.model += 1,
            _ => {}
        }
    }

    /// Stops in a call that has no result yet.
    pub fn leave_running(&mut self) {
        self.begin_turn();
        self.say(Kind::Call);
    }

    fn start_session(&mut self) {
        (self.session, self.branch, self.prompts) = (self.session + 1, Branch::default(), Vec::new());
        let id = format!("session-{}", self.session);
        match self.format {
            "codex" => self.codex("session_meta", json!({"id": id, "model_provider": format!("server-{id}")})),
            "pi" => {
                self.lines.push(json!({"type": "session", "version": 3, "id": id, "timestamp": TIME}));
                let line = self.next();
                self.pi(line, json!({"type": "message", "message": system_prompt()}));
            }
            "opencode" => self.opencode_session(None),
            "copilot" => self.copilot(0, "session.start", json!({"sessionId": id, "version": 1})),
            "gemini-cli" => self.lines.push(json!({"sessionId": id, "projectHash": "p", "startTime": TIME})),
            "wire" => self.lines.push(json!({"type": "wire", "version": 1})),
            _ => {}
        }
        self.turn(None);
    }

    fn turn(&mut self, work: Option<During>) {
        self.begin_turn();
        if let Some(during) = work {
            let call = self.say(Kind::Call);
            if during == During::Compaction {
                self.compact(Some(self.branch.context.len() - 2).filter(|&place| place > 0).or(Some(1)));
            }
            self.say(Kind::Result(call));
            if during == During::Compaction && self.format != "codex" {
                // A result is shown with its call.
                let len = self.branch.shown.len();
                self.branch.shown.swap(len - 2, len - 1);
            }
            if during == During::Steering {
                self.say(Kind::Prompt);
            }
        }
        self.say(Kind::Reply);
        match self.format {
            "codex" => self.codex("event_msg", json!({"type": "task_complete"})),
            "copilot" => self.copilot(0, "assistant.turn_end", json!({})),
            "acp" => self.lines.push(json!({"jsonrpc": "2.0", "id": 0, "result": {"stopReason": "end_turn"}})),
            _ => {}
        }
    }

    fn begin_turn(&mut self) {
        if self.format == "codex" {
            self.codex("event_msg", json!({"type": "task_started"}));
            self.codex("turn_context", json!({"model": self.model()}));
        }
        self.say(Kind::Prompt);
    }

    fn say(&mut self, kind: Kind) -> usize {
        let line = self.next();
        let (said, steers) = (Said { kind, line, word: line }, self.is_after_result());
        let (text, is_by_model) = (word(line), matches!(kind, Kind::Reply | Kind::Call));
        if kind == Kind::Prompt {
            self.prompts.push((line, self.branch.clone()));
            self.branch.asked.push(said);
        }
        match self.format {
            "claude-code" if kind == Kind::Prompt && steers => {
                self.claude(
                    line,
                    json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": text}}),
                );
            }
            "claude-code" => {
                let (mut message, request) = (anthropic(said), is_by_model.then(|| self.claude_request()));
                if is_by_model {
                    let stop_reason = if kind == Kind::Call { "tool_use" } else { "end_turn" };
                    merge(
                        &mut message,
                        json!({"id": format!("m{line}"), "model": self.model(), "stop_reason": stop_reason}),
                    );
                }
                self.claude(line, json!({"type": message["role"], "message": message, "requestRef": request}));
            }
            "codex" => self.codex("response_item", codex_item(said)),
            "pi" => self.pi(line, json!({"type": "message", "message": self.pi_message(said)})),
            "opencode" => self.opencode_message(said, json!({})),
            "copilot" => self.copilot_message(said, steers),
            "qwen-code" => self.qwen_message(said, steers),
            "gemini-cli" => self.lines.push(gemini_message(said, &self.model())),
            "acp" => self.lines.push(acp_message(said, "main")),
            _ if is_by_model => {
                let messages: Vec<_> = self.branch.context.iter().copied().map(chat_message).collect();
                self.requests += 1;
                let (body, exchange) = (json!({"model": self.model(), "messages": null}), self.requests);
                self.lines.extend([
                    json!({"type": "request", "exchange": exchange, "provider": "openai", "body": body, "messages": messages}),
                    json!({"type": "end", "outcome": "completed", "messages": [chat_message(said)]}),
                ]);
            }
            _ => {}
        }
        self.branch.context.push(said);
        self.branch.shown.push(line);
        line
    }

    /// `kept` is the place in the context from which it stays as it is.
    fn compact(&mut self, kept: Option<usize>) {
        let (boundary, line) = (self.next(), self.next());
        let mut kept = kept.map_or_else(Vec::new, |place| self.branch.context[place..].to_vec());
        let first_kept = kept.first().map(|said| said.line.to_string());
        let summary = Said { kind: Kind::Summary, line, word: line };
        match self.format {
            "claude-code" => {
                let segment = first_kept.map(|head| json!({"headUuid": head, "anchorUuid": line.to_string()}));
                let logical = self.branch.tip.take().map(|tip| tip.to_string());
                let metadata = json!({"preservedSegment": segment});
                self.claude(boundary, json!({"type": "system", "subtype": "compact_boundary", "logicalParentUuid": logical, "compactMetadata": metadata}));
                self.claude(line, json!({"type": "user", "isCompactSummary": true, "message": anthropic(summary)}));
            }
            "pi" => self.pi(line, json!({"type": "compaction", "summary": word(line), "firstKeptEntryId": first_kept, "systemMessage": system_prompt()})),
            "opencode" => {
                let request = json!({"type": "compaction", "tail_start_id": first_kept});
                self.opencode_rows(boundary, json!({"role": "user"}), request);
                let reply = Said { kind: Kind::Reply, ..summary };
                self.opencode_message(reply, json!({"summary": true, "parentID": boundary.to_string()}));
            }
            // Its summary stands for the whole history.
            "qwen-code" => {
                kept.clear();
                let payload = json!({"compressedHistory": [qwen_content(summary)]});
                self.qwen(line, json!({"type": "system", "subtype": "chat_compression", "systemPayload": payload}));
            }
            "copilot" => return self.compact_copilot(summary, kept),
            "gemini-cli" => return self.compact_gemini(summary, kept),
            _ => {
                kept.retain(|said| said.kind == Kind::Prompt);
                let history: Vec<_> = [summary].iter().chain(&kept).copied().map(codex_item).collect();
                self.codex("compacted", json!({"message": "", "replacement_history": history}));
                self.codex("turn_context", json!({"model": self.model()}));
            }
        }
        self.branch.context = [&[summary], &kept[..]].concat();
        self.branch.shown.push(line);
    }

    /// No rewind undoes it, so none goes back to a prompt before it.
    fn compact_gemini(&mut self, summary: Said, kept: Vec<Said>) {
        self.branch.context = [&[summary], &kept[..]].concat();
        let messages: Vec<_> = self.branch.context.iter().map(|&said| gemini_message(said, &self.model())).collect();
        self.lines.extend([json!({"$set": {"sessionId": "s"}}), json!({"$set": {"messages": messages}})]);
        self.branch.shown.push(summary.line);
        self.prompts.clear();
    }

    /// What it keeps is what was said after it started, which no other compaction was. Its summary quotes the prompts.
    fn compact_copilot(&mut self, summary: Said, mut kept: Vec<Said>) {
        let is_last = |place: &usize| self.lines[*place..].iter().all(|it| it["type"] != "session.compaction_complete");
        let start = kept.first().and_then(|first| self.copilot_place(first.line)).filter(is_last);
        kept.retain(|_| start.is_some());
        let start = start.unwrap_or(self.lines.len());
        self.copilot(0, "session.compaction_start", json!({}));
        self.lines[start..].rotate_right(1);
        self.copilot(0, "session.compaction_complete", json!({"success": true, "summaryContent": word(summary.word)}));
        let quoted = self.branch.asked.iter().map(|&said| Said { kind: Kind::Summary, ..said });
        self.branch.context = quoted.chain([summary]).chain(kept).collect();
        self.branch.shown.push(summary.line);
    }

    /// Only the next prompt shows which branch is live.
    fn rewind(&mut self, nth: usize) {
        let Some((line, before)) = self.prompts.drain(self.prompts.len() - 1 - nth..).next() else { return };
        match self.format {
            "codex" => self.codex("event_msg", json!({"type": "thread_rolled_back", "num_turns": nth + 1})),
            "gemini-cli" => self.lines.push(json!({"$rewindTo": line.to_string()})),
            "copilot" => self.rewind_copilot(line),
            "opencode" => self.rewind_opencode(line),
            // A request that shares nothing with the last is another conversation.
            "wire" if before.context.is_empty() => return self.prompts.clear(),
            _ => {}
        }
        self.branch = before;
        if self.format == "qwen-code" {
            let line = self.next();
            self.qwen(line, json!({"type": "system", "subtype": "rewind", "systemPayload": {}}));
        }
        self.turn(None);
    }

    /// It writes the file anew, up to the prompt `line`.
    fn rewind_copilot(&mut self, line: usize) {
        self.lines.truncate(self.copilot_place(line).unwrap());
        let last = self.lines.iter().rposition(|it| it["type"].as_str().unwrap().starts_with("session.compaction"));
        if let Some(unfinished) = last.filter(|&last| self.lines[last]["type"] == "session.compaction_start") {
            self.lines.remove(unfinished);
        }
    }

    /// It marks the session as reverted, and the next prompt deletes the messages and the mark.
    fn rewind_opencode(&mut self, line: usize) {
        self.opencode_session(Some(json!({"messageID": line.to_string()})));
        self.lines
            .extend((line..=self.count).map(|id| json!({"table": "message", "id": id.to_string(), "deleted": true})));
        self.opencode_session(None);
    }

    fn edit(&mut self) {
        let Some(place) = self.branch.context.iter().rposition(|said| said.kind == Kind::Prompt) else { return };
        let (Said { line, word: old, .. }, new) = (self.branch.context[place], self.next());
        let key = if self.format == "opencode" { "message_id" } else { "uuid" };
        if self.format == "pi" {
            self.pi(
                new,
                json!({"type": "context_edit", "targetId": line.to_string(), "replacement": {"content": word(new)}}),
            );
            self.branch.context[place].word = new;
            self.branch.shown.push(new);
        } else if let Some(first) = self.lines.iter().rfind(|it| it[key].as_str() == Some(&line.to_string())) {
            // The line or the row is written again, so the edit holds on every branch that has it.
            self.lines.push(serde_json::from_str(&first.to_string().replace(&word(old), &word(new))).unwrap());
            for branch in self.prompts.iter_mut().map(|(_, branch)| branch).chain([&mut self.branch]) {
                let words = branch.context.iter_mut().map(|said| &mut said.word).chain(&mut branch.shown);
                words.filter(|word| **word == old).for_each(|word| *word = new);
            }
        }
        self.turn(None);
    }

    fn edit_work(&mut self, nth: usize) {
        let is_work = |said: &Said| !matches!(said.kind, Kind::Prompt | Kind::Summary);
        let mut places = (0..self.branch.context.len()).rev().filter(|&place| is_work(&self.branch.context[place]));
        let Some(place) = places.nth(nth) else { return };
        let new = self.next();
        self.branch.context[place].word = new;
        let said = self.branch.context[place];
        let replacement = json!({"content": self.pi_message(said)["content"]});
        self.pi(new, json!({"type": "context_edit", "targetId": said.line.to_string(), "replacement": replacement}));
        self.turn(None);
    }

    fn sub_agent(&mut self) {
        let line = self.next();
        let said = Said { kind: Kind::Reply, line, word: line };
        match self.format {
            "claude-code" => {
                let (tip, mark) = (self.branch.tip.take(), ["isSidechain", "teamName"][line % 2]);
                let value = if mark == "teamName" { json!("team") } else { json!(true) };
                self.claude(line, json!({"type": "assistant", "message": anthropic(said), mark: value}));
                self.branch.tip = tip;
            }
            "copilot" => {
                self.copilot_message(said, false);
                self.lines.last_mut().unwrap()["agentId"] = json!("other");
            }
            "acp" => self.lines.push(acp_message(said, "other")),
            "wire" => self.lines.push(json!({"type": "other", "history": [line]})),
            _ => {}
        }
    }

    fn next(&mut self) -> usize {
        self.count += 1;
        self.count
    }

    fn model(&self) -> String {
        format!("model-{}", self.model)
    }

    fn is_after_result(&self) -> bool {
        self.branch.context.last().is_some_and(|last| matches!(last.kind, Kind::Result(_)))
    }

    fn claude(&mut self, line: usize, mut record: Value) {
        let (parent, session) =
            (self.branch.tip.replace(line).map(|it| it.to_string()), format!("session-{}", self.session));
        merge(
            &mut record,
            json!({"uuid": line.to_string(), "parentUuid": parent, "sessionId": session, "timestamp": TIME}),
        );
        self.lines.push(record);
    }

    /// Logs the request for the context so far, and returns its id.
    fn claude_request(&mut self) -> String {
        let id = format!("request-{}", self.next());
        let hashes: Vec<_> = (0..self.branch.context.len()).map(|nth| format!("{id}-{nth}")).collect();
        let blobs = hashes.iter().zip(&self.branch.context);
        self.lines.extend(
            blobs.map(|(hash, said)| json!({"type": "api-request-blob", "hash": hash, "message": anthropic(*said)})),
        );
        let params = json!({"model": self.model(), "max_tokens": 99});
        self.lines.extend([
            json!({"type": "api-request-shape", "shapeHash": "s", "shape": {"system": "Help.", "tools": [{"name": "run", "input_schema": {"type": "object"}}]}}),
            json!({"type": "api-request", "id": id, "shapeHash": "s", "params": params, "keep": 0, "tail": hashes}),
        ]);
        id
    }

    fn codex(&mut self, kind: &str, payload: Value) {
        self.lines.push(json!({"timestamp": TIME, "type": kind, "payload": payload}));
    }

    /// `line` is 0 if nothing is said in it.
    fn copilot(&mut self, line: usize, kind: &str, data: Value) {
        let parent = self.lines.last().map(|last| last["id"].clone());
        self.lines
            .push(json!({"type": kind, "data": data, "id": line.to_string(), "timestamp": TIME, "parentId": parent}));
    }

    fn copilot_place(&self, line: usize) -> Option<usize> {
        self.lines.iter().position(|it| it["id"].as_str() == Some(&line.to_string()))
    }

    fn copilot_message(&mut self, Said { kind, line, word: number }: Said, steers: bool) {
        let (text, model) = (word(number), self.model());
        let (kind, data) = match kind {
            Kind::Reply => ("assistant.message", json!({"model": model, "content": text})),
            Kind::Call => {
                let call = json!({"toolCallId": call_id(line), "name": "run", "arguments": input(number)});
                ("assistant.message", json!({"model": model, "content": "", "toolRequests": [call]}))
            }
            Kind::Result(call) => (
                "tool.execution_complete",
                json!({"toolCallId": call_id(call), "success": true, "result": {"content": text}}),
            ),
            _ if steers => ("user.message", json!({"content": text, "delivery": "steering"})),
            _ => ("user.message", json!({"content": text, "transformedContent": format!("<time/>\n\n{text}")})),
        };
        self.copilot(line, kind, data);
    }

    fn opencode_session(&mut self, revert: Option<Value>) {
        self.lines.push(json!({"table": "session", "id": format!("ses_{}", self.session), "revert": revert}));
    }

    /// A message with one part. Its `line` is also its time, by which messages are ordered.
    fn opencode_rows(&mut self, line: usize, mut message: Value, part: Value) {
        let id = line.to_string();
        message["time"] = json!({ "created": line });
        self.lines.push(json!({"table": "message", "id": id, "data": message}));
        self.lines.push(json!({"table": "part", "id": id, "message_id": id, "data": part}));
    }

    /// A result changes the rows of its call.
    fn opencode_message(&mut self, Said { kind, line, word: number }: Said, mut message: Value) {
        let reply =
            |finish| json!({"role": "assistant", "providerID": "mine", "modelID": self.model(), "finish": finish});
        let tool = |call, state| json!({"type": "tool", "callID": call_id(call), "tool": "run", "state": state});
        let text = json!({"type": "text", "text": word(number)});
        let (line, members, part) = match kind {
            Kind::Reply => (line, reply(Some("stop")), text),
            Kind::Call => (line, reply(None), tool(line, json!({"status": "running", "input": input(number)}))),
            Kind::Result(call) => {
                let state = json!({"status": "completed", "input": input(call), "output": word(number)});
                (call, reply(Some("tool-calls")), tool(call, state))
            }
            _ => (line, json!({"role": "user"}), text),
        };
        merge(&mut message, members);
        self.opencode_rows(line, message, part);
    }

    /// Its lines are linked as Claude Code's are.
    fn qwen(&mut self, line: usize, record: Value) {
        self.claude(line, record);
    }

    fn qwen_message(&mut self, said: Said, steers: bool) {
        let mut record = match said.kind {
            Kind::Reply | Kind::Call => json!({"type": "assistant", "model": self.model()}),
            Kind::Result(_) => json!({"type": "tool_result"}),
            _ if steers => json!({"type": "user", "subtype": "mid_turn_user_message"}),
            _ => json!({"type": "user"}),
        };
        record["message"] = qwen_content(said);
        self.qwen(said.line, record);
    }

    fn pi(&mut self, line: usize, mut record: Value) {
        let parent = self.branch.tip.replace(line).map(|tip| tip.to_string());
        merge(&mut record, json!({"id": line.to_string(), "parentId": parent, "timestamp": TIME}));
        self.lines.push(record);
    }

    fn pi_message(&self, Said { kind, line, word: number }: Said) -> Value {
        let text = json!([{"type": "text", "text": word(number)}]);
        let reply = |content, stop| {
            let api = ["openai-completions", "openai-responses", "anthropic-messages"][self.model % 3];
            json!({"role": "assistant", "content": content, "stopReason": stop, "api": api, "provider": "mine", "model": self.model()})
        };
        match kind {
            Kind::Reply => reply(text, "stop"),
            Kind::Call => reply(
                json!([{"type": "toolCall", "id": call_id(line), "name": "run", "arguments": input(number)}]),
                "toolUse",
            ),
            Kind::Result(call) => {
                json!({"role": "toolResult", "toolCallId": call_id(call), "content": text, "isError": false})
            }
            _ => json!({"role": "user", "content": text}),
        }
    }
}

/// The numbers of the words in `text`, each where it first stands.
pub fn words_in(text: &str) -> Vec<usize> {
    let mut found = Vec::new();
    for number in text.split('W').filter_map(|piece| piece.parse().ok()) {
        if !found.contains(&number) {
            found.push(number);
        }
    }
    found
}

fn word(number: usize) -> String {
    format!("W{number}W")
}

fn call_id(line: usize) -> String {
    format!("call_{line}")
}

fn input(number: usize) -> Value {
    json!({"command": word(number)})
}

fn system_prompt() -> Value {
    json!({"role": "system", "content": "Help.", "toolsAdded": [{"name": "run", "parameters": {"type": "object"}}]})
}

fn merge(into: &mut Value, more: Value) {
    into.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
}

fn anthropic(Said { kind, line, word: number }: Said) -> Value {
    let (role, block) = match kind {
        Kind::Call => {
            ("assistant", json!({"type": "tool_use", "id": call_id(line), "name": "run", "input": input(number)}))
        }
        Kind::Result(call) => {
            ("user", json!({"type": "tool_result", "tool_use_id": call_id(call), "content": word(number)}))
        }
        _ => (if kind == Kind::Reply { "assistant" } else { "user" }, json!({"type": "text", "text": word(number)})),
    };
    json!({"role": role, "content": [block]})
}

fn codex_item(Said { kind, line, word: number }: Said) -> Value {
    match kind {
        Kind::Call => {
            json!({"type": "function_call", "call_id": call_id(line), "name": "run", "arguments": input(number).to_string()})
        }
        Kind::Result(call) => json!({"type": "function_call_output", "call_id": call_id(call), "output": word(number)}),
        Kind::Reply => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": word(number)}]})
        }
        _ => json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": word(number)}]}),
    }
}

fn gemini_message(Said { kind, line, word: number }: Said, model: &str) -> Value {
    let mut message = match kind {
        Kind::Call => {
            json!({"type": "gemini", "model": model, "toolCalls": [{"id": call_id(line), "name": "run", "args": input(number)}]})
        }
        Kind::Result(call) => {
            json!({"type": "user", "content": [{"functionResponse": {"id": call_id(call), "name": "run", "response": {"output": word(number)}}}]})
        }
        Kind::Reply => json!({"type": "gemini", "model": model, "content": word(number)}),
        _ => json!({"type": "user", "content": [{"text": word(number)}]}),
    };
    merge(&mut message, json!({"id": line.to_string(), "timestamp": TIME}));
    message
}

fn qwen_content(Said { kind, line, word: number }: Said) -> Value {
    let part = match kind {
        Kind::Call => json!({"functionCall": {"id": call_id(line), "name": "run", "args": input(number)}}),
        Kind::Result(call) => {
            json!({"functionResponse": {"id": call_id(call), "name": "run", "response": {"output": word(number)}}})
        }
        _ => json!({"text": word(number)}),
    };
    json!({"role": if matches!(kind, Kind::Reply | Kind::Call) { "model" } else { "user" }, "parts": [part]})
}

fn acp_message(Said { kind, line, word: number }: Said, session: &str) -> Value {
    let text = json!({"type": "text", "text": word(number)});
    let update = match kind {
        Kind::Call => {
            json!({"sessionUpdate": "tool_call", "toolCallId": call_id(line), "kind": "run", "rawInput": input(number)})
        }
        Kind::Result(call) => {
            json!({"sessionUpdate": "tool_call_update", "toolCallId": call_id(call), "status": "completed", "rawOutput": word(number)})
        }
        Kind::Reply => json!({"sessionUpdate": "agent_message_chunk", "content": text}),
        _ => {
            return json!({"jsonrpc": "2.0", "id": 0, "method": "session/prompt", "params": {"sessionId": session, "prompt": [text]}});
        }
    };
    json!({"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": session, "update": update}})
}

fn chat_message(Said { kind, line, word: number }: Said) -> Value {
    let function = json!({"name": "run", "arguments": input(number).to_string()});
    match kind {
        Kind::Call => {
            json!({"role": "assistant", "tool_calls": [{"id": call_id(line), "type": "function", "function": function}]})
        }
        Kind::Result(call) => json!({"role": "tool", "tool_call_id": call_id(call), "content": word(number)}),
        _ => json!({"role": if kind == Kind::Reply { "assistant" } else { "user" }, "content": word(number)}),
    }
}
