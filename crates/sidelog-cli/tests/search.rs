//! `sidelog search` and `sidelog completions`.

mod home;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use home::{Home, claude_prompt};
use serde_json::{Value, json};
use sidelog_testkit::{AGENTS, AgentLog};

/// Saves `text`, from an [`AgentLog`], as a session of the project that was last written `minutes` ago.
fn save(home: &Home, agent: &str, id: &str, text: &str, minutes: u64) -> PathBuf {
    let cwd = home.project.to_str().unwrap();
    let path = match agent {
        "claude-code" => format!("{}/{id}.jsonl", home.claude_folder()),
        "codex" => format!(".codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-{id}.jsonl"),
        _ => format!(".pi/agent/sessions/-{}--/2026_{id}.jsonl", cwd.replace(['/', '\\', ':'], "-")),
    };
    let path = home.write(&path, &[]);
    let text = text.replace(AgentLog::SESSION, id).replace(r#""/home/user/project""#, &json!(cwd).to_string());
    fs::write(&path, text).unwrap();
    let file = fs::File::options().write(true).open(&path).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(60 * minutes)).unwrap();
    path
}

/// A turn with one call, whose result is `output`.
fn turn(agent: &'static str, prompt: &str, output: &str) -> AgentLog {
    let mut log = AgentLog::new(agent);
    log.prompt(prompt, Some("cGljdHVyZQ=="));
    log.respond("Looking.", &[output]);
    log.respond("It is mended.", &[]);
    log
}

/// The ids that a search finds.
fn found(home: &Home, arguments: &[&str]) -> Vec<String> {
    let run = home.run(&[&["search", "--json"], arguments].concat());
    let found: Vec<Value> = serde_json::from_str(&run.out).unwrap();
    assert_eq!((run.status, &*run.err), (i32::from(found.is_empty()), ""), "{arguments:?}");
    found.iter().map(|session| session["id"].as_str().unwrap().into()).collect()
}

fn home_of_three() -> Home {
    let home = Home::new();
    for (minutes, agent) in (20..).zip(AGENTS) {
        save(&home, agent, agent, &turn(agent, &format!("Fix {agent}"), "ok\nerror: no Quokka\nok").take(), minutes);
    }
    home
}

#[test]
fn sessions_of_every_agent_come_newest_first_with_their_matching_lines() {
    let home = home_of_three();
    for words in ["QUOKKA", "fix", "mended", "workspace", "quokka mended"] {
        assert_eq!(found(&home, &[words]), AGENTS);
    }
    let run = home.run(&["search", "quokka", "mended", "-n", "1"]);
    let lines = "  result  error: no Quokka\n  reply   It is mended.\n";
    assert_eq!(run.out, format!("claude-code  claude-code  ○ ended  20m  Fix claude-code\n{lines}"));
    assert_eq!(run.err, "note: older ones match too; `-n 0` prints all\n");
    let all: Value = serde_json::from_str(&home.run(&["search", "cargo", "--agent", "codex", "--json"]).out).unwrap();
    assert_eq!(all[0]["matches"], json!([{"kind": "call", "text": "cargo test --workspace"}]));
    assert_eq!(all.as_array().unwrap().len(), 1);
}

#[test]
fn every_word_must_occur_and_keys_pictures_and_system_prompts_do_not_count() {
    let home = home_of_three();
    assert_eq!(found(&home, &["quokka", "codex"]), ["codex"]);
    for words in ["quokka wombat", "timestamp", "command", "cGljdHVyZQ", "c2VhbGVk", "coding"] {
        assert_eq!(found(&home, &[words]), [""; 0], "{words}");
    }
    let none = home.run(&["search", "wombat"]);
    assert!(none.status == 1 && none.out.is_empty() && none.err.contains("--all searches"), "{none:?}");
    assert!(home.run(&["search", " "]).err.contains("give at least one word"));
}

