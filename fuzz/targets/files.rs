//! Log files: recognising them, gzip and Zstandard, and following one that grows or is cut.
//!
//! An input is a file. Its checksum decides whether it is compressed first, and where it is cut.

#![no_main]

use std::fs;
use std::io::Read;

use fastrand::Rng;
use sidelog_fuzz::host::Host;
use sidelog_fuzz::script::{FILE, append, empty_scratch, member};
use sidelog_fuzz::{json_target, logs, seeds};

json_target!(plain_and_compressed, run);

fn plain_and_compressed() -> Vec<Vec<u8>> {
    seeds::files().into_iter().flat_map(|log| [frames(&log, 1000), gzipped(&log), log]).collect()
}

fn frames(text: &[u8], frame_len: usize) -> Vec<u8> {
    text.chunks(frame_len).flat_map(|piece| zstd::bulk::compress(piece, 1).unwrap()).collect()
}

fn gzipped(text: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    flate2::read::GzEncoder::new(text, flate2::Compression::fast()).read_to_end(&mut file).unwrap();
    file
}

fn run(input: &[u8]) {
    let mut rng = Rng::with_seed(crc32fast::hash(input).into());
    let file = if rng.u8(..4) == 0 { frames(input, rng.usize(200..4000)) } else { input.to_vec() };
    let (head, tail) = file.split_at(rng.usize(..=file.len()));
    let (mut host, options) = (Host::new(), serde_json::json!({"path": *FILE}).to_string());

    empty_scratch();
    append(&FILE, head);
    let followed = host.open("log_open", &options);
    host.swap();
    append(&FILE, tail);
    let whole = host.open("log_open", &options);

    if let Ok(followed) = followed {
        let refreshed = host.call(followed, "log_refresh", "");
        // A whole object at the end of a file is taken for a line, so damage that follows it can read differently.
        let is_sound = |log: &&u64| member(&host.call(**log, "log_info", "").unwrap(), "warnings") == Some("[]");
        if let (Ok(_), Some(whole)) = (refreshed, whole.as_ref().ok().filter(is_sound)) {
            let events = |log| host.call(log, "log_events", "");
            assert_eq!(events(followed), events(*whole), "the events depend on the cut at {}", head.len());
        }
    }
    let excerpt = serde_json::json!({"path": *FILE, "from": "context", "until": rng.bool().then_some(head.len())});
    if let Ok(log) = host.open("log_open", &excerpt.to_string()) {
        _ = host.call(log, "log_refresh", "");
        logs::survey(&host, log, rng.usize(..));
    }
    if let Ok(log) = whole {
        logs::survey(&host, log, rng.usize(..));
        fs::write(&*FILE, head).unwrap();
        _ = host.call(log, "log_refresh", "");
        _ = host.call(log, "log_info", "");
    }
}
