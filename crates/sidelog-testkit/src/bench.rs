//! Timing and reporting for the benchmarks.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use libloading::Library;
use sidelog_abi as abi;

use crate::{Handle, Out, root, symbol};

/// How many timed runs follow the warm-up, on each side of a comparison.
pub const RUNS: usize = 9;

/// The median of [`RUNS`] runs of `work` after one to warm up, in milliseconds.
pub fn median_ms(mut work: impl FnMut()) -> f64 {
    work();
    median((0..RUNS).map(|_| time_ms(&mut work)).collect())
}

/// One run of `work`, in milliseconds.
pub fn time_ms(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

/// The middle of `samples`.
pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Runs `benches/node/<script>` on the file `input`. The script prints its own median, in milliseconds.
pub fn node_ms(script: &str, input: &Path) -> f64 {
    let run = Command::new("node").arg(root().join("benches/node").join(script)).arg(input).output();
    let run = run.expect("the benchmark needs `node` for its baselines");
    assert!(run.status.success(), "{script}: {}", String::from_utf8_lossy(&run.stderr));
    String::from_utf8(run.stdout).unwrap().trim().parse().unwrap()
}

/// The pure function `name` as a host calls it: looked up once, with one buffer for every call.
pub fn pure_fn(name: &str) -> impl FnMut(&[u8]) + use<> {
    // SAFETY: pure functions have this type.
    calling(unsafe { symbol(&format!("v1_{name}")) })
}

/// The same of another build, which stays loaded.
pub fn pure_fn_of(library: &Path, name: &str) -> impl FnMut(&[u8]) + use<> {
    // SAFETY: the library is a build of our own, in which pure functions have this type.
    calling(unsafe {
        *Box::leak(Box::new(Library::new(library).unwrap())).get(format!("sidelog_v1_{name}").as_bytes()).unwrap()
    })
}

fn calling(function: abi::Pure) -> impl FnMut(&[u8]) {
    let (function, mut out) = (function.0.unwrap(), Out::default());
    // SAFETY: the pointers are live.
    move |input| succeed(&mut out, |out| unsafe { function(input.as_ptr().cast(), input.len(), out) })
}

/// The method `name` of `handle`, likewise.
pub fn method_fn<'a>(handle: Handle<'a>, name: &str) -> impl FnMut(&[u8]) + use<'a> {
    // SAFETY: methods have this type.
    let (function, mut out) = (unsafe { symbol::<abi::Method>(&format!("v1_{name}")) }.0.unwrap(), Out::default());
    move |input| {
        // SAFETY: the pointers are live.
        succeed(&mut out, |out| unsafe { function(handle.cx.raw, handle.id, input.as_ptr().cast(), input.len(), out) })
    }
}

fn succeed(out: &mut Out, call: impl FnOnce(*mut abi::Buf) -> i32) {
    assert_eq!(call(&mut out.0), abi::OK, "{}", String::from_utf8_lossy(out.bytes()));
}

/// What a ratio is meant to be.
#[derive(Clone, Copy)]
pub enum Target {
    /// The baseline divided by our figure is at least this.
    Faster(f64),
    /// Our figure divided by the baseline is at most this.
    Within(f64),
    /// The ratio is only reported.
    None,
}

/// Prints the head of a Markdown table of [`report`]s.
pub fn heading(title: &str) {
    println!("\n### {title}\n\n| Measure | sidelog | Baseline | Ratio | Target |\n| --- | --- | --- | --- | --- |");
}

/// Prints a row that compares our figure with a named baseline, both in `unit`.
pub fn report(measure: &str, unit: &str, ours: f64, (baseline_name, baseline): (&str, f64), target: Target) {
    let verdict = |met| if met { "met" } else { "**missed**" };
    let (ratio, target) = match target {
        Target::Faster(by) => {
            (format!("{:.1}x faster", baseline / ours), format!("{by}x: {}", verdict(baseline / ours >= by)))
        }
        Target::Within(by) => {
            (format!("{:.2}x", ours / baseline), format!("within {by}x: {}", verdict(ours / baseline <= by)))
        }
        Target::None if ours < baseline => (format!("{:.1}x faster", baseline / ours), String::new()),
        Target::None => (format!("{:.2}x", ours / baseline), String::new()),
    };
    let figure = |value: f64| format!("{value:.*} {unit}", if value < 10.0 { 2 } else { usize::from(value < 100.0) });
    println!("| {measure} | {} | {}, {baseline_name} | {ratio} | {target} |", figure(ours), figure(baseline));
}