#[test]
fn a_word_is_found_however_its_json_escapes_it() {
    let home = Home::new();
    let words = r#"say("hi") C:\new\dir ÉCOLE a/b<c> 🦘x 日本語"#;
    let plain = turn("claude-code", "Go", words).take();
    let escape = |c: char| match c {
        '/' => r"\/".into(),
        _ if c.is_ascii() && c != '<' => c.to_string(),
        _ => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect(),
    };
    let quoted = json!(words).to_string();
    let escaped: String = quoted.chars().map(escape).collect();
    save(&home, "claude-code", "plain", &plain, 1);
    save(&home, "claude-code", "escaped", &plain.replace(&quoted, &escaped), 2);
    // Codex keeps a call's arguments as JSON in a string.
    let nested = json!(escaped).to_string();
    let call = turn("codex", "Go", "ok").take().replace(r#"\"cargo test --workspace\""#, &nested[1..nested.len() - 1]);
    save(&home, "codex", "nested", &call, 3);
    for word in words.to_lowercase().split(' ').chain([r#""hi""#, r"\new", "/b"]) {
        assert_eq!(found(&home, &[word]), ["plain", "escaped", "nested"], "{word}");
    }
}

#[test]
fn what_came_before_a_compaction_is_found_and_what_was_rewound_is_not() {
    for agent in AGENTS {
        let (home, mut log) = (Home::new(), turn(agent, "Go", "early"));
        log.compact("A summary.", false);
        log.prompt("Go on", None);
        log.respond("Done.", &[]);
        log.prompt("A mistake", None);
        log.rewind(1);
        log.prompt("Better", None);
        save(&home, agent, "a", &log.take(), 1);
        assert_eq!([found(&home, &["early", "better"]).len(), found(&home, &["mistake"]).len()], [1, 0], "{agent}");
    }
}

#[test]
fn compressed_rollouts_and_threads_of_several_files_are_searched_whole() {
    let home = Home::new();
    let cold = save(&home, "codex", "cold", &turn("codex", "Go", "frozen").take(), 1);
    fs::write(cold.with_extension("jsonl.zst"), zstd::encode_all(&fs::read(&cold).unwrap()[..], 1).unwrap()).unwrap();
    fs::remove_file(cold).unwrap();
    assert_eq!(found(&home, &["frozen"]), ["cold"]);

    let first = save(&home, "codex", "long", &turn("codex", "Go", "earlier").take(), 2);
    let base = json!({"thread_id": "long", "end_byte_offset": first.metadata().unwrap().len()});
    let header = format!(r#""id":"long","history_base":{base}"#);
    let later = turn("codex", "Again", "later").take().replace(&format!(r#""id":"{}""#, AgentLog::SESSION), &header);
    save(&home, "codex", "long_2", &later, 1);
    assert_eq!(found(&home, &["earlier", "later"]), ["long"]);
}

#[test]
fn a_log_too_large_to_hold_is_searched_from_end_to_end() {
    let filler = "x".repeat(1 << 20);
    for agent in AGENTS {
        let (home, mut log) = (Home::new(), turn(agent, "Go", "alpha"));
        for nth in 0..34 {
            log.prompt("More", None);
            log.respond("Looking.", &[&format!("mark{nth}.\n{filler}")]);
        }
        log.respond("omega", &[]);
        save(&home, agent, "huge", &log.take(), 1);
        let marks: Vec<_> = (0..34).map(|nth| format!("mark{nth}.")).collect();
        assert_eq!(found(&home, &["alpha", "omega", &marks.join(" ")]), ["huge"], "{agent}");
    }
}

#[test]
fn a_long_session_shows_its_first_lines_and_is_read_on_if_its_start_has_too_few() {
    let (home, mut log) = (Home::new(), turn("claude-code", "Go", "fig 1\nfig 2\nfig 3\nplum 1"));
    (0..40).for_each(|_| log.respond("Looking.", &[&"x".repeat(9000)]));
    log.respond("fig 4, plum 2", &[]);
    save(&home, "claude-code", "a", &log.take(), 1);
    let lines = |word| home.run(&["search", word]).out.split_once('\n').unwrap().1.to_owned();
    assert_eq!(lines("fig"), "  result  fig 1\n  result  fig 2\n  result  fig 3\n");
    assert_eq!(lines("plum"), "  result  plum 1\n  reply   fig 4, plum 2\n");
}

#[test]
fn a_word_across_the_edge_of_a_piece_is_found_and_a_long_line_is_cut_around_it() {
    let home = Home::new();
    let text =
        |padding: usize| turn("pi", "Go", &format!("{}quokka\u{1b}{}", "x".repeat(padding), "y".repeat(999))).take();
    let start = text(0).find("quokka").unwrap();
    for shift in 0..70 {
        save(&home, "pi", &format!("{shift:036}"), &text((128 << 10) - start - 20 + 3 * shift), 1);
    }
    assert_eq!(found(&home, &["quokka"]).len(), 70);
    let out = home.run(&["search", "quokka"]).out;
    assert!(out.contains(&format!("\n  result  …{}quokka\\u{{1b}}yyy", "x".repeat(30))), "{out}");
}

#[test]
fn other_directories_need_all_and_a_given_name_counts() {
    let home = Home::new();
    let name = json!({"type": "custom-title", "customTitle": "Billing", "sessionId": "far"});
    home.write(".claude/projects/-far/far.jsonl", &[claude_prompt("/far".as_ref(), "Fix the total"), name]);
    home.claude("near", "Hello");
    assert_eq!(found(&home, &["total"]), [""; 0]);
    assert_eq!(found(&home, &["billing", "total", "--all"]), ["far"]);
}

#[test]
fn opencodes_rows_are_searched() {
    let home = Home::new();
    let database = rusqlite::Connection::open(home.write(".local/share/opencode/opencode.db", &[])).unwrap();
    let rows = r#"
        CREATE TABLE session (id, parent_id, directory, title, revert, time_created, time_updated);
        CREATE TABLE message (id, session_id, time_created, time_updated, data);
        CREATE TABLE part (id, message_id, session_id, time_created, time_updated, data);
        INSERT INTO session VALUES ('ses_a', NULL, '/far', 'Named', NULL, 1, 1);
        INSERT INTO message VALUES ('m', 'ses_a', 1, 1, '{"role":"user","time":{"created":1}}');
        INSERT INTO part VALUES ('p', 'm', 'ses_a', 1, 1, '{"type":"text","text":"Feed the quokka"}');"#;
    database.execute_batch(rows).unwrap();
    assert_eq!(found(&home, &["quokka", "--all"]), ["ses_a"]);
    assert_eq!(found(&home, &["user", "--all"]), [""; 0]);
}

#[test]
fn a_kept_thread_is_found_by_its_answer() {
    let mut home = Home::new();
    let (parent, state) = (home.claude("aaa", "Hello"), home.path("state"));
    home.set("XDG_STATE_HOME", state.to_str().unwrap());
    // SAFETY: this is the table of the plugin that is linked in.
    let plugin = unsafe { sidelog_loader::Plugin::linked(&sidelog::API, Default::default()) }.unwrap();
    let log = plugin.open_log(json!({"path": parent})).unwrap();
    let thread = log.open_thread(json!({"dir": state.join("sidelog/threads")})).unwrap();
    let post = thread.ask(json!({"question": "What is left?", "provider": "openai", "base": {"model": "m"}})).unwrap();
    let choice = json!({"index": 0, "message": {"role": "assistant", "content": "A wombat."}, "finish_reason": "stop"});
    thread.read(post.exchange, Some(200), json!({"choices": [choice]}).to_string().as_bytes(), true).unwrap();
    thread.next(json!({"exchange": post.exchange})).unwrap();

    let out = home.run(&["search", "wombat", "--agent", "claude"]).out;
    assert!(out.ends_with("  claude-code  ○ thread  now  Side: What is left?\n  reply   A wombat.\n"), "{out}");
    assert!(home.run(&["show", out.split(' ').next().unwrap()]).out.contains("A wombat."));
    assert_eq!(found(&home, &["hello"]), ["aaa"]);
}

#[test]
fn each_shells_script_has_the_commands_and_the_agents() {
    let home = Home::new();
    for shell in ["bash", "zsh", "fish"] {
        let script = home.run(&["completions", shell]).out;
        assert!(
            ["search", "continue", "claude-code", "gemini-cli"].iter().all(|word| script.contains(word)),
            "{shell}"
        );
    }
    assert_eq!(home.run(&["completions", "csh"]).status, 2);
}

#[test]
fn what_every_line_repeats_counts_only_where_it_is_said() {
    let home = home_of_three();
    assert_eq!(found(&home, &["assistant"]), [""; 0]);
    for agent in AGENTS {
        save(&home, agent, agent, &turn(agent, "Why?", r#"{"role":"assistant"}"#).take(), 1);
    }
    assert_eq!(found(&home, &["assistant"]).len(), AGENTS.len());
}
