//! Swaps that take effect, and swaps that are refused.

mod common;

use std::fs;
use std::sync::mpsc;
use std::time::Duration;

use common::*;
use serde_json::json;
use sidelog_loader::{Options, Plugin, Reason};
use sidelog_testkit::{compiler, library_path};

fn load_with(change: impl FnOnce(&mut Options)) -> sidelog_loader::Result<Plugin> {
    let mut options = Options::default();
    change(&mut options);
    // SAFETY: the library is our own.
    unsafe { Plugin::load_with(library_path(), options) }
}

#[test]
fn a_new_build_takes_effect_on_handles_opened_before_it() {
    let plugin = load();
    let (log, path) = (sample_log(&plugin), file_of(shouting_build()));
    assert!(!is_shouting(&log));
    let report = swap(&plugin, &path).unwrap();
    assert_eq!([report.from, report.to], [env!("CARGO_PKG_VERSION"); 2]);
    assert!(is_shouting(&log));

    // Overwriting the file in place harms nothing, and the same path gives the new code.
    fs::write(&path, fs::read(library_path()).unwrap()).unwrap();
    assert!(is_shouting(&log));
    swap(&plugin, &path).unwrap();
    assert!(!is_shouting(&log));
}

#[test]
fn each_bad_build_is_refused_by_name_and_the_old_one_carries_on() {
    let real = fs::read(library_path()).unwrap();
    let half = &real[..real.len() / 2];
    let other_library = c_library(compiler("c99").args(["-x", "c", "include/sidelog.h"]));
    let missing = file_of("");
    fs::remove_file(&missing).unwrap();
    // A DLL ends in padding.
    let last_byte = real.iter().rposition(|&byte| byte != 0 || !cfg!(windows)).unwrap();
    let [aborted, exited, faulted] = match cfg!(windows) {
        true => ["exit code: 3", "exit code: 0", "0xc0000005"],
        false => ["SIGABRT", "exit status: 0", "SIGSEGV"],
    };
    let candidates = [
        (missing, Reason::Io, "os error 2"),
        (file_of(""), Reason::Incomplete, "cut short"),
        (file_of(half), Reason::Incomplete, "cut short"),
        (file_of(&real[..last_byte]), Reason::Incomplete, "cut short"),
        (file_of([half, &vec![0; real.len() - half.len()]].concat()), Reason::Incomplete, "still being written"),
        (file_of("This is a text file, and no library."), Reason::NotSidelog, "not a shared library"),
        (other_library, Reason::NotSidelog, "does not export sidelog_get_api"),
        (shim("api->major = 2"), Reason::WrongMajor, "major version 1"),
        (shim(r#"use_layout("changed_layout")"#), Reason::WrongLayout, "`context_import`"),
        (shim("api->constants = NULL"), Reason::WrongLayout, "slot 8 of its table is empty"),
        (shim("api->size = 24"), Reason::WrongLayout, "24 bytes"),
        (shim("abort()"), Reason::Crashed, aborted),
        (shim("_exit(0)"), Reason::Crashed, exited),
        (shim("layout = (void *)8"), Reason::Crashed, faulted),
        (shim("api->state_version = 0"), Reason::StateRefused, "up to format 0"),
        (shim("api->context_import = fail_import"), Reason::StateRefused, "the state is damaged"),
        (shim("api->context_import = skip_import"), Reason::StateLost, "not the state that it was given"),
    ];
    let plugin = load();
    let log = sample_log(&plugin);
    let before = log.events(()).unwrap().to_string();
    for (path, reason, cause) in candidates {
        let error = swap(&plugin, &path).unwrap_err();
        assert!(error.reason() == reason && error.to_string().contains(cause), "{reason:?}: {error:?}");
        assert_eq!(error.path(), Some(&*path));
        assert_eq!(log.events(()).unwrap().to_string(), before);
    }
}

#[test]
fn a_build_that_hangs_is_refused() {
    let mut options = Options::default();
    options.probe_timeout = Duration::from_millis(200);
    // SAFETY: the library only ever runs in the probe.
    let refused = unsafe { Plugin::load_with(shim("for (;;) sleep(1)"), options) };
    assert_eq!(refused.unwrap_err().reason(), Reason::Hung);
}

#[test]
fn an_older_plugin_is_refused_and_a_newer_one_may_have_more_slots() {
    let plugin = load();
    let log = sample_log(&plugin);
    let error = swap(&plugin, shim("api->size -= sizeof(void *)")).unwrap_err();
    assert!(error.reason() == Reason::WrongLayout && error.to_string().contains("older than this loader"), "{error:?}");

    swap(&plugin, shim("api->size = sizeof table; api->minor++; table.later_slot = api->constants")).unwrap();
    assert!(!is_shouting(&log));
}

#[test]
fn copies_leave_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let plugin = load_with(|options| options.copy_dir = folder.path().into()).unwrap();
    swap(&plugin, library_path()).unwrap();
    swap(&plugin, shim("abort()")).unwrap_err();
    // Windows cannot remove the copy that is serving.
    assert_eq!(fs::read_dir(&folder).unwrap().count(), usize::from(cfg!(windows)));
    drop(plugin);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
#[cfg(unix)]
fn a_folder_in_which_others_could_replace_the_copy_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    let refused = load_with(|options| options.copy_dir = folder.path().into()).unwrap_err();
    assert!(refused.to_string().contains("other users could replace it"), "{refused}");
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "it has no list of mappings to read")]
fn old_builds_stay_mapped_only_if_unloading_is_off() {
    for (unload, copies) in [(true, if cfg!(target_env = "musl") { 3 } else { 1 }), (false, 3)] {
        let folder = tempfile::tempdir().unwrap();
        let plugin = load_with(|options| (options.unload, options.copy_dir) = (unload, folder.path().into())).unwrap();
        (0..2).for_each(|_| drop(swap(&plugin, library_path()).unwrap()));
        assert_eq!(mapped_copies(folder.path()), copies);
    }
}

