//! The fixtures, and the making of one.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use sidelog_testkit::{Context, root};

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

fn path(version: u8) -> PathBuf {
    root().join(format!("tests/state/v{version}.zst"))
}

pub fn recordings(version: u8) -> Vec<Recording> {
    minicbor_serde::from_slice(&zstd::decode_all(&*fs::read(path(version)).unwrap()).unwrap()).unwrap()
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

#[test]
#[ignore = "it makes the fixture of the library's version"]
fn record() {
    let record = |script: Script| {
        let player = Player::new(&script);
        let (answers, states): (Vec<_>, _) =
            script.steps.iter().map(|step| (player.take(step), player.export().into())).unzip();
        Recording { answers: checksum(&answers), states, script }
    };
    let (mut made, path): (Vec<_>, _) = (scripts::all().into_iter().map(record).collect(), path(version_written()));
    if version_written() > 1 {
        let has_origin = |old: &Recording| ["claude-code", "codex", "acp"].contains(&&*old.script.name);
        made.extend(recordings(1).into_iter().filter(has_origin).map(migrated));
    }
    assert!(!path.exists(), "a fixture is never made again");
    fs::write(path, zstd::encode_all(&*cbor::encode(made), 12).unwrap()).unwrap();
}
