//! What the fuzz targets share.
//!
//! Most inputs are scripts: each line is either a call, such as `bus_emit {"t":"chunk","text":"a"}`, or a line of the
//! data under test. So a finding can be read, and the mutator can work on JSON values instead of bytes. No input ever
//! chooses a path: logs and histories stay in one scratch folder.
//!
//! # Targets
//!
//! `fuzz/run SECONDS TARGET` runs one target. Stable Rust will do. AddressSanitizer, debug assertions and overflow
//! checks are on; the sanitizer sees the Rust code, not Zstandard's C.
//!
//! | Target | Input |
//! | --- | --- |
//! | `dsh`, `formats`, `files`, `wire` | Log lines, whole files and SDK traffic; then forks, views, written sessions and side requests |
//! | `thread` | Questions, replies and results in a side thread, whose file is also cut and gains lines of any kind |
//! | `side`, `display`, `replay`, `history`, `provider` | Sequences of calls in each area, and history files |
//! | `state` | Exported state, with its checksum mended; then calls on every imported handle |
//!
//! They start from the golden cases, the tests' logs and streams, `fuzz/seeds/` and the corpus, if it is there. A fault
//! is any of these:
//!
//! - a crash, a hang, runaway memory, the status `INTERNAL`, or a result that is not JSON;
//! - state that a failed call changes, other than a thread's, or that does not come back the same from an export and an
//!   import;
//! - a log that depends on where its bytes were cut;
//! - a request made by the library that `check_request` faults.
//!
//! A fault's input is left in `fuzz/artifacts/`. Keep a small reproducer of each in `tests/fuzz/`.

pub mod host;
pub mod logs;
pub mod mutate;
pub mod requests;
pub mod script;
pub mod seeds;

/// Declares a target whose inputs are lines of JSON, given the functions that make its seeds and that run one input.
#[macro_export]
macro_rules! json_target {
    ($seeds:expr, $run:expr) => {
        libfuzzer_sys::fuzz_target!(init: $crate::start($seeds), |input: &[u8]| $run(input));
        libfuzzer_sys::fuzz_mutator!(|input: &mut [u8], len: usize, max_len: usize, seed: u32| {
            $crate::mutate::in_place(input, len, max_len, seed, $crate::mutate::lines)
        });
        libfuzzer_sys::fuzz_crossover!(|input: &[u8], donor: &[u8], out: &mut [u8], seed: u32| {
            $crate::mutate::cross(input, donor, out, seed)
        });
    };
}

/// Prepares the process, and writes a target's seeds into the folder `SIDELOG_FUZZ_SEEDS` if that is set.
pub fn start(seeds: fn() -> Vec<Vec<u8>>) {
    // On its first call the library silences its own panics. The fuzzer's hook is wanted instead: it says where.
    let hook = std::panic::take_hook();
    host::Host::new();
    std::panic::set_hook(hook);

    if let Some(folder) = std::env::var_os("SIDELOG_FUZZ_SEEDS") {
        for (nth, seed) in seeds().iter().enumerate() {
            std::fs::write(std::path::Path::new(&folder).join(nth.to_string()), seed).unwrap();
        }
    }
}
