//! Real processes that write to one session and are killed at random.
//!
//! Writers report each step on a pipe that they share, so the order of its lines is an order in time.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::child;
use crate::store::Store;

const ID: &str = "web:chat";
const LARGEST: usize = 2 << 20;

fn random(seed: impl Hash, below: usize) -> usize {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    hasher.finish() as usize % below
}

/// The text of the record `name`, whose length follows from its name. A quarter of them are megabytes long.
fn text_of(name: &str) -> String {
    let padding = if random(name, 4) == 0 { LARGEST - random((name, 0), LARGEST / 2) } else { random((name, 0), 5000) };
    format!("{name} {}", "x".repeat(padding))
}

fn report(step: &str, name: &str) {
    io::stderr().write_all(format!("{step} {name}\n").as_bytes()).unwrap();
}

fn append(store: &Store, record: &str, name: &str) {
    let input =
        format!(r#"{{"sessionId":"{ID}","record":"{record}","opts":{{"text":"{}","attachments":[]}}}}"#, text_of(name));
    report("appending", name);
    store.call("append", input).bytes();
    report("appended", name);
}

/// Plays `role` until killed. A rewinder adds a second turn and takes it back, again and again.
fn write_for_ever(role: &str, dir: &Path) {
    let store = Store::at(dir);
    for number in 0.. {
        let name = format!("{role}/{number:06}");
        if !role.starts_with("rewinder") {
            append(&store, "assistant", &name);
            continue;
        }
        store.append(ID, "editMarker", json!({"originalText": name}));
        // With a line between the marker and its message, the rewind must copy the file.
        if random(&name, 3) > 0 {
            append(&store, "assistant", &name);
        }
        append(&store, "user", "doomed");
        append(&store, "assistant", "doomed-reply");
        report("rewinding", &name);
        assert!(store.rewind(ID, 1).json().is_object());
        report("rewound", &name);
    }
}

/// Starts two writers and, soon after their `count`th report of `step`, kills them. Returns all their reports.
fn run_and_kill(store: &Store, roles: [String; 2], (step, count): (&str, usize)) -> Vec<String> {
    let (reader, writer) = io::pipe().unwrap();
    let start = |role| child::command(role, &store.dir).stdout(Stdio::null()).stderr(writer.try_clone()?).spawn();
    let writers = roles.each_ref().map(|role| start(role).unwrap());
    drop(writer);
    let (mut lines, mut reports, mut seen) = (BufReader::new(reader).lines().map(Result::unwrap), Vec::new(), 0);
    for line in lines.by_ref() {
        seen += usize::from(line.starts_with(step));
        let failed = line.contains("panicked");
        reports.push(line);
        if seen == count || failed {
            break;
        }
    }
    let endings = [0, 1].into_iter().zip(writers).map(|(index, mut writer)| {
        thread::sleep(Duration::from_micros(random((&roles, index), 4000) as u64));
        writer.kill().unwrap();
        writer.wait().unwrap().code()
    });
    let endings: Vec<_> = endings.collect();
    reports.extend(lines);
    // A signal leaves no code. Windows gives 1, where a panic would give 101.
    assert_eq!(endings, [cfg!(windows).then_some(1); 2], "{reports:#?}");
    reports
}

/// The session's events and their names, checked to be whole and in each writer's order.
fn read(store: &Store) -> (Vec<Value>, Vec<String>) {
    let Value::Array(events) = store.on("get", ID).json()["events"].take() else { panic!("the history is gone") };
    let mut names: Vec<String> = Vec::new();
    for text in events.iter().map(|event| event["text"].as_str().unwrap()) {
        let name = text.split_once(' ').unwrap().0;
        assert!(text == text_of(name), "{name} is damaged");
        let writer = name.split('/').next().unwrap();
        let previous = names.iter().rfind(|earlier| earlier.split('/').next() == Some(writer));
        assert!(previous.is_none_or(|previous| previous.as_str() < name), "{name} follows {previous:?}");
        names.push(name.into());
    }
    (events, names)
}

/// The acknowledged records that no rewind was entitled to: those not written while a doomed turn was there.
fn must_survive(reports: &[String]) -> BTreeSet<&str> {
    let (mut doomed, mut under_way, mut safe) = (false, BTreeSet::new(), BTreeSet::new());
    for report in reports {
        match report.split_once(' ').unwrap() {
            ("appending", "doomed") => (doomed, under_way) = (true, BTreeSet::new()),
            ("rewound", _) => doomed = false,
            ("appending", name) if !doomed => _ = under_way.insert(name),
            ("appended", name) => safe.extend(under_way.take(name)),
            _ => {}
        }
    }
    safe
}

#[track_caller]
fn assert_nothing_lost(reports: &[String], names: &[String]) {
    let lost: Vec<_> =
        must_survive(reports).into_iter().filter(|name| !names.iter().any(|kept| kept == name)).collect();
    assert!(lost.is_empty(), "lost {lost:?}");
}

#[test]
fn every_acknowledged_record_survives_two_killed_writers() {
    if let Some((role, dir)) = child::role() {
        return write_for_ever(&role, &dir);
    }
    for session in 0..4 {
        // Later writers go on from whatever the killed ones left.
        let (store, mut reports) = (Store::new(), Vec::new());
        for round in 0..3 {
            let roles = ["one", "two"].map(|writer| format!("{writer}-{session}-{round}"));
            reports.extend(run_and_kill(&store, roles, ("appending", 6 + random((session, round), 8))));
        }
        assert_nothing_lost(&reports, &read(&store).1);
        let interrupted =
            reports.iter().filter(|line| line.starts_with("appending")).count() - must_survive(&reports).len();
        assert!(store.on("skipped", ID).json().as_array().unwrap().len() <= interrupted);
    }
}

#[test]
fn a_killed_rewind_has_either_happened_or_not() {
    if let Some((role, dir)) = child::role() {
        return write_for_ever(&role, &dir);
    }
    for round in 0..16 {
        let store = Store::new();
        store.say(ID, &text_of("first"));
        let roles = ["rewinder", "appender"].map(|writer| format!("{writer}-{round}"));
        let reports = run_and_kill(&store, roles, ("rewinding", 1 + random(round, 3)));

        let (events, names) = read(&store);
        assert_eq!(names[0], "first");
        assert_nothing_lost(&reports, &names);
        let doomed = events.iter().find(|event| event["type"] == "user" && event["turnIndex"] == 1);
        assert!(doomed.is_none_or(|doomed| doomed["edited"].is_object()), "only the marker was removed");
        store.say(ID, &text_of("next"));
        let next = read(&store).0.pop().unwrap();
        assert!(next["text"] == text_of("next"));
        let last_step = reports.iter().rfind(|line| line.contains("doomed") || line.contains("rewinder")).unwrap();
        if last_step.starts_with("rewinding") {
            assert_eq!(doomed.is_some(), names.iter().any(|name| name == "doomed-reply"));
            assert!(next["edited"].is_null(), "only the marker was kept");
        }
        store.on("clear", ID).bytes();
        assert_eq!(store.files(), [""; 0]);
    }
}
