//! A script that is cut by a swap at any step goes on as if it had run here from its start.

use serde_json::json;
use sidelog_abi::{BAD_INPUT, INTERNAL, UNSUPPORTED};
use sidelog_testkit::Context;

use crate::cbor;
use crate::play::{Player, Step};
use crate::recording::{Recording, checksum, recordings, version_written};

/// Words that the reader of version 1 skipped, with a warning, so that its state never had them. By script.
const LOST_BY_VERSION_1: [(&str, &str); 1] = [("codex, restless", "c1out")];

/// The words that the scripts mark with `#`, in the last probe: for a log, the messages that a model sees.
fn words(answer: &str) -> Vec<&str> {
    let marked = answer.lines().last().unwrap().split('#').skip(1);
    marked.map(|rest| rest.split(|c: char| !c.is_alphanumeric()).next().unwrap()).collect()
}

/// Every answer must be the same, unless this release has corrected how the script is read. The part that the earlier
/// release read then stays as that one read it, and it is the conversation's words that must come out the same.
fn check(version: u8) {
    for Recording { script, states, answers: recorded } in &recordings(version) {
        let whole = Player::new(script);
        let expected: Vec<_> = script.steps.iter().map(|step| whole.take(step)).collect();
        let is_exact = checksum(&expected) == *recorded && !(script.only_words && version == 1);
        if checksum(&expected) != *recorded {
            eprintln!("version {version}, {}: this release reads it differently; comparing words", script.name);
        }
        for (cut, state) in states.iter().enumerate() {
            let place = format!("{}, cut after step {cut}", script.name);
            let mut player = Player::resume(script, cut, state).expect(&place);
            let mut answer = player.probe();
            if is_exact {
                assert_eq!(answer, expected[cut].split_once('\n').unwrap().1, "{place}");
            }
            for (at, step) in script.steps.iter().enumerate().skip(cut + 1) {
                // What was migrated has to survive this release's own exports, before and after it has grown.
                if at <= cut + 2 {
                    player.swap();
                }
                answer = player.take(step);
                if is_exact {
                    assert_eq!(answer, expected[at], "{place}, at step {at}");
                }
            }
            let [found, wanted] = [&answer, expected.last().unwrap()].map(|answer| {
                let is_lost = |word: &&str| version == 1 && LOST_BY_VERSION_1.contains(&(&script.name, word));
                words(answer).into_iter().filter(|word| !is_lost(word)).collect::<Vec<_>>()
            });
            assert_eq!(found, wanted, "{place}");
        }
    }
}

#[test]
fn version_1_carries_on_from_every_step() {
    check(1);
}

#[test]
fn version_2_carries_on_from_every_step() {
    check(2);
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
