//! What Linux's `/proc` shows: who waits for a lock, what is open, and how much is read.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ScopedJoinHandle};
use std::{fs, panic};

use sidelog_abi::{BAD_HANDLE, IO};
use sidelog_testkit::Context;

use crate::child::alone;
use crate::store::{Store, assert_io, user};

/// Returns once `call` is waiting for the lock on `path`.
fn until_it_waits<T>(call: &ScopedJoinHandle<'_, T>, path: &Path) {
    let inode = format!(":{} ", fs::metadata(path).unwrap().ino());
    while !fs::read_to_string("/proc/locks").unwrap().lines().any(|line| line.contains("->") && line.contains(&inode)) {
        assert!(!call.is_finished(), "the call did not wait");
        thread::yield_now();
    }
}

fn read_locked(path: &Path) -> fs::File {
    let file = fs::File::open(path).unwrap();
    file.lock_shared().unwrap();
    file
}

/// Whether `work` returns in a forked child, without a panic and before an alarm ends the child.
fn works_in_a_fork(work: impl FnOnce()) -> bool {
    let mut status = -1;
    // SAFETY: `status` is valid for writing. The child runs only `work`, and the allocator survives a fork.
    unsafe {
        match libc::fork() {
            0 => {
                libc::alarm(60);
                libc::_exit(panic::catch_unwind(panic::AssertUnwindSafe(work)).is_err().into())
            }
            child => libc::waitpid(child, &mut status, 0),
        };
    }
    status == 0
}

/// The `/proc` entries of the descriptors that this process has on files in `dir`.
fn descriptors(dir: &Path) -> Vec<String> {
    let all = fs::read_dir("/proc/self/fd").unwrap().map(Result::unwrap);
    let inside = all.filter(|fd| fs::read_link(fd.path()).is_ok_and(|file| file.starts_with(dir)));
    inside.map(|fd| fs::read_to_string(format!("/proc/self/fdinfo/{}", fd.file_name().display())).unwrap()).collect()
}

#[test]
fn clearing_and_closing_let_go_of_files() {
    let store = Store::new();
    store.say("a", "a");
    store.say("b", "b");
    store.on("clear", "a").bytes();
    assert_eq!(descriptors(&store.dir).len(), 1);
    store.cx.handle(store.handle).call("close", "").bytes();
    assert_eq!(descriptors(&store.dir).len(), 0);
}

/// Descriptors that share a lock also share a position, so the parent's must not move when the child writes.
#[test]
fn a_forked_child_does_not_share_its_parents_lock() {
    alone(|dir| {
        let store = Store::at(dir);
        store.say("s", "parent");
        let before = descriptors(dir);
        assert!(works_in_a_fork(|| store.say("s", "child")));
        assert_eq!(descriptors(dir), before);
        assert_eq!(store.texts("s"), ["parent", "child"]);
    });
}

#[test]
fn a_forked_child_can_use_and_swap_a_store_that_another_thread_was_using() {
    alone(|dir| {
        let (store, path) = (Store::at(dir), dir.join("s.jsonl"));
        store.say("s", "a");
        let held = read_locked(&path);
        thread::scope(|scope| {
            until_it_waits(&scope.spawn(|| store.say("s", "b")), &path);
            let worked = works_in_a_fork(|| {
                store.say("child", "c");
                assert!(works_in_a_fork(|| store.say("child", "d")));
                store.cx.swapped_into(Context::default());
            });
            held.unlock().unwrap();
            assert!(worked);
        });
        assert_eq!([store.texts("s"), store.texts("child")], [["a", "b"], ["c", "d"]]);
    });
}

#[test]
fn no_call_hangs_in_a_child_whatever_the_parents_threads_were_doing() {
    alone(|dir| {
        let (store, stop) = (Store::at(dir), AtomicBool::new(false));
        let cx = &store.cx;
        let (busy, idle) = (cx.open("log_open", "").id, cx.open("bus_open", "").id);
        let open_and_close = || _ = cx.open("bus_open", "").call("close", "").bytes();
        let read_busy = || _ = cx.handle(busy).call("log_events", "").bytes();
        thread::scope(|scope| {
            for work in [&open_and_close as &(dyn Fn() + Sync), &read_busy] {
                let stop = &stop;
                scope.spawn(move || {
                    while !stop.load(Ordering::Relaxed) {
                        work();
                    }
                });
            }
            let in_child = || {
                open_and_close();
                cx.handle(idle).call("bus_info", "").bytes();
                assert!([0, BAD_HANDLE].contains(&cx.handle(busy).call("log_events", "").status));
                store.say("s", "child");
            };
            let all_worked = (0..100).all(|_| works_in_a_fork(in_child));
            stop.store(true, Ordering::Relaxed);
            assert!(all_worked);
        });
        assert_eq!(store.texts("s").len(), 100);
    });
}

#[test]
fn the_hosts_own_fork_handlers_may_use_a_store() {
    static STORE: OnceLock<Store> = OnceLock::new();
    extern "C" fn note() {
        STORE.get().inspect(|store| store.say("s", "noted"));
    }
    alone(|dir| {
        // Before the library's, so that they run while it holds other threads back.
        // SAFETY: the handler is valid for as long as the process lives.
        unsafe { libc::pthread_atfork(Some(note), Some(note), Some(note)) };
        let store = STORE.get_or_init(|| Store::at(dir));
        assert!(works_in_a_fork(|| {}));
        assert_eq!(store.texts("s"), ["noted"; 3]);
    });
}

