//! Running a call with less and less memory withheld.

use std::process::Command;
use std::{env, fs, thread};

use sidelog_abi as abi;
use sidelog_testkit::{Context, Out, Reply, symbol};

const IN_CHILD: &str = "SIDELOG_CAPPED";
/// The test and the library both need a little for small things.
const LEAST_ROOM: u64 = 512 << 10;

/// Runs `test` in a process of its own, because a cap holds for a whole process and an abort ends it.
pub fn alone(test: impl FnOnce()) {
    if env::var_os(IN_CHILD).is_some() {
        if with_room(LEAST_ROOM, || Vec::<u8>::new().try_reserve(64 << 20).is_ok()) {
            return eprintln!("skipped: this system, or its emulator, does not enforce RLIMIT_AS");
        }
        return test();
    }
    let child = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
        .env(IN_CHILD, "1")
        .env("SIDELOG_LIBRARY", sidelog_testkit::library_path())
        // Memory that glibc keeps in reserve would not count against the cap.
        .envs([("MALLOC_ARENA_MAX", "1"), ("MALLOC_MMAP_THRESHOLD_", "65536")])
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&child.stderr);
    eprint!("{said}");
    assert!(child.status.success(), "{}", child.status);
    assert!(String::from_utf8_lossy(&child.stdout).contains("1 passed"));
}

/// Gives `call` more room until it succeeds. The run that is let through has the least room that the library accepts,
/// so it aborts if the library asks for too little. Until then, `cx` must not change.
pub fn squeeze(what: &str, cx: &Context, mut call: impl FnMut() -> Reply) -> Out {
    eprintln!("{what}");
    let (before, mut room) = (cx.export(), LEAST_ROOM);
    let _taken = take_free_heap();
    loop {
        let reply = with_room(room, &mut call);
        if reply.status == abi::OK {
            assert!(room > LEAST_ROOM, "{what} was never short of memory");
            return reply.out;
        }
        assert_eq!(reply.failure(abi::TOO_LARGE).reason.as_deref(), Some("out-of-memory"), "{what}");
        assert!(cx.export().bytes() == before.bytes(), "{what} was refused, but changed the state");
        room += room / 8;
    }
}

/// Calls a pure function without copying its input.
pub fn pure(name: &str, input: &str) -> Reply {
    let mut out = Out::default();
    // SAFETY: pure functions have this type, and the pointers are live.
    let status = unsafe {
        symbol::<abi::Pure>(&format!("v1_{name}")).0.unwrap()(input.as_ptr().cast(), input.len(), &mut out.0)
    };
    Reply { status, out }
}

/// Memory that earlier work has freed is still mapped, and would be room that no cap counts.
fn take_free_heap() -> Vec<Vec<u8>> {
    let mut taken = Vec::with_capacity(1 << 16);
    with_room(0, || {
        while taken.len() < taken.capacity() {
            let mut piece = Vec::new();
            let Ok(()) = piece.try_reserve_exact(8 << 10) else { break };
            taken.push(piece);
        }
    });
    taken
}

fn with_room<T>(room: u64, work: impl FnOnce() -> T) -> T {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let size = status.lines().find_map(|line| line.strip_prefix("VmSize:")).unwrap();
    let kibibytes: u64 = size.trim_end_matches("kB").trim().parse().unwrap();
    let mut usual = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live value.
    assert_eq!(unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut usual) }, 0);
    // SAFETY: the same.
    let limit = |limit| assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
    limit(libc::rlimit { rlim_cur: kibibytes * 1024 + room, ..usual });
    let result = work();
    limit(usual);
    result
}
