//! The fixtures, and the making of one.

use std::ffi::{CStr, c_char};
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use sidelog_testkit::{Context, root, symbol};

use crate::play::{Player, Script};
use crate::{cbor, scripts};

#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub script: Script,
    /// The state after each step.
    pub states: Vec<ByteBuf>,
    /// A checksum of all that the release answered.
    pub answers: u32,
}

fn path(fixture: &str) -> PathBuf {
    root().join(format!("tests/state/{fixture}.zst"))
}

/// The recordings of every kind of handle in the state's format `version`.
pub fn recordings(version: u8) -> Vec<Recording> {
    fixture(&format!("v{version}"))
}

pub fn fixture(name: &str) -> Vec<Recording> {
    minicbor_serde::from_slice(&zstd::decode_all(&*fs::read(path(name)).unwrap()).unwrap()).unwrap()
}

pub fn checksum(answers: &[String]) -> u32 {
    crc32fast::hash(answers.concat().as_bytes())
}

pub fn version_written() -> u8 {
    cbor::version(Context::default().export().bytes())
}

/// The script of `old`, with states that came through version 1 a step earlier.
fn migrated(old: Recording) -> Recording {
    let Recording { mut script, states, answers } = old;
    let state_after = |step: usize| {
        let cut = step.saturating_sub(1);
        let player = Player::resume(&script, cut, &states[cut]).unwrap();
        if step > cut {
            player.take(&script.steps[step]);
        }
        player.export().into()
    };
    let states = (0..states.len()).map(state_after).collect();
    script.name += ", by way of version 1";
    Recording { script, states, answers }
}

pub fn record(script: Script) -> Recording {
    let player = Player::new(&script);
    let (answers, states): (Vec<_>, _) =
        script.steps.iter().map(|step| (player.take(step), player.export().into())).unzip();
    Recording { answers: checksum(&answers), states, script }
}

fn save(fixture: &str, recordings: Vec<Recording>) {
    assert!(!path(fixture).exists(), "a fixture is never made again");
    fs::write(path(fixture), zstd::encode_all(&*cbor::encode(recordings), 12).unwrap()).unwrap();
}

#[test]
#[ignore = "it makes the fixture of the library's version"]
fn record_version() {
    let mut made: Vec<_> = scripts::all().into_iter().map(record).collect();
    if version_written() > 1 {
        let has_origin = |old: &Recording| ["claude-code", "codex", "acp"].contains(&&*old.script.name);
        made.extend(recordings(1).into_iter().filter(has_origin).map(migrated));
    }
    save(&format!("v{}", version_written()), made);
}

#[test]
#[ignore = "it makes the fixture of the library's release"]
fn record_release() {
    // SAFETY: this is the function's type, and it returns a string that lives as long as the library.
    let release = unsafe { CStr::from_ptr(symbol::<extern "C" fn() -> *const c_char>("version")()) };
    save(&format!("release-{}", release.to_str().unwrap()), scripts::every_format().into_iter().map(record).collect());
}
