//! Measuring this process's memory, on Linux with glibc.

use std::fs;

/// All that `malloc` has handed out, whether or not it has been touched.
pub fn allocated_mb() -> f64 {
    // SAFETY: this only reads the allocator's counters.
    let heap = unsafe { libc::mallinfo2() };
    (heap.uordblks + heap.hblkhd) as f64 / 1e6
}

/// How far the process's peak rises above where it was, during `work`.
pub fn peak_rise_mb(work: impl FnOnce()) -> f64 {
    reset_peak();
    let before = peak_mb();
    work();
    peak_mb() - before
}

/// Brings the process's peak down to what it has in use.
pub fn reset_peak() {
    // SAFETY: this only returns free pages to the system.
    unsafe { libc::malloc_trim(0) };
    fs::write("/proc/self/clear_refs", "5").unwrap();
}

fn peak_mb() -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1e3
}
