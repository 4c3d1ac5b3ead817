//! The command's `search` beside ripgrep, and its `list` in one project beside `list --all`.
//!
//! Each is run as a person runs it, on a made-up home whose files are in the page cache. Both programs use several
//! threads, so the time on the CPU is reported beside the time on the clock.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use serde_json::{Value, json};
use sidelog_testkit::bench::{RUNS, Target, heading, median, report, time_ms};
use sidelog_testkit::{AGENTS, AgentLog, cargo, output_of, real_path};
use tempfile::TempDir;

use crate::session::{PROMPT, tool_output};

/// How many sessions there are of each size. As in a real home, most are small and most bytes are in the large ones.
const GIGABYTE: [(usize, usize); 4] = [(600, 200_000), (300, 1_000_000), (48, 10_000_000), (1, 100_000_000)];
const REPLY: &str = "The parser keeps the `\\r` that Windows adds — so \"done\" never matches. I will trim it.";
const RARE: &str = "quokka";
/// The directory that `AgentLog` writes.
const LOGGED_CWD: &str = "/home/user/project";
const PROJECTS: usize = 200;

pub fn search() {
    heading("`sidelog search --all`, in 1 GB of sessions of three agents");
    let (sidelog, mut home) = (command(), Home::new());
    for (count, size) in GIGABYTE {
        let logs = AGENTS.map(|agent| log(agent, size));
        for nth in 0..count {
            let (agent, text) = (AGENTS[nth % AGENTS.len()], &logs[nth % AGENTS.len()]);
            let is_rare = nth % 200 == 7;
            let text = if is_rare { with_last_prompt(text, &format!("Feed the {RARE}.")) } else { text.clone() };
            home.add(agent, &home.project(nth % PROJECTS), &text);
        }
    }
    let cases: [(&str, &[&str], usize); 5] = [
        ("a word in 6 sessions", &[RARE], 6),
        ("a word in every session, the newest 20", &["parser", "-n", "20"], 20),
        ("a word in every session, all of them", &["parser"], home.sessions),
        ("a word that is only a key of every log", &["timestamp"], 0),
        ("a word that is in every log's bookkeeping and never said", &["assistant"], 0),
    ];
    for (case, arguments, expected) in cases {
        let mut ours = home.command(&sidelog, &[&["search", "--all", "--json"], arguments].concat());
        assert_eq!(listed(&mut ours), expected);
        // With a count it reads every file to its end, as it would to print the lines, but is spared printing them.
        let mut rg = home.command(Path::new("rg"), &["--hidden", "--no-ignore", "-i", "-F", "-c", arguments[0]]);
        let [ours, rg] = measure([&mut ours, rg.arg(&home.path)]);
        report(case, "ms", ours.clock_ms, ("ripgrep", rg.clock_ms), Target::Within(3.0));
        report("… on the CPU", "ms", ours.cpu_ms, ("ripgrep", rg.cpu_ms), Target::None);
        report("… peak memory", "MB", ours.peak_mb, ("the sessions", 1000.0), Target::Within(0.25));
    }
}

pub fn list() {
    heading("`sidelog list`, with 20 sessions in the project and 10,000 elsewhere, of three agents and 100 KB each");
    let (sidelog, mut home) = (command(), Home::new());
    let logs = AGENTS.map(|agent| log(agent, 100_000));
    for nth in 0..10_020 {
        let project = home.project(if nth < 20 { 0 } else { 1 + nth % PROJECTS });
        home.add(AGENTS[nth % AGENTS.len()], &project, &logs[nth % AGENTS.len()]);
    }
    assert_eq!(listed(&mut home.command(&sidelog, &["list", "--json"])), 20);
    assert_eq!(listed(&mut home.command(&sidelog, &["list", "--json", "--all"])), 10_020);
    let [here, all] = [&["list"][..], &["list", "--all"]].map(|arguments| home.command(&sidelog, arguments));
    let [here, all] = measure([&mut { here }, &mut { all }]);
    report("in the project", "ms", here.clock_ms, ("`--all`", all.clock_ms), Target::Faster(10.0));
    report("… on the CPU", "ms", here.cpu_ms, ("`--all`", all.cpu_ms), Target::None);
}

/// The command that ships, unless `SIDELOG_COMMAND` names a build.
fn command() -> PathBuf {
    env::var_os("SIDELOG_COMMAND").map(PathBuf::from).unwrap_or_else(|| {
        let built = output_of(cargo().args(["command", "--message-format=json"]));
        let executable = |line| Some(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?.into());
        built.lines().find_map(executable).unwrap()
    })
}

