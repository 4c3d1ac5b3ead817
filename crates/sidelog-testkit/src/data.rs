//! Test data: golden vectors, the recorded corpus and seeded generators.

use std::io::Write;
use std::path::{self, Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, io};

use proptest::test_runner::{Config, RngSeed};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tempfile::{NamedTempFile, TempPath};

/// The root of the repository.
pub fn root() -> &'static Path {
    crate::watchdog::watch();
    // A path from a cross-build on Linux lacks its drive.
    static CRATE: LazyLock<PathBuf> = LazyLock::new(|| path::absolute(env!("CARGO_MANIFEST_DIR")).unwrap());
    CRATE.ancestors().nth(2).unwrap()
}

/// `path` with its links resolved, as a program that works there would record it.
pub fn real_path(path: &Path) -> PathBuf {
    let resolved = path.canonicalize().unwrap();
    resolved.to_str().unwrap().trim_start_matches(r"\\?\").into()
}

/// The sample log, from the root of the repository.
pub const SAMPLE: &str = "examples/sample.jsonl";

/// The text of [`SAMPLE`].
pub fn sample() -> String {
    fs::read_to_string(root().join(SAMPLE)).unwrap()
}

/// The format and the text of each of the project's own logs. Every format has at least one.
pub fn own_logs() -> Vec<(String, String)> {
    let composed = fs::read_dir(root().join("tests/logs")).unwrap().filter_map(|file| {
        let name = file.unwrap().file_name().into_string().unwrap();
        let format = name.strip_suffix(".jsonl")?.split('.').next()?;
        Some((format.to_owned(), format!("tests/logs/{name}")))
    });
    let recorded = [("dsh", SAMPLE), ("acp", "tests/import/acp/traffic.jsonl"), ("wire", "tests/wire/v1.jsonl")];
    let paths = composed.chain(recorded.map(|(format, path)| (format.into(), path.into())));
    let mut logs: Vec<_> =
        paths.map(|(format, path)| (format, fs::read_to_string(root().join(path)).unwrap())).collect();
    logs.sort();
    logs
}

/// A file that holds `bytes`, and is removed when its path drops.
pub fn file_of(bytes: impl AsRef<[u8]>) -> TempPath {
    let path = NamedTempFile::new().unwrap().into_temp_path();
    fs::write(&path, bytes).unwrap();
    path
}

/// One golden case.
#[derive(Deserialize)]
pub struct Vector {
    /// What it pins.
    pub name: String,
    /// The operation under test.
    pub op: String,
    /// Raw, because key order matters and some hold unpaired surrogates.
    pub input: Box<RawValue>,
    /// The right result.
    pub expected: Value,
}

/// The cases of `tests/vectors/<area>.jsonl`.
pub fn vectors(area: &str) -> Vec<Vector> {
    let text = fs::read_to_string(root().join(format!("tests/vectors/{area}.jsonl"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A folder of the corpus of other people's recordings, which is not part of the repository.
///
/// Without `SIDELOG_CORPUS` this says that the test is skipped and returns `None`; in CI it fails.
pub fn corpus(folder: &str) -> Option<PathBuf> {
    let path =
        env::var_os("SIDELOG_CORPUS").map_or_else(|| root().join("../shared/corpus"), PathBuf::from).join(folder);
    if path.is_dir() {
        return Some(path);
    }
    skip(&format!("no corpus at {} (set SIDELOG_CORPUS)", path.display()));
    None
}

/// The library of release 1.0. Without `SIDELOG_LIBRARY_1_0` this skips the test, as [`corpus`] does.
pub fn first_release() -> Option<PathBuf> {
    if !cfg!(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")) {
        say_skipped("release 1.0 was only for x86-64 Linux with glibc");
        return None;
    }
    let path = env::var_os("SIDELOG_LIBRARY_1_0").map(PathBuf::from);
    if path.is_none() {
        skip("no 1.0 library (run .ci/first-release, and set SIDELOG_LIBRARY_1_0)");
    }
    path
}

fn skip(why: &str) {
    assert!(env::var_os("CI").is_none(), "CI may not skip this test: {why}");
    say_skipped(why);
}

fn say_skipped(why: &str) {
    // Straight to the stream, because the test harness hides what a passing test prints.
    let _ = writeln!(io::stderr(), "skipped {}: {why}", std::thread::current().name().unwrap_or(""));
}

/// Settings for a property test that tries the same `cases` on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0x51DE_1065), failure_persistence: None, ..Config::default() }
}
