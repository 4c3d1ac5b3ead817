//! Prints the median milliseconds that txcript takes to read a Claude Code log, and to convert it to Codex.

use std::hint::black_box;
use std::time::Instant;
use std::{env, fs};

use txcript::harness::claude_code::ClaudeCode;
use txcript::harness::codex::Codex;
use txcript::{Codec, TextCodec, convert};

/// As the benchmark times sidelog: nine runs after one to warm up.
fn median_ms<T>(work: impl Fn() -> T) -> f64 {
    let time = |_| {
        let start = Instant::now();
        drop(black_box(work()));
        start.elapsed().as_secs_f64() * 1e3
    };
    let mut times: Vec<_> = (0..10).map(time).collect();
    times[1..].sort_by(f64::total_cmp);
    times[5]
}

fn main() {
    let path = env::args().nth(1).expect("give the path of a log");
    let parse = || ClaudeCode::from_text(&fs::read_to_string(&path).unwrap()).unwrap();
    let read = median_ms(|| ClaudeCode::to_common(&parse()).unwrap());
    let converted = median_ms(|| Codex::to_text(&convert::<ClaudeCode, Codex>(&parse()).unwrap()).unwrap());
    println!("{read} {converted}");
}