fn log(agent: &'static str, size: usize) -> String {
    let (mut log, mut text, output) = (AgentLog::new(agent), String::new(), tool_output().repeat(8));
    if agent == "codex" {
        // The members are in Codex's order, and its instructions are about this long.
        let (id, instructions) = (AgentLog::SESSION, json!({"text": "You are a coding agent. ".repeat(800)}));
        let payload = format!(r#"{{"id":"{id}","cwd":"{LOGGED_CWD}","base_instructions":{instructions}}}"#);
        text =
            format!(r#"{{"timestamp":"2026-01-02T03:04:05.678Z","type":"session_meta","payload":{payload}}}"#) + "\n";
        log.take();
    }
    while text.len() < size {
        log.prompt(PROMPT, None);
        log.respond(REPLY, &[&output, &output]);
        log.respond(REPLY, &[]);
        text += &log.take();
    }
    text
}

/// `text` with `prompt` in its last turn, which is the furthest that a search can have to read.
fn with_last_prompt(text: &str, prompt: &str) -> String {
    let (before, after) = text.split_at(text.rfind(&format!(r#""text":"{PROMPT}"#)).unwrap());
    before.to_owned() + &after.replace(PROMPT, prompt)
}

struct Home {
    _folder: TempDir,
    path: PathBuf,
    sessions: usize,
}

impl Home {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = Self { path: real_path(folder.path()), _folder: folder, sessions: 0 };
        fs::create_dir_all(home.project(0).join(".git")).unwrap();
        home
    }

    fn project(&self, nth: usize) -> PathBuf {
        self.path.join(format!("code/project-{nth:03}"))
    }

    fn add(&mut self, agent: &str, cwd: &Path, text: &str) {
        let (nth, cwd) = (self.sessions, cwd.to_str().unwrap());
        let (id, month, day) = (format!("{nth:08x}-0000-4000-8000-000000000000"), 1 + nth / 28 % 12, 1 + nth % 28);
        let path = self.path.join(match agent {
            "claude-code" => {
                format!(".claude/projects/{}/{id}.jsonl", cwd.replace(|c: char| !c.is_alphanumeric(), "-"))
            }
            "codex" => format!(".codex/sessions/2026/{month:02}/{day:02}/rollout-2026-01-02T03-04-05-{id}.jsonl"),
            _ => format!(".pi/agent/sessions/-{}--/2026_{id}.jsonl", cwd.replace('/', "-")),
        });
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace(AgentLog::SESSION, &id).replace(LOGGED_CWD, cwd)).unwrap();
        self.sessions += 1;
    }

    fn command(&self, program: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", &self.path).env("PATH", env::var_os("PATH").unwrap());
        command.args(arguments).current_dir(self.project(0)).stdin(Stdio::null());
        command
    }
}

fn listed(command: &mut Command) -> usize {
    serde_json::from_slice::<Vec<Value>>(&command.output().unwrap().stdout).unwrap().len()
}

struct Cost {
    clock_ms: f64,
    cpu_ms: f64,
    peak_mb: f64,
}

/// The medians of each command. They take turns, so that other work on the machine slows both alike.
fn measure(mut commands: [&mut Command; 2]) -> [Cost; 2] {
    let runs: Vec<_> = (0..RUNS).map(|_| commands.each_mut().map(|command| run(command))).collect();
    [0, 1].map(|side| {
        let of = |figure: fn(&Cost) -> f64| median(runs.iter().map(|pair| figure(&pair[side])).collect());
        Cost { clock_ms: of(|it| it.clock_ms), cpu_ms: of(|it| it.cpu_ms), peak_mb: of(|it| it.peak_mb) }
    })
}

fn run(command: &mut Command) -> Cost {
    // A child's peak starts at its parent's, which has held whole logs.
    crate::memory::reset_peak();
    // SAFETY: `rusage` is only numbers.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    let output: File = tempfile::tempfile().unwrap();
    command.stdout(output).stderr(Stdio::null());
    let clock_ms = time_ms(|| {
        let id = command.spawn().map(|child| child.id()).expect("the benchmark needs `rg` for its baseline");
        // SAFETY: the pointers are live, and nothing else waits for this child.
        let waited = unsafe { libc::wait4(id.cast_signed(), &mut 0, 0, &mut usage) };
        assert!(waited > 0, "{}", io::Error::last_os_error());
    });
    let ms = |time: libc::timeval| time.tv_sec as f64 * 1e3 + time.tv_usec as f64 / 1e3;
    Cost { clock_ms, cpu_ms: ms(usage.ru_utime) + ms(usage.ru_stime), peak_mb: usage.ru_maxrss as f64 / 1e3 }
}