#[cfg(target_env = "gnu")]
#[test]
fn a_fork_after_the_library_is_unloaded_calls_nothing_in_it() {
    use std::ffi::CString;
    use std::{mem, ptr};

    use sidelog_abi::{Buf, Pure};

    alone(|_| {
        let path = sidelog_testkit::library_path().to_str().unwrap();
        // SAFETY: the function has this type and takes a zeroed buffer, and nothing of the library is used afterwards.
        unsafe {
            let library = libc::dlopen(CString::new(path).unwrap().as_ptr(), libc::RTLD_NOW);
            let call: Pure = mem::transmute(libc::dlsym(library, c"sidelog_v1_capabilities".as_ptr()));
            let mut out: Buf = mem::zeroed();
            assert_eq!(call.0.unwrap()(ptr::null(), 0, &mut out), 0);
            libc::dlclose(library);
        }
        assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains(path));
        assert!(works_in_a_fork(|| {}));
    });
}

#[test]
fn an_append_that_waited_for_the_lock_goes_to_the_file_that_replaced_its_own() {
    let store = Store::holding(user("old"));
    let path = store.dir.join("s.jsonl");
    // A second name keeps the old file linked, as a backup does.
    fs::hard_link(&path, store.dir.join("backup")).unwrap();
    let held = fs::File::open(&path).unwrap();
    held.lock().unwrap();
    thread::scope(|scope| {
        let appender = scope.spawn(|| store.say("s", "waited"));
        until_it_waits(&appender, &path);
        store.write("new", user("new"));
        fs::rename(store.dir.join("new"), &path).unwrap();
        held.unlock().unwrap();
    });
    assert_eq!(store.texts("s"), ["new", "waited"]);
}

#[test]
fn a_new_reader_does_not_pass_a_writer_that_waits() {
    let store = Store::holding(user("a"));
    let (other, path) = (Store::at(&store.dir), store.dir.join("s.jsonl"));
    other.say("other", "a");
    thread::scope(|scope| {
        let earlier_reader = read_locked(&path);
        until_it_waits(&scope.spawn(|| store.say("s", "b")), &path);
        assert_eq!(other.texts("other"), ["a"]);
        let reader = scope.spawn(|| other.texts("s"));
        until_it_waits(&reader, &store.dir.join("s~.wait"));
        earlier_reader.unlock().unwrap();
        assert_eq!(reader.join().unwrap(), ["a", "b"]);
    });
    assert_eq!(store.files(), ["other.jsonl", "s.jsonl"]);
}

/// NFS refuses an exclusive lock on any other.
#[test]
fn a_clear_locks_a_descriptor_that_is_open_for_writing() {
    let store = Store::holding(user("a"));
    let path = store.dir.join("s.jsonl");
    thread::scope(|scope| {
        let _held = read_locked(&path);
        until_it_waits(&scope.spawn(|| store.on("clear", "s").text()), &path);
        let flags = |info: &String| i32::from_str_radix(info.split_whitespace().nth(3).unwrap(), 8).unwrap();
        assert!(descriptors(&path).iter().any(|info| flags(info) & libc::O_ACCMODE == libc::O_RDWR));
    });
}

#[test]
fn an_append_does_not_read_a_large_first_message_again() {
    let bytes_read = || {
        let counts = fs::read_to_string("/proc/thread-self/io").unwrap();
        counts.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap()
    };
    // More sessions than are kept open: a claimed file, overflow files, and one that no id has claimed.
    let (store, large) = (Store::new(), "x".repeat(200_000));
    let ids: Vec<_> = "_:/;,!?*+=".chars().map(|mark| format!("a{mark}b")).chain(["c_d".into()]).collect();
    store.write("c_d.jsonl", user(&large));
    for text in [&large, "second"] {
        ids.iter().for_each(|id| store.say(id, text));
    }
    let before = bytes_read();
    ids.iter().for_each(|id| store.say(id, "third"));
    assert!(bytes_read() - before < large.len());
}

/// Makes this thread's calls of `fsync` fail as on a bad disk. An emulator refuses to.
fn break_fsync() -> bool {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_fsync as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EIO as u32, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let filter = libc::sock_fprog { len: 4, filter: steps.as_mut_ptr() };
    // SAFETY: `filter` and its steps are valid for reading.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64) == 0
            && libc::prctl(libc::PR_SET_SECCOMP, u64::from(libc::SECCOMP_MODE_FILTER), &filter) == 0
    }
}

#[test]
fn a_flush_that_the_disk_failed_never_succeeds_on_a_second_try() {
    let mut store = Store::new();
    store.say("s", "a");
    let failed_flush = || break_fsync().then(|| store.call("flush", "").status);
    let Some(status) = thread::scope(|scope| scope.spawn(failed_flush).join().unwrap()) else {
        return eprintln!("skipped: this system has no seccomp filters");
    };
    assert_eq!(status, IO);
    store.cx = store.cx.swapped_into(Context::default());
    store.say("s", "b");
    assert_io(store.call("flush", ""), &store.dir);

    let new = Store::at(&store.dir);
    new.say("s", "c");
    assert_eq!(new.call("flush", "").text(), "null");
}
