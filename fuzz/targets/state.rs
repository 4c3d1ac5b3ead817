//! Importing state that has been tampered with, and using whatever is accepted.
//!
//! An input is the CBOR body of an export, then a script to run on its handles. The checksum is added here, so
//! that mutations get past it.

#![no_main]

use std::path::Path;

use ciborium::Value;
use fastrand::Rng;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use sidelog_fuzz::host::Host;
use sidelog_fuzz::script::{FILE, SCRATCH, Session, append, empty_scratch, lines};
use sidelog_fuzz::{logs, mutate, seeds};

fuzz_target!(init: sidelog_fuzz::start(half_run_scripts), |input: &[u8]| run(input));
fuzz_mutator!(|input: &mut [u8], len: usize, max_len: usize, seed: u32| {
    mutate::in_place(input, len, max_len, seed, mutated)
});

const MAGIC: &[u8] = b"sidelog state\n";
/// The versions that a body is tried as. The last is the one that the library writes.
const VERSIONS: [u32; 2] = [1, 2];
const VERSION_1_STATE: &[u8] = include_bytes!("../../tests/abi/v1/state.bin");

const INTEGERS: [u64; 12] =
    [0, 1, 2, 3, 100, 1 << 24, 1 << 29, u32::MAX as u64, (1 << 53) - 1, i64::MAX as u64, u64::MAX - 1, u64::MAX];

/// A call of each kind of handle. Those for another kind only fail.
const CALLS: &str = r#"log_info
log_refresh
wire_request {"provider":"openai","request":{"messages":[{"role":"user","content":"q"}]}}
thread_read {"exchange":2,"end":true}
thread_next {"exchange":2}
thread_ask {"question":"Why?"}
live_chunks {"sessionId":"s"}
display_note_gap
display_blocks
bus_attach {"after":0}
bus_emit {"t":"chunk","text":"a"}
bus_take 1
bus_take 3
bus_start 2
history_flush"#;

/// The other targets' scripts, each as the state after its first half, and then its second half.
fn half_run_scripts() -> Vec<Vec<u8>> {
    let few_dsh = seeds::dsh().into_iter().step_by(20).collect();
    let scripts = [
        few_dsh,
        seeds::formats(),
        seeds::wire(),
        seeds::thread(),
        seeds::side(),
        seeds::display(),
        seeds::replay(),
        seeds::history(),
    ];
    let half_run = |script: Vec<u8>| {
        let lines: Vec<_> = lines(&script).collect();
        let (first, second) = lines.split_at(lines.len() / 2);
        let mut session = Session { host: Host::new(), handle: 0 };
        empty_scratch();
        play(&mut session, first.iter().copied());
        (session.handle > 0).then(|| [body(&session.host.export()), &second.join(&b'\n')].concat())
    };
    scripts
        .concat()
        .into_iter()
        .chain([FOLLOWING.into()])
        .filter_map(half_run)
        .chain([body(VERSION_1_STATE).into()])
        .collect()
}

const FOLLOWING: &str = r#"history_open
{"type":"turn/start","seq":0,"time":1,"data":{"turn":1}}
log_open {"path":""}
log_refresh
log_info
"#;

/// Runs a script whose data lines go to its log, or else to the file.
fn play<'a>(session: &mut Session, script: impl Iterator<Item = &'a [u8]>) {
    for line in script.filter(|line| !line.is_empty()) {
        let data = [line, b"\n"].concat();
        if !session.call(line) && session.host.call(session.handle, "log_append", &data).is_err() {
            append(&FILE, &data);
        }
    }
}

fn run(input: &[u8]) {
    let script = decoded(input).map_or(&[][..], |(_, script)| script);
    let Some(mut host) = imported(&input[..input.len() - script.len()]) else { return };
    host.swap();

    // The paths in the state are anyone's now, so no handle is used before they are ours again.
    let (mut state, _) = decoded(body(&host.export())).unwrap();
    confine(&mut state);
    let handles = get(&state, "handles").and_then(Value::as_map).unwrap();
    let mut session = Session { host: imported(&encoded(&state)).unwrap(), handle: 0 };
    if handles.iter().any(|(_, handle)| handle.as_text() == Some("Poisoned")) {
        return;
    }
    empty_scratch();
    for handle in handles.iter().map(|(id, _)| id.deserialized().unwrap()) {
        session.handle = handle;
        play(&mut session, lines(script).chain(lines(CALLS.as_bytes())));
        logs::survey(&session.host, handle, input.len());
    }
    session.host.swap();
}

