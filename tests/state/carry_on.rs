//! A script that is cut by a swap at any step goes on as if it had run here from its start.

use serde_json::json;
use sidelog_abi::{BAD_INPUT, INTERNAL, UNSUPPORTED};
use sidelog_testkit::Context;

use crate::cbor;
use crate::play::{Player, Script, Step};
use crate::recording::{Recording, checksum, fixture, record, recordings, version_written};
use crate::scripts;

/// Words that the reader of version 1 skipped, with a warning, so that its state never had them. By script.
const LOST_BY_VERSION_1: [(&str, &str); 1] = [("codex, restless", "c1out")];

/// The words that the scripts mark with `#`, in the last probe: for a log, the messages that a model sees.
fn words(answer: &str) -> Vec<&str> {
    let marked = answer.lines().last().unwrap().split('#').skip(1);
    marked.map(|rest| rest.split(|c: char| !c.is_alphanumeric()).next().unwrap()).collect()
}

/// The scripts that this release answers differently from the one that recorded them, because a reader was corrected.
/// Each has its fixture, its name, and the checksum of all that this release answers from every cut. Change one only
/// when you know why the answers changed.
const CORRECTED: &[(&str, &str, u32)] = &[
    ("v1", "claude-code", 0xed5ebd26),
    ("v1", "codex", 0x85d016dd),
    ("v1", "acp", 0x12428a81),
    ("v1", "claude-code, reused uuids", 0x5fbae136),
    ("v1", "codex, restless", 0x6a2c25b4),
    ("v1", "acp, restless", 0xb508a8d0),
    ("v1", "codex, with 900 bytes of damage", 0xaf106668),
    ("v1", "claude-code, from a file", 0x63d6871e),
    ("v1", "codex, from a file", 0x631efc4f),
    ("v1", "acp, from a file", 0x52cd0758),
    ("v2", "claude-code, by way of version 1", 0xd280ac92),
    ("v2", "codex, by way of version 1", 0xcd43b94f),
    ("v2", "acp, by way of version 1", 0xaa0a686c),
    // Text beside a result was the client's, and a note that was added to an abandoned branch did not revive it.
    ("v2", "claude-code", 0xe4965f5b),
    ("v2", "claude-code, from a file", 0xfa1daf50),
    // A reply without token counts had `"usage": null`, a rewind undid a compaction, and a cancelled turn stayed open.
    ("release-1.1.0", "gemini-cli, log 6", 0x33b4ef82),
    ("release-1.1.0", "gemini-cli, log 7", 0x518e86db),
    // An edit of a message that a compaction had summarised took the summary's place.
    ("release-1.1.0", "pi, log 8", 0xfe63decd),
    // `log_info` had no `busy`.
    ("release-1.1.0", "wire, log 10", 0x3e41f400),
    ("release-1.1.0", "wire, log 11", 0x2fb77668),
    ("release-1.1.0", "wire, log 12", 0xf6a79251),
    ("release-1.1.0", "wire, log 13", 0x8463909a),
    ("release-1.1.0", "wire, log 14", 0x74fec207),
];

/// What the host sees when `state`, which was exported after the step `cut`, is imported and the script goes on.
fn answers_from(script: &Script, cut: usize, state: &[u8]) -> Vec<String> {
    let mut player = Player::resume(script, cut, state).unwrap();
    let mut answers = vec![player.probe()];
    for (nth, step) in script.steps[cut + 1..].iter().enumerate() {
        // What was migrated has to survive this release's own exports, before and after it has grown.
        if nth < 2 {
            player.swap();
        }
        answers.push(player.take(step));
    }
    answers
}

/// Every answer must be the recorded one, or else the one that `CORRECTED` pins. Either way, no word may be lost.
fn check(name: &str) {
    let mut changed = Vec::new();
    for Recording { script, states, answers: recorded } in &fixture(name) {
        let whole = Player::new(script);
        let uncut: Vec<_> = script.steps.iter().map(|step| whole.take(step)).collect();
        let (mut all, mut is_as_recorded) = (uncut.clone(), checksum(&uncut) == *recorded);
        for (cut, state) in states.iter().enumerate() {
            let answers = answers_from(script, cut, state);
            is_as_recorded &= answers[0] == uncut[cut].split_once('\n').unwrap().1 && answers[1..] == uncut[cut + 1..];
            let [found, wanted] = [&answers, &uncut].map(|answers| {
                let is_lost = |word: &&str| name == "v1" && LOST_BY_VERSION_1.contains(&(&script.name, word));
                words(answers.last().unwrap()).into_iter().filter(|word| !is_lost(word)).collect::<Vec<_>>()
            });
            assert_eq!(found, wanted, "{}, cut after step {cut}", script.name);
            all.extend(answers);
        }
        let pinned = CORRECTED.iter().find(|it| (it.0, it.1) == (name, &script.name)).map(|it| it.2);
        if pinned != (!is_as_recorded).then(|| checksum(&all)) {
            changed.push(format!("({name:?}, {:?}, {:#010x}),", script.name, checksum(&all)));
        }
    }
    assert!(changed.is_empty(), "the answers of these scripts have changed:\n{}", changed.join("\n"));
}

