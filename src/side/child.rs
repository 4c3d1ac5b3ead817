//! A new side thread as a log file that DeepSeek Harness can load.

use super::fork::Fork;
use super::thread;
use crate::json::{Encode, Json, object};
use crate::log::Events;
use crate::model::{Kind, Settings};
use crate::{clock, platform};

/// The lines of the child's log: a header, the seed, the descriptor that makes it a side thread, and the fork marker.
pub fn child_log(header: Json<'_>, events: Events<'_>, id: Option<&str>, question: Option<&str>) -> Vec<u8> {
    let [version, parent, cwd, depth] = header.pick(["version", "id", "cwd", "delegationDepth"]);
    let version = version.count().unwrap_or_else(|| implied_version(events));

    let mut fork = Fork::of(events, &[]);
    let kept = events.until(fork.keep);
    fork.push(Kind::Descriptor, descriptor(events, question));
    let seed_length = fork.keep + fork.append.len();
    fork.push(Kind::EndSeed, object! { "inherited": (version >= 2).then_some(true) });

    let header = object! {
        "type": "session",
        "version": version,
        "id": id.map_or_else(new_id, str::to_owned),
        "createdAt": clock::now(),
        "cwd": cwd,
        "parentSession": parent,
        "seedLength": (version < 2).then_some(seed_length),
        "isSeeded": (version >= 2).then_some(true),
        "origin": "subagent",
        "delegationDepth": depth.count().unwrap_or(0) + 1,
        "agentPreset": thread::preset_id(header, events),
    };
    let mut file = Vec::new();
    let mut write_line = |line: &dyn Encode| {
        line.encode(&mut file);
        file.push(b'\n');
    };
    write_line(&header);
    kept.since(0).for_each(|event| write_line(&event));
    fork.append.iter().for_each(|event| write_line(event));
    file
}

fn new_id() -> String {
    format!("side-{:016x}", platform::random())
}

fn descriptor<'a>(events: Events<'a>, question: Option<&str>) -> impl Encode + use<'a> {
    let earlier = events.last(&[Kind::Descriptor]).map(|event| event.dsh_data()).unwrap_or_default();
    let Settings { provider, model, .. } = events.settings();
    object! {
        // The version is the host's own, so follow a descriptor that it wrote if there is one.
        "version": earlier.get("version").count().unwrap_or(2),
        "mode": "continuable",
        "provider": "sidechat",
        "label": question.map_or_else(|| thread::NEW_THREAD_TITLE.into(), thread::label),
        "agentProvider": provider,
        "agentModel": model,
    }
}

/// The oldest format version that could have written the events of a log with no header.
fn implied_version(events: Events<'_>) -> u64 {
    let data_of = |kind| events.last(&[kind]).map(|event| event.dsh_data());
    let has_tool_role = data_of(Kind::ToolResult).is_some_and(|data| data.get("message").get("role").is("tool"));
    if has_tool_role || data_of(Kind::DeveloperMessage).is_some() {
        4
    } else if data_of(Kind::SystemMessage).is_some() {
        3
    } else if data_of(Kind::AssistantMessage).is_some_and(|data| data.has("stream")) {
        2
    } else {
        0
    }
}