fn confine(value: &mut Value) {
    let path = |path: &Path| Value::serialized(path.as_os_str()).unwrap();
    let Value::Map(members) = value else { return };
    for (key, value) in members {
        let is_path = get(value, "Unix").is_some_and(Value::is_array);
        match key.as_text() {
            Some("dir") if is_path => *value = path(&SCRATCH),
            _ if is_path => *value = path(&FILE),
            Some("unsynced") if value.is_array() => *value = Value::Array(vec![path(&FILE)]),
            _ => confine(value),
        }
    }
}

/// One change to a value of the state, or to the script.
fn mutated(input: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let (mut state, script) = decoded(input)?;
    if rng.u8(..5) == 0 {
        return Some([encoded(&state), mutate::lines(script, rng)?].concat());
    }
    let donor = somewhere(&mut state, rng).clone();
    let place = somewhere(&mut state, rng);
    match place {
        _ if rng.u8(..10) == 0 => *place = donor,
        Value::Null => *place = rng.choice([0.into(), "".into(), "1".into(), Value::Array(vec![])])?,
        Value::Bool(flag) => *flag = !*flag,
        Value::Integer(number) if rng.bool() => *number = (i128::from(*number) + rng.i128(-3..=3)).try_into().ok()?,
        Value::Integer(number) if rng.u8(..8) == 0 => *number = i64::MIN.into(),
        Value::Integer(number) => *number = rng.choice(INTEGERS)?.into(),
        Value::Text(text) => *text = String::from_utf8(mutated_text(text.as_bytes(), rng)?).ok()?,
        Value::Bytes(bytes) => *bytes = mutated_text(bytes, rng)?,
        Value::Array(items) => reshuffle(items, rng)?,
        Value::Map(members) => reshuffle(members, rng)?,
        _ => return None,
    }
    Some([&encoded(&state), script].concat())
}

fn mutated_text(text: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    // As an item of an array, a string or a number is a value like any other.
    let mutated = mutate::lines(&[b"[", text, b"]"].concat(), rng)?;
    let inner = mutated.strip_prefix(b"[").and_then(|mutated| mutated.strip_suffix(b"]"));
    Some(inner.unwrap_or_default().to_vec())
}

/// Removes, repeats or moves an item.
fn reshuffle<T: Clone>(items: &mut Vec<T>, rng: &mut Rng) -> Option<()> {
    let (from, to) = (rng.choice(0..items.len())?, rng.usize(..items.len()));
    let item = if rng.u8(..3) == 0 { items[from].clone() } else { items.remove(from) };
    if rng.bool() {
        items.insert(to, item);
    }
    Some(())
}

/// A value in `root`, or a key that is a number. Each is as likely as any other.
fn somewhere<'a>(root: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let count = {
        let mut pending = vec![&mut *root];
        std::iter::from_fn(|| descend(&mut pending)).count()
    };
    let mut pending = vec![root];
    for _ in 0..rng.usize(..count) {
        descend(&mut pending);
    }
    pending.pop().unwrap()
}

/// Replaces the last of `pending` by what it holds.
fn descend(pending: &mut Vec<&mut Value>) -> Option<()> {
    match pending.pop()? {
        Value::Array(items) => pending.extend(items),
        Value::Map(members) => {
            for (key, value) in members {
                pending.extend(key.is_integer().then_some(key));
                pending.push(value);
            }
        }
        _ => {}
    }
    Some(())
}

fn body(state: &[u8]) -> &[u8] {
    &state[MAGIC.len() + 4..state.len() - 4]
}

fn imported(body: &[u8]) -> Option<Host> {
    VERSIONS.into_iter().rev().find_map(|version| Host::import(&sealed(version, body)).ok())
}

fn sealed(version: u32, body: &[u8]) -> Vec<u8> {
    let mut state = [MAGIC, &version.to_le_bytes(), body].concat();
    state.extend(crc32fast::hash(&state).to_le_bytes());
    state
}

fn encoded(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).unwrap();
    bytes
}

/// The value that `bytes` start with, and the rest of them.
fn decoded(mut bytes: &[u8]) -> Option<(Value, &[u8])> {
    Some((ciborium::from_reader(&mut bytes).ok()?, bytes))
}

fn get<'a>(map: &'a Value, key: &str) -> Option<&'a Value> {
    map.as_map()?.iter().find(|(name, _)| name.as_text() == Some(key)).map(|(_, value)| value)
}