#[test]
fn version_1_carries_on_from_every_step() {
    check("v1");
}

#[test]
fn version_2_carries_on_from_every_step() {
    check("v2");
}

#[test]
fn a_log_of_every_format_from_release_1_1_carries_on_from_every_line() {
    check("release-1.1.0");
}

/// No release has exported a thread yet, so this build's own states stand in for a fixture.
#[test]
fn a_thread_carries_on_from_every_step() {
    let Recording { script, states, .. } = record(scripts::thread());
    let whole = Player::new(&script);
    let uncut: Vec<_> = script.steps.iter().map(|step| whole.take(step)).collect();
    assert!(!uncut.iter().any(|answer| answer.starts_with("error")), "{uncut:#?}");
    assert!(["#parent", "#first", "#result", "#second"].iter().all(|word| uncut.last().unwrap().contains(word)));
    for (cut, state) in states.iter().enumerate() {
        assert_eq!(answers_from(&script, cut, state)[1..], uncut[cut + 1..], "cut after step {cut}");
    }
}

#[test]
fn the_version_that_is_written_has_a_fixture() {
    assert_eq!(cbor::version(&recordings(version_written())[0].states[0]), version_written());
}

/// The state of a Codex log with one prompt, in which the field whose path ends in `name` is `value`.
fn log_with(name: &str, value: impl serde::Serialize) -> Vec<u8> {
    let cx = Context::default();
    let line = json!({"type": "response_item", "payload": {"type": "message", "role": "user", "content": "Hello"}});
    cx.open("log_open", json!({"format": "codex"})).call("log_append", format!("{line}\n")).bytes();
    let state = cx.export();
    let field = cbor::fields(state.bytes()).into_iter().find(|field| field.path.ends_with(name)).unwrap();
    cbor::spliced(state.bytes(), vec![(field.value, cbor::encode(value))])
}

#[test]
fn a_reader_that_makes_other_events_of_the_same_lines_tells_the_host_once() {
    let cx = Context::default();
    cx.import(&log_with("Source.events", 7)).bytes();
    let cx = cx.swapped_into(Context::default());
    let append = || cx.handle(1).call("log_append", "").json();
    assert_eq!([append(), append()], [0, 3].map(|kept| json!({"events": 3, "kept": kept})));
}

#[test]
fn a_log_whose_parts_do_not_fit_together_is_refused() {
    let origin = serde_bytes::Bytes::new(b"\x01");
    for state in [log_with("numbers", [1, 2]), log_with("format", "dsh"), log_with("origin", origin)] {
        Context::default().import(&state).failure(BAD_INPUT);
    }
    Context::default().import(&log_with("format", "of-a-later-release")).failure(UNSUPPORTED);
}

/// No input makes a release panic, so no script can leave such a handle.
#[test]
fn a_poisoned_handle_stays_poisoned() {
    for version in [1, 2] {
        let state = &recordings(version)[0].states[0];
        let handles = cbor::fields(state).into_iter().find(|field| field.path == "handles").unwrap();
        let poisoned = std::collections::BTreeMap::from([(1, "Poisoned")]);
        let cx = Context::default();
        cx.import(&cbor::spliced(state, vec![(handles.value, cbor::encode(poisoned))])).bytes();
        cx.swapped_into(Context::default()).handle(1).call("log_info", "").failure(INTERNAL);
    }
}

/// Only a context that has no callback leaves one, so here a held subscription's notice is made a started one's.
#[test]
fn a_notice_of_overflow_that_was_waiting_is_delivered() {
    for version in [1, 2] {
        let recordings = recordings(version);
        let Recording { script, states, .. } = recordings.iter().find(|it| it.script.name.starts_with("bus")).unwrap();
        let (cut, state) = (states.len() - 3, &states[states.len() - 3]);
        let place = |name| cbor::fields(state).into_iter().find(|field| field.path.ends_with(name)).unwrap().value;
        let (held, started) = (place("overflowed_held"), place("overflowed_started"));
        let edits = vec![(held.clone(), state[started.clone()].to_vec()), (started, state[held].to_vec())];
        let player = Player::resume(script, cut, &cbor::spliced(state, edits)).unwrap();
        let answer = player.take(&Step::Call(2, "bus_start".into(), Vec::new().into()));
        assert!(answer.contains(r#"3: {\"overflow\":true,\"after\":40}"#), "{answer}");
    }
}
