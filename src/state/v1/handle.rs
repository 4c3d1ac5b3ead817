//! The table of handles as release 1.0 stored it, and its conversion to version 2.
//!
//! Only logs differ. `upgrade` keeps the bytes of each log that is not DeepSeek Harness's as its origin, and `resume`
//! decodes them at every import and hands them to the file for that reader.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_bytes::Bytes;

use super::{acp, claude_code, codex};
use crate::error::{ErrorKind, Result};
use crate::log::{Draft, OpenLog};
use crate::state::v2::{self, Content, Damage, Handle, State, decode, ordered};

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Log<'a> {
    store: v2::Store<'a>,
    intake: Intake<'a>,
    file: Option<v2::File>,
    declared: Option<Format>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Intake<'a> {
    lines: v2::Lines<'a>,
    reader: Reader<'a>,
    warnings: v2::Warnings,
}

#[derive(Deserialize)]
enum Format {
    Dsh,
    ClaudeCode,
    Codex,
    Acp,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
enum Reader<'a> {
    Dsh(DshReader<'a>),
    ClaudeCode(claude_code::Reader),
    Codex(Box<codex::Reader>),
    Acp(Box<acp::Reader>),
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
enum DshReader<'a> {
    AtStart,
    Upgrading,
    Reading,
    Stopped(v2::Failure<'a>),
    Refused(v2::Failure<'a>),
}

/// The same state as version 2 stores it.
pub fn upgrade(cbor: &[u8]) -> Result<State<'_>> {
    let State::<Log> { last_id, handles, subscriptions } = decode(cbor)?;
    let bytes = bytes_of_handles(cbor).map_err(|error| ErrorKind::BadInput.because(error))?;
    let handles = handles.into_iter().map(|(id, handle)| {
        let handle = match handle {
            Handle::Log(log) => Handle::Log(Box::new(log.upgrade(bytes.get(&id).copied().unwrap_or_default()))),
            Handle::Live(live) => Handle::Live(live),
            Handle::Display(display) => Handle::Display(display),
            Handle::Bus(bus) => Handle::Bus(bus),
            Handle::History(history) => Handle::History(history),
            Handle::Poisoned => Handle::Poisoned,
        };
        (id, handle)
    });
    Ok(State { last_id, handles: ordered(handles), subscriptions })
}

/// Gives the empty `log` the events, the warnings and the reader of the handle whose bytes are `origin`.
pub fn resume(origin: &[u8], log: &mut OpenLog) -> Result<()> {
    let foreign = || ErrorKind::BadInput.because("a log's origin is not a log of its format");
    let Handle::<Log>::Log(old) = decode(origin)? else { return Err(foreign()) };
    let Log { store, intake: Intake { reader, warnings, .. }, .. } = *old;
    if reader.format().name() != log.format.name() {
        return Err(foreign());
    }
    let (old, fresh) = (store.restore()?, log.format.reader());
    log.reading.store.header = old.header.clone();
    let draft = &mut Draft { source: &log.source, store: &mut log.reading.store, max_bytes: usize::MAX };
    log.reading.reader = match reader {
        Reader::Dsh(_) => return Err(foreign()),
        Reader::ClaudeCode(reader) => reader.resume(old.header.json(), fresh, draft),
        Reader::Codex(reader) => reader.resume(old.dsh.events().into(), draft),
        Reader::Acp(reader) => reader.resume(old.dsh.events().into(), draft),
    };
    log.reading.warnings = warnings.restore();
    Ok(())
}

impl<'a> Log<'a> {
    fn upgrade(self, bytes: &'a [u8]) -> v2::Log<'a> {
        let Self { store, intake: Intake { lines, reader, warnings }, file, declared } = self;
        let format = reader.format().name();
        let content = match reader {
            Reader::Dsh(reader) => Content::Events { store, warnings, damage: reader.damage() },
            _ => Content::Source {
                origin: Some(Bytes::new(bytes)),
                text: Vec::new().into(),
                numbers: Vec::new(),
                overlong: BTreeMap::new(),
                events: crc32fast::hash(store.text),
            },
        };
        v2::Log { thread: None, recording: None, format, declared: declared.map(Format::name), file, lines, content }
    }
}

impl Format {
    fn name(self) -> &'static str {
        match self {
            Self::Dsh => "dsh",
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Acp => "acp",
        }
    }
}

impl Reader<'_> {
    fn format(&self) -> Format {
        match self {
            Self::Dsh(_) => Format::Dsh,
            Self::ClaudeCode(_) => Format::ClaudeCode,
            Self::Codex(_) => Format::Codex,
            Self::Acp(_) => Format::Acp,
        }
    }
}

impl<'a> DshReader<'a> {
    fn damage(self) -> Option<Damage<'a>> {
        match self {
            Self::AtStart | Self::Upgrading | Self::Reading => None,
            Self::Stopped(error) => Some(Damage { error, is_fatal: false }),
            Self::Refused(error) => Some(Damage { error, is_fatal: true }),
        }
    }
}

/// The CBOR of each handle. Version 1 gives every map its length.
fn bytes_of_handles(cbor: &[u8]) -> std::result::Result<BTreeMap<u64, &[u8]>, minicbor::decode::Error> {
    let (mut decoder, mut handles) = (minicbor::Decoder::new(cbor), BTreeMap::new());
    for _ in 0..decoder.map()?.unwrap_or(0) {
        if decoder.str()? != "handles" {
            decoder.skip()?;
            continue;
        }
        for _ in 0..decoder.map()?.unwrap_or(0) {
            let (id, start) = (decoder.u64()?, decoder.position());
            decoder.skip()?;
            handles.insert(id, &cbor[start..decoder.position()]);
        }
    }
    Ok(handles)
}