#[test]
fn the_limit_on_input_survives_a_swap() {
    let plugin = load_with(|options| options.max_bytes = Some(8)).unwrap();
    let log = plugin.open_log(()).unwrap();
    swap(&plugin, library_path()).unwrap();
    assert_eq!(log.append("123456789").unwrap_err().reason(), Reason::TooLarge);
}

#[test]
fn a_listener_can_swap() {
    let (plugin, (sent, heard)) = (load(), mpsc::channel());
    let (bus, log, inner) = (plugin.open_bus(()).unwrap(), sample_log(&plugin), plugin.clone());
    let _subscription =
        bus.subscribe(move |_| sent.send(swap(&inner, file_of(shouting_build())).is_ok()).unwrap()).unwrap();
    bus.emit(json!({"t": "chunk", "text": "x"})).unwrap();
    assert!(heard.try_recv().unwrap() && is_shouting(&log));
}

#[test]
fn the_watcher_swaps_a_finished_file_and_reports_a_broken_one() {
    let (plugin, folder, (sent, heard)) = (load(), tempfile::tempdir().unwrap(), mpsc::channel());
    let (log, path) = (sample_log(&plugin), folder.path().join("libsidelog.so"));
    // SAFETY: the test writes every version of the file.
    let watcher = unsafe { plugin.watch(&path, move |swap| sent.send(swap).unwrap()) }.unwrap();
    fs::write(&path, "").unwrap();
    assert_eq!(heard.recv().unwrap().unwrap_err().reason(), Reason::Incomplete);
    fs::write(&path, shouting_build()).unwrap();
    heard.iter().find(Result::is_ok);
    assert!(is_shouting(&log));
    drop(watcher);
    assert!(heard.iter().all(|swap| swap.is_ok()), "the thread has ended, so this does too");
}
