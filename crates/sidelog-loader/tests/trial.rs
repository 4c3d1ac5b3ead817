//! The process in which a build is tried out.

mod common;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use common::*;
use sidelog_loader::{Options, Plugin};
use sidelog_testkit::{Program, compiler, library_path};

#[test]
fn threads_that_hold_the_linkers_lock_do_not_hold_up_a_trial() {
    let other = c_library(compiler("c99").args(["-x", "c", "include/sidelog.h"]));
    let (plugin, done) = (load(), AtomicBool::new(false));
    let swaps: Vec<_> = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(SeqCst) {
                // SAFETY: the library has no code.
                unsafe { libloading::Library::new(&*other) }.unwrap();
            }
        });
        let swaps = (0..5).map(|_| swap(&plugin, library_path())).collect();
        done.store(true, SeqCst);
        swaps
    });
    assert!(swaps.iter().all(Result::is_ok), "{swaps:?}");
}

#[test]
fn a_timeout_of_zero_skips_the_trial() {
    let fails_its_trial = shim(r#"if (getenv("SIDELOG_PROBE")) abort()"#);
    let load = |probe_timeout| {
        let mut options = Options::default();
        options.probe_timeout = probe_timeout;
        // SAFETY: the library is sound in this process.
        unsafe { Plugin::load_with(&fails_its_trial, options) }
    };
    load(Options::default().probe_timeout).unwrap_err();
    load(Duration::ZERO).unwrap();
}

#[test]
fn a_loader_inside_a_shared_library_never_runs_the_hosts_main_again() {
    let interpreter = Program::build("c99", "crates/sidelog-loader/tests/common/interpreter.c", &[]);
    let extension = example_library("extension");
    let outcome = |build: &Path| {
        let run = interpreter.command().arg(&extension).arg(build).output().unwrap();
        let starts = String::from_utf8_lossy(&run.stderr).lines().filter(|&line| line == "main").count();
        assert!(run.status.success() && starts == 1, "{run:?}");
        String::from_utf8(run.stdout).unwrap()
    };
    let (sound, broken) = (outcome(library_path()), outcome(&shim("abort()")));
    if cfg!(target_os = "linux") {
        assert!(sound == "loaded\n" && broken.starts_with("Crashed"), "{sound}{broken}");
    } else {
        assert!([&sound, &broken].iter().all(|told| told.contains("`probe_timeout` of zero")), "{sound}{broken}");
    }
}
