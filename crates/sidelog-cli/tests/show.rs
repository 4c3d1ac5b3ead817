//! `sidelog show`.

mod common;

use std::fs;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use common::sidelog;
use serde_json::{Value, json};
use sidelog_testkit::{SAMPLE, bare_command, corpus, root, sample};
use tempfile::NamedTempFile;

/// Only so that a test which would hang fails instead.
const PATIENCE: Duration = Duration::from_secs(60);

/// A running `sidelog show`, and what it has printed.
struct Running {
    child: Child,
    output: Receiver<Vec<u8>>,
    printed: Vec<u8>,
}

impl Running {
    fn start(args: &[&str]) -> Self {
        let mut child = show(args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let stdout = child.stdout.take().unwrap();
        Self::reading(child, stdout)
    }

    /// The tests have no pseudo-console for Windows.
    #[cfg(unix)]
    fn on_terminal(mut command: Command, columns: u16) -> Self {
        use rustix::pty;
        use rustix::termios::{Winsize, tcsetwinsize};

        let terminal =
            pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY | pty::OpenptFlags::CLOEXEC).unwrap();
        pty::unlockpt(&terminal).unwrap();
        tcsetwinsize(&terminal, Winsize { ws_row: 24, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let screen =
            fs::File::options().write(true).open(pty::ptsname(&terminal, []).unwrap().to_str().unwrap()).unwrap();
        Self::reading(command.stdout(screen).spawn().unwrap(), fs::File::from(terminal))
    }

    fn reading(child: Child, mut from: impl Read + Send + 'static) -> Self {
        let (sender, output) = mpsc::channel();
        thread::spawn(move || {
            let mut piece = [0; 4096];
            while let Ok(len @ 1..) = from.read(&mut piece) {
                let _ = sender.send(piece[..len].to_vec());
            }
        });
        Self { child, output, printed: Vec::new() }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.printed).replace("\r\n", "\n")
    }

    /// All that is printed, once that includes `wanted`.
    #[track_caller]
    fn until(&mut self, wanted: &str) -> String {
        while !self.text().contains(wanted) {
            let Ok(piece) = self.output.recv_timeout(PATIENCE) else { panic!("no {wanted:?} in {:?}", self.text()) };
            self.printed.extend(piece);
        }
        self.text()
    }

    fn finish(mut self) -> String {
        drop(self.child.stdin.take());
        self.printed.extend(self.output.iter().flatten());
        assert!(self.child.wait().unwrap().success());
        self.text()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn show(args: &[&str]) -> Command {
    let mut command = bare_command(env!("CARGO_BIN_EXE_sidelog"));
    command.arg("show").args(args).current_dir(root()).env("TERM", "xterm").env("PAGER", "cat");
    command
}

fn path(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}

fn file_of(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

/// The lines of `events`, numbered from `seq`.
fn lines(seq: usize, events: &[(&str, Value)]) -> String {
    let line = |((kind, data), seq): (&(&str, Value), _)| json!({"type": kind, "seq": seq, "time": 0, "data": data});
    events.iter().zip(seq..).map(|event| format!("{}\n", line(event))).collect()
}

fn user(text: &str) -> (&'static str, Value) {
    ("user/message", json!({"id": "u", "content": [{"type": "text", "text": text}]}))
}

fn delta(text: &str) -> (&'static str, Value) {
    ("assistant/chunk", json!({"chunk": {"type": "text-delta", "text": text}}))
}

fn call(name: &str, arguments: &str) -> (&'static str, Value) {
    ("tool/call", json!({"callId": "c", "name": name, "arguments": arguments}))
}

fn result(text: &str) -> (&'static str, Value) {
    ("tool/result", json!({"message": {"source": {"callId": "c"}, "content": [{"type": "text", "text": text}]}}))
}

fn failure(text: &str) -> (&'static str, Value) {
    let content = json!([{"type": "tool-result", "toolCallId": "c", "isError": true, "content": [{"type": "text", "text": text}]}]);
    ("tool/result", json!({"message": {"source": {"callId": "c"}, "content": content}}))
}

fn context(text: &str) -> (&'static str, Value) {
    ("user/message", json!({"source": {"kind": "plugin"}, "content": text}))
}

fn shown(events: &[(&str, Value)]) -> String {
    sidelog(&["show", "-"], lines(0, events)).out
}

#[test]
fn the_sample_reads_as_a_conversation() {
    let run = sidelog(&["show", SAMPLE], "");
    let start = "\
User
  Why does the checkout test fail?

  ▸ Context: Workspace: /home/user/shop Branch: main, 1 file changed (2 lines)

Assistant
  ┊ The failure message should say which assertion breaks.

  I'll run that test first.

  ✗ bash  npm test -- checkout · failed
    │ FAIL checkout > applies a 15% discount
";
    let end = "  ✓ Approved: edit · change src/total.js\n  … bash  npm test · running\n";
    assert!(run.out.starts_with(start) && run.out.ends_with(end) && run.err.is_empty(), "{run:?}");
}

#[test]
fn a_result_is_cut_to_its_first_lines_and_codex_commands_are_unwrapped() {
    let output = json!({"output": "\x1b[32m1\x1b[0m\n\n2\n3\n4\n5\n6\n", "metadata": {}}).to_string();
    let expected = "Assistant\n  ✓ shell  seq 6\n    │ 1\n    │ 2\n    │ 3\n    │ 4\n    └ 2 more lines\n";
    assert_eq!(shown(&[call("shell", r#"{"command":["seq","6"]}"#), result(&output)]), expected);
}

#[test]
fn an_edit_shows_its_file_and_its_diff() {
    let edit = r#"{"replace_all":false,"file_path":"total.py","old_string":"1.005","new_string":"1.01"}"#;
    let expected = "Assistant\n  ✓ Edit  total.py\n    │ -1.005\n    │ +1.01\n";
    assert_eq!(shown(&[call("Edit", edit), result("The file has been updated.")]), expected);
}

#[test]
fn a_run_of_context_is_one_line_that_says_what_and_how_much() {
    let pieces = [
        "<system-reminder>\nThe date has changed to Monday.\n</system-reminder>",
        "<env>\n<cwd>/a</cwd></env>",
        "# Notes",
    ];
    assert_eq!(shown(&pieces.map(context)), "  ▸ Context: The date has changed…; env; Notes (3 pieces, 6 lines)\n");
}

#[test]
fn a_failure_shows_the_end_of_its_output() {
    let output = (1..=30).map(|nth| format!("line {nth}\n")).collect::<String>() + "10%\r99%\rerror: no such file";
    let shown = shown(&[call("run", "{}"), failure(&output)]);
    assert!(shown.starts_with("Assistant\n  ✗ run · failed\n    ┌ 23 earlier lines\n    │ line 24\n"), "{shown}");
    assert!(shown.ends_with("    │ line 30\n    │ error: no such file\n"), "{shown}");
}

#[test]
fn a_compaction_is_marked_and_its_summary_folded() {
    for format in sidelog_testkit::AGENTS {
        let mut log = sidelog_testkit::AgentLog::new(format);
        log.prompt("Before.", None);
        log.respond("Answered.", &[]);
        log.compact("What was done.\nThe second line of the summary.", false);
        log.prompt("After.", None);
        let log = log.take();
        let [plain, shared, full] =
            [&[][..], &["--markdown"], &["--full"]].map(|more| sidelog(&[&["show", "-"], more].concat(), &log).out);
        assert!(plain.contains("  Answered.\n\n── Conversation compacted ──\n  ▸ Context: "), "{format}: {plain}");
        assert!(shared.contains("Answered.\n\n---\n\n*The conversation was compacted here.*\n\n## User"), "{shared}");
        assert!(full.contains("│ The second line of the summary."), "{format}: {full}");
    }
}

#[test]
fn full_cuts_nothing_and_only_it_shares_context_and_instructions() {
    let words = |name: &str, gap: &str| (0..300).map(|nth| format!("{name}{nth}x{gap}")).collect::<String>();
    let [system, injected, command, wide, tall] =
        [("s", "\n"), ("i", "\n"), ("c", " "), ("w", " "), ("t", "\n")].map(|(name, gap)| words(name, gap));
    let log = lines(
        0,
        &[
            ("request/header", json!({"header": {"system": system}})),
            context(&injected),
            call("bash", &json!({"command": command, "timeout": 987}).to_string()),
            result(&format!("{wide}\n\x1b]unended title\n{tall}")),
        ],
    );
    for more in [&[][..], &["--markdown"], &["--follow"]] {
        let full = sidelog(&[&["show", "-", "--full"], more].concat(), &log).out;
        let all = [&system, &injected, &command, &wide, &tall, "987 unended"];
        assert_eq!(all.iter().flat_map(|it| it.split_whitespace()).find(|word| !full.contains(word)), None, "{more:?}");
    }
    let shared = sidelog(&["show", "-", "--markdown"], &log).out;
    assert!(
        !shared.contains("s0x") && !shared.contains("i0x") && shared.contains("*290 more lines left out*"),
        "{shared}"
    );
}

#[test]
fn markdown_has_prompts_as_typed_replies_as_markdown_and_diffs_as_diffs() {
    let edit = r#"{"file_path":"a.py","old_string":"1","new_string":"2"}"#;
    let reply = "# Plan\nUse **`Vec<T>`**, not Box<T>.\n```rust\nlet open;";
    let log = lines(0, &[user("Fix __init__ in a_b\n1. <now>"), delta(reply), call("Edit", edit), result("Done")]);
    let expected = "## User\n\nFix \\_\\_init\\_\\_ in a_b  \n1\\. \\<now>\n\n## Assistant\n\n\
        ### Plan\nUse **`Vec<T>`**, not Box\\<T>.\n```rust\nlet open;\n```\n\n\
        ✓ **Edit** `a.py`\n\n```diff\n--- a.py\n+++ a.py\n@@\n-1\n+2\n```\n";
    assert_eq!(sidelog(&["show", "-", "--markdown"], log).out, expected);
}

#[test]
fn nothing_in_a_log_breaks_out_of_its_place_in_markdown() {
    use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};

    const PIECES: [&str; 32] = [
        "```",
        "````",
        "~~~",
        "`",
        "\n",
        "\n",
        "\n",
        "\n\n",
        "\r",
        "\t",
        "    ",
        " ",
        "> ",
        "- ",
        "1. ",
        "<!--",
        "<script>",
        "<details>",
        "</pre>",
        "<?",
        "<b ",
        ">",
        "## User",
        "===",
        "---",
        "[a]: b",
        "[^a]: b",
        "![a](b)",
        "\\",
        "|",
        "\n|-|-|\n",
        "wörd",
    ];
    const TURNS: usize = 1500;
    let mut seed = 27_u64;
    let mut text = || {
        let mut piece = || {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            PIECES[(seed >> 59) as usize]
        };
        (0..10).map(|_| piece()).collect::<String>()
    };
    let turn = |_| {
        let reasoning = ("assistant/chunk", json!({"chunk": {"type": "reasoning-delta", "text": text()}}));
        let arguments = json!({"command": text()}).to_string();
        [user(&text()), context(&text()), reasoning, delta(&text()), call(&text(), &arguments), result(&text())]
    };
    let log = lines(0, &(0..TURNS).flat_map(turn).collect::<Vec<_>>());
    for more in [&[][..], &["--full"]] {
        let document = sidelog(&[&["show", "-", "--markdown"], more].concat(), &log).out;
        for options in [Options::empty(), Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES] {
            let (parser, mut headings) = (Parser::new_ext(&document, options), Vec::new());
            assert_eq!(parser.reference_definitions().iter().count(), 0);
            for (event, range) in parser.into_offset_iter() {
                match event {
                    Event::Start(Tag::Heading { level: HeadingLevel::H1 | HeadingLevel::H2, .. }) => {
                        headings.push(&document[range]);
                    }
                    Event::Html(_)
                    | Event::InlineHtml(_)
                    | Event::Start(Tag::Image { .. } | Tag::FootnoteDefinition(_)) => {
                        panic!("{event:?} after {:?}", document[..range.end].rsplit("\n## Assistant").next());
                    }
                    _ => {}
                }
            }
            assert!(headings == ["## User\n", "## Assistant\n"].repeat(TURNS), "{} headings", headings.len());
        }
    }
}

#[test]
#[cfg(unix)]
fn a_reply_is_rendered_on_a_terminal_even_as_it_streams_and_a_pipe_has_it_as_written() {
    let mut file = file_of(lines(0, &[user("**as typed**"), delta("- A **bo")]));
    let mut running = Running::on_terminal(show(&[path(&file), "--follow"]), 40);
    assert!(running.until("• A **bo\n").contains("  **as typed**\n"));
    file.write_all(lines(2, &[delta("ld** one\n```diff\n+new")]).as_bytes()).unwrap();
    let rendered = "  • A \x1b[1mbold\x1b[0m one\n\n  \x1b[32m+new\x1b[0m\n";
    running.until(&format!("\x1b[1A\x1b[J{rendered}"));
    assert!(Running::on_terminal(show(&[path(&file)]), 40).finish().ends_with(rendered));
    assert!(sidelog(&["show", path(&file)], "").out.ends_with("  - A **bold** one\n  ```diff\n  +new\n"));
}

#[test]
#[cfg(unix)]
fn only_a_finished_page_on_a_terminal_goes_through_the_pager() {
    let with = |args: &[&str], variables: &[(&str, &str)]| {
        let mut command = show(&[&[SAMPLE], args].concat());
        command.env("PAGER", "echo paged $LESS; wc -l >/dev/null").envs(variables.iter().copied());
        command
    };
    let on_terminal = |args, variables| Running::on_terminal(with(args, variables), 80);
    assert_eq!(on_terminal(&[], &[]).finish(), "paged FRX\n");
    assert_eq!(on_terminal(&["--markdown"], &[("LESS", "i")]).finish(), "paged i\n");
    assert_eq!(on_terminal(&[], &[("SIDELOG_PAGER", "head -n 1"), ("NO_COLOR", "1")]).finish(), "User\n");
    assert!(on_terminal(&[], &[("SIDELOG_PAGER", "")]).finish().contains("checkout"));
    for flag in [&["--no-pager"], &["--json"], &["--follow"]] {
        assert!(!on_terminal(flag, &[]).until("checkout").contains("paged"));
    }
    assert!(with(&[], &[]).output().unwrap().stdout.starts_with(b"User\n"));
}

#[test]
#[cfg(unix)]
fn less_is_the_default_pager_and_without_it_the_page_is_printed() {
    let folder = tempfile::tempdir().unwrap();
    let run = || {
        let mut command = show(&[SAMPLE]);
        command.env_remove("PAGER").env("PATH", folder.path());
        Running::on_terminal(command, 80).finish()
    };
    assert!(run().contains("checkout"));
    std::os::unix::fs::symlink("/bin/echo", folder.path().join("less")).unwrap();
    assert_eq!(run(), "-R\n");
}

#[test]
#[cfg(unix)]
fn quitting_the_pager_is_quiet_and_one_that_cannot_run_is_an_error() {
    let file = file_of(lines(0, &[user(&"A line.\n".repeat(50_000))]));
    for (pager, status, error) in
        [("true", 0, ""), ("/no/such/pager 2>&-", 1, "error: cannot run the pager `/no/such/pager 2>&-`")]
    {
        let mut command = show(&[path(&file)]);
        command.env("PAGER", pager).stderr(Stdio::piped());
        let mut running = Running::on_terminal(command, 80);
        let errors = std::io::read_to_string(running.child.stderr.take().unwrap()).unwrap();
        assert_eq!((running.child.wait().unwrap().code(), errors.split(';').next()), (Some(status), Some(error)));
    }
}

#[test]
#[cfg(unix)]
fn ctrl_c_leaves_the_terminal_to_the_pager_until_that_ends() {
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    use rustix::process::{Pid, Signal, kill_process_group};

    let mut command = show(&[SAMPLE]);
    // Like `less`, it takes Ctrl-C as a key. It then sees whether its parent is still there.
    let pager = "trap 'key=1' INT; wc -l >/dev/null; echo ready; until [ $key ]; do sleep 0.05; done; sleep 0.2; \
        kill -0 $PPID && echo outlived";
    command.env("PAGER", pager).process_group(0);
    let mut running = Running::on_terminal(command, 80);
    running.until("ready\n");
    kill_process_group(Pid::from_child(&running.child), Signal::INT).unwrap();
    assert_eq!(running.child.wait().unwrap().signal(), Some(signal_hook::consts::SIGINT));
    running.until("outlived\n");
}

#[test]
fn json_is_the_blocks_and_following_ends_with_the_same_ones() {
    let blocks: Vec<Value> = serde_json::from_str(&sidelog(&["show", SAMPLE, "--json"], "").out).unwrap();
    assert_eq!((blocks.len(), &blocks[0]["text"]), (14, &json!("Why does the checkout test fail?")));

    let (mut running, sample) = (Running::start(&["-", "--follow", "--json"]), sample());
    let (first, rest) = sample.split_at(sample.find(r#"{"type":"assistant/message""#).unwrap());
    running.child.stdin.as_ref().unwrap().write_all(first.as_bytes()).unwrap();
    running.until(r#""complete":false"#);
    running.child.stdin.as_ref().unwrap().write_all(rest.as_bytes()).unwrap();
    let mut latest = std::collections::BTreeMap::new();
    for block in running.finish().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        latest.insert(block["startOffset"].as_u64(), block);
    }
    assert_eq!(latest.into_values().collect::<Vec<_>>(), blocks);
}

#[test]
#[cfg(unix)]
fn no_part_of_a_log_can_control_the_terminal() {
    let text = "a\x1b]0;title\x07\u{9b}2J\rb\u{202e}\x08z";
    let file = file_of(lines(
        0,
        &[
            user(text),
            (
                "user/message",
                json!({"id": "u", "source": {"kind": "plugin"}, "content": [{"type": "text", "text": text}]}),
            ),
            delta(text),
            call(text, text),
            ("approval/asked", json!({"id": "a", "toolName": text, "reason": text})),
            result(text),
            ("llm/retry", json!({"failure": {"message": text}})),
        ],
    ));
    for args in [&[path(&file)][..], &[path(&file), "--json"]] {
        let mut command = show(args);
        command.env("NO_COLOR", "1");
        let printed = Running::on_terminal(command, 200).finish();
        assert!(!printed.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'), "{printed:?}");
        assert!(printed.matches("title").count() >= 8, "{printed}");
    }
}

#[test]
#[cfg(unix)]
fn a_terminal_gets_colour_and_rows_that_fit() {
    assert!(Running::on_terminal(show(&[SAMPLE]), 80).finish().contains("\x1b[2m  ┊ The failure"));
    let file = file_of(lines(
        0,
        &[
            user("one two three four five\n  six seven eight nine ten\n数据数据数据数据数据\n"),
            call("bash", r#"{"command":"a long command"}"#),
        ],
    ));
    let mut command = show(&[path(&file)]);
    command.env("NO_COLOR", "1");
    let expected = "\
User
  one two three four
  five
    six seven eight
    nine ten
  数据数据数据数据数
  据

Assistant
  … bash  … · running
";
    assert_eq!(Running::on_terminal(command, 21).finish(), expected);
}

#[test]
fn a_growing_file_streams_each_word_once_plain_or_compressed() {
    let encodings: [fn(String) -> Vec<u8>; 2] = [Vec::from, |text| zstd::encode_all(text.as_bytes(), 0).unwrap()];
    for encode in encodings {
        let mut file = file_of(encode(lines(0, &[user("Hi"), delta("Hel")])));
        let mut running = Running::start(&[path(&file), "--follow"]);
        running.until("Hel");
        file.write_all(&encode(lines(2, &[delta("lo\r")]))).unwrap();
        running.until("Hello");
        file.write_all(&encode(lines(3, &[delta("\nthere"), call("ls", "{}")]))).unwrap();
        running.until("running\n");
        file.write_all(&encode(lines(5, &[result("a.txt")]))).unwrap();
        let expected = "User\n  Hi\n\nAssistant\n  Hello\n  there\n\n  … ls · running\n  ✓ ls\n    │ a.txt\n";
        assert_eq!(running.until("a.txt\n"), expected);
    }
}

#[test]
fn a_reply_that_is_retried_is_marked_as_withdrawn() {
    let mut file = file_of(lines(0, &[delta("Wrong")]));
    let mut running = Running::start(&[path(&file), "--follow"]);
    running.until("Wrong");
    file.write_all(lines(1, &[("llm/retry", json!({"failure": {"message": "Lost"}})), delta("Right")]).as_bytes())
        .unwrap();
    assert_eq!(
        running.until("Right"),
        "Assistant\n  Wrong\n\n  ↺ The text above was withdrawn.\n\n  ! Lost\n\n  Right"
    );
}

#[test]
fn a_log_that_rewrites_its_past_repeats_only_what_changed() {
    let log = |last| lines(0, &[("turn/start", json!({"turn": 1})), user("Kept"), user(last)]);
    let file = file_of(log("Gone"));
    let [mut text, mut json] =
        [&[][..], &["--json"]].map(|more| Running::start(&[&[path(&file), "-f"], more].concat()));
    text.until("Gone");
    json.until("Gone");
    file_of(log("Instead")).persist(file.path()).unwrap();
    let expected = "User\n  Kept\n\nUser\n  Gone\n\n── The log took back its last entry ──\n\nUser\n  Instead";
    assert_eq!(text.until("Instead"), expected);
    let rewind: Value = serde_json::from_str(json.until("Instead").lines().nth(2).unwrap()).unwrap();
    assert_eq!(rewind, json!({"kind": "rewind", "fromOffset": 2 << 24}));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only the next write tells that the pipe is closed")]
fn a_closed_pipe_ends_it_quietly_even_while_the_log_is_idle() {
    let mut child = show(&[SAMPLE, "--follow"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
}

#[test]
fn following_a_pipe_ends_with_it_and_reports_what_is_wrong() {
    let torn = sidelog(&["show", "-", "--follow"], sample() + r#"{"type":"#);
    assert_eq!((torn.status, &torn.out), (0, &sidelog(&["show", SAMPLE], "").out));
    assert!(torn.err.starts_with("warning: line 43: the last line is torn"), "{torn:?}");
    let foreign = sidelog(&["show", "-", "--follow"], "Dear diary\n");
    assert!(foreign.status == 1 && foreign.out.is_empty(), "{foreign:?}");
    assert!(foreign.err.starts_with("error: standard input: not a log"), "{foreign:?}");
}

#[test]
fn every_recorded_log_shows_every_word_of_its_replies() {
    let folders = ["dsh", "claude-code", "codex"].into_iter().filter_map(corpus);
    let files = folders.flat_map(|folder| fs::read_dir(folder).unwrap()).map(|file| file.unwrap().path());
    for file in files.filter(|file| file.extension().is_some_and(|ending| ending == "jsonl")) {
        let file = file.to_str().unwrap();
        let blocks: Vec<Value> = serde_json::from_str(&sidelog(&["show", file, "--json"], "").out).unwrap();
        let run = sidelog(&["show", file], "");
        let mut printed = run.out.split_whitespace();
        let said = blocks.iter().filter(|block| block["role"] == "user" || block["role"] == "assistant");
        let mut words = said.flat_map(|block| block["text"].as_str().unwrap().split_whitespace());
        assert_eq!(words.find(|word| !printed.any(|next| next == *word)), None, "{file}");
    }
}

#[test]
fn a_message_tells_of_its_pictures() {
    let mut log = sidelog_testkit::AgentLog::new("codex");
    log.prompt("See this.", Some("AAAA"));
    log.prompt("", Some("AAAA"));
    let shown = sidelog(&["show", "-"], log.take()).out;
    assert!(shown.starts_with("User\n  See this.\n  [1 image]\n") && shown.ends_with("User\n  [1 image]\n"), "{shown}");
}
