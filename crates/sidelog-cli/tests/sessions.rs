//! `sidelog list`, and naming a session in place of a file.

mod home;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use home::{Home, claude_prompt};
use serde_json::{Value, json};

/// The value of `key` for each session listed.
fn listed(home: &Home, flags: &[&str], key: &str) -> Value {
    let run = home.run(&[&["list", "--json"], flags].concat());
    assert_eq!((run.status, &*run.err), (0, ""));
    serde_json::from_str::<Vec<Value>>(&run.out).unwrap().iter().map(|session| session[key].clone()).collect()
}

fn age(path: &Path, minutes: u64) {
    File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(60 * minutes)).unwrap();
}

fn codex(home: &Home, id: &str, meta: Value) -> PathBuf {
    let mut payload = json!({"id": id, "cwd": home.project});
    payload.as_object_mut().unwrap().extend(meta.as_object().unwrap().clone());
    let user = |text: &str| {
        let content = json!([{"type": "input_text", "text": text}]);
        json!({"type": "response_item", "payload": {"type": "message", "role": "user", "content": content}})
    };
    let context = format!("<environment_context>{}</environment_context>", "x".repeat(50_000));
    let lines = [json!({"type": "session_meta", "payload": payload}), user(&context), user("Ask\n  Codex")];
    home.write(&format!(".codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-{id}.jsonl"), &lines)
}

fn pi(home: &Home, id: &str, more: &[Value]) -> PathBuf {
    let header =
        json!({"type": "session", "version": 3, "id": id, "timestamp": "2026-01-02T03:04:05Z", "cwd": home.project});
    let prompt =
        json!({"type": "message", "id": "1", "parentId": null, "message": {"role": "user", "content": "Ask pi"}});
    let folder = home.project.to_str().unwrap().replace('/', "-");
    home.write(&format!(".pi/agent/sessions/-{folder}--/2026_{id}.jsonl"), &[&[header, prompt], more].concat())
}

fn gemini(home: &Home, id: &str, more: &[Value]) -> PathBuf {
    let header = json!({"sessionId": id, "projectHash": "h", "kind": "main"});
    let user = |id: &str, text: &str| json!({"id": id, "type": "user", "content": [{"text": text}]});
    let lines = [header, user("0", "<session_context>…</session_context>"), user("1", "Ask Gemini")];
    let path = home.write(&format!(".gemini/tmp/project/chats/session-{id}.jsonl"), &[&lines, more].concat());
    fs::write(home.path(".gemini/tmp/project/.project_root"), home.project.to_str().unwrap()).unwrap();
    path
}

#[test]
fn pi_and_gemini_run_while_they_are_in_a_turn_and_have_written_lately() {
    let home = Home::new();
    let stopped = |reason| {
        [
            json!({"type": "message", "id": "2", "parentId": "1", "message": {"role": "assistant", "stopReason": reason}}),
            json!({"type": "session_info", "id": "3", "parentId": "2", "name": "Named"}),
        ]
    };
    let calling = |calls| [json!({"id": "2", "type": "gemini", "toolCalls": calls}), json!({"$set": {}})];
    age(&pi(&home, "a", &[]), 1);
    age(&pi(&home, "b", &stopped("toolUse")), 2);
    age(&pi(&home, "c", &stopped("stop")), 3);
    age(&gemini(&home, "d", &calling(json!([{"status": "scheduled"}]))), 4);
    age(&gemini(&home, "e", &calling(json!([]))), 5);
    age(&gemini(&home, "f", &[]), 11);
    age(&pi(&home, "g", &[]), 12);
    home.write(".gemini/tmp/project/chats/session-h.jsonl", &[json!({"sessionId": "h", "kind": "subagent"})]);

    assert_eq!(listed(&home, &[], "running"), json!([true, true, false, true, false, false, false]));
    let titles = ["Ask pi", "Named", "Named", "Ask Gemini", "Ask Gemini", "Ask Gemini", "Ask pi"];
    assert_eq!(listed(&home, &["--all"], "title"), json!(titles));
    assert_eq!(home.run(&["show"]).err, "session: pi a “Ask pi” (one of 3 that are running here)\n");
}

#[test]
fn the_sessions_of_this_directory_are_listed_newest_first() {
    let home = Home::new();
    assert!(home.run(&["list"]).out.starts_with("No sessions in this directory"));
    let (older, newer) = (home.claude("aaa", "Ask \u{1b}[2JClaude"), codex(&home, "bbb", json!({})));
    age(&older, 125);
    age(&codex(&home, "ccc", json!({"cwd": "/elsewhere"})), 5);

    assert_eq!(listed(&home, &[], "path"), json!([newer, older]));
    assert_eq!(listed(&home, &["--all"], "id"), json!(["bbb", "ccc", "aaa"]));
    let expected =
        "bbb  codex        ? unknown  now  Ask Codex\naaa  claude-code  ○ ended    2h   Ask \\u{1b}[2JClaude\n";
    assert_eq!(home.run(&["list"]).out, expected);
    let all = home.run(&["list", "--all"]).out;
    assert!(all.contains("\nccc  codex        ? unknown  5m   /elsewhere    Ask Codex\n"), "{all}");
    assert!(all.contains("  now  ~/my project  Ask Codex\n"), "{all}");
}

#[test]
fn a_person_gets_twenty_sessions_and_a_program_all_unless_they_ask_otherwise() {
    let home = Home::new();
    (0..23).for_each(|nth| age(&home.claude(&format!("s{nth}"), &"long ".repeat(99)), nth));
    age(&codex(&home, "old", json!({})), 99);
    let run = home.run(&["list"]);
    assert_eq!((run.out.lines().count(), &*run.err), (20, "note: 4 more; `-n 0` lists all\n"));
    assert!(run.out.lines().all(|line| line.chars().count() == 120 && line.ends_with('…')), "{run:?}");
    assert_eq!(home.run(&["list", "-n", "0"]).out.lines().count(), 24);
    assert_eq!(listed(&home, &[], "id").as_array().unwrap().len(), 24);
    assert_eq!(listed(&home, &["--agent", "claude", "--limit", "2"], "id"), json!(["s0", "s1"]));
    assert_eq!(listed(&home, &["--agent", "codex", "-n", "1"], "id"), json!(["old"]));
    assert_eq!(home.run(&["list", "--all", "--agent", "gemini"]).out, "No sessions of gemini-cli.\n");
    let wrong = home.run(&["list", "--agent", "clod"]);
    assert!(wrong.status == 2 && wrong.err.contains("claude-code, codex"), "{wrong:?}");
}

#[test]
fn a_short_id_names_its_session_though_others_began_at_the_same_time() {
    let home = Home::new();
    age(&home.claude("5e551011-0000-4000-8000-000000000000", "Random"), 1);
    age(&codex(&home, "019a2b3c-4d5e-7abc-8000-000000000000", json!({})), 2);
    codex(&home, "019a2b3c-4d5e-7fff-8000-000000000000", json!({"cwd": "/elsewhere"}));
    age(&pi(&home, "019a2b3c-9999-7000-8100-000000000000", &[]), 3);
    age(&pi(&home, "019a2b3c-9999-7000-8200-000000000000", &[]), 4);
    let out = home.run(&["list", "-n", "3"]).out;
    let ids: Vec<_> = out.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(ids, ["5e551011", "019a2b3c-4d5e-7abc", "019a2b3c-9999-7000-81"]);
    assert!(ids.iter().all(|id| home.run(&["show", id]).status == 0));
}

#[test]
fn a_rollouts_project_is_its_headers_own_cwd_wherever_that_stands_in_the_line() {
    let home = Home::new();
    age(&codex(&home, "nested", json!({"a": {"cwd": "/elsewhere"}})), 1);
    age(&codex(&home, "late", json!({"a": "é".repeat(2000)})), 2);
    age(&codex(&home, "quoted", json!({"a": r#""cwd":"/elsewhere""#})), 3);
    assert_eq!(listed(&home, &[], "id"), json!(["nested", "late", "quoted"]));
}

#[test]
fn sub_agents_bookkeeping_and_a_directory_of_a_like_name_are_not_listed() {
    let home = Home::new();
    let (folder, prompt) = (home.claude_folder(), [claude_prompt(&home.project, "Count")]);
    home.claude("aaa", "Mine");
    home.write(&format!("{folder}/aaa/subagents/agent-1.jsonl"), &prompt);
    home.write(&format!("{folder}/agent-2.jsonl"), &prompt);
    home.write(&format!("{folder}/bbb.jsonl"), &[json!({"type": "summary", "summary": "Old", "leafUuid": "u"})]);
    home.write(&format!("{folder}/ccc.jsonl"), &[claude_prompt(&home.project.with_file_name("my-project"), "Other")]);
    codex(&home, "ddd", json!({"thread_source": "subagent"}));
    codex(&home, "eee", json!({"source": {"subagent": "review"}}));
    home.write(".codex/sessions/2026/01/02/rollout-empty.jsonl", &[]);
    assert_eq!(listed(&home, &[], "id"), json!(["aaa"]));
}

#[test]
fn the_last_name_given_is_the_title_even_at_the_end_of_a_huge_log() {
    let home = Home::new();
    let path = home.claude("aaa", "First prompt");
    let mut log = File::options().append(true).open(&path).unwrap();
    log.set_len(8 << 30).unwrap();
    let title = |name: &str| json!({"type": "custom-title", "customTitle": name, "sessionId": "aaa"});
    std::io::Write::write_all(&mut log, format!("\n{}\n{}\n", title("Old"), title("Renamed")).as_bytes()).unwrap();
    age(&codex(&home, "bbb", json!({})), 1);
    home.write(".codex/session_index.jsonl", &["Old", "Named"].map(|name| json!({"id": "bbb", "thread_name": name})));
    assert_eq!(listed(&home, &[], "title"), json!(["Renamed", "Named"]));
}

#[test]
fn the_agents_own_variables_move_their_folders() {
    let mut home = Home::new();
    age(&home.claude("aaa", "Hello"), 1);
    codex(&home, "bbb", json!({}));
    age(&gemini(&home, "ccc", &[]), 2);
    age(&pi(&home, "ddd", &[]), 3);
    fs::create_dir(home.path("other"))
        .and_then(|()| fs::rename(home.path(".gemini"), home.path("other/.gemini")))
        .unwrap();
    home.set("GEMINI_CLI_HOME", "~/other");
    for (folder, variable) in
        [(".claude", "CLAUDE_CONFIG_DIR"), (".codex", "CODEX_HOME"), (".pi/agent", "PI_CODING_AGENT_DIR")]
    {
        fs::rename(home.path(folder), home.path(variable)).unwrap();
        home.set(variable, home.path(variable).to_str().unwrap());
    }
    assert_eq!(listed(&home, &[], "id"), json!(["bbb", "aaa", "ccc", "ddd"]));

    home.set("PI_CODING_AGENT_SESSION_DIR", pi(&home, "eee", &[]).parent().unwrap().to_str().unwrap());
    assert!(home.run(&["list"]).out.contains("eee  pi") && home.run(&["show", "eee"]).out.contains("Ask pi"));
}

#[test]
fn a_folder_that_cannot_be_read_is_named_and_hides_no_other() {
    let home = Home::new();
    home.claude("aaa", "Hello");
    home.write(".codex/sessions", &[]);
    let run = home.run(&["list"]);
    assert!(run.out.contains("aaa") && run.err.contains("warning: cannot read") && run.err.contains(".codex/sessions"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_session_runs_only_while_its_process_or_its_lock_does() {
    let home = Home::new();
    age(&home.claude("aaa", "Hello"), 60);
    let announce = |process: Value| home.write(".claude/sessions/1.json", &[process]);
    codex(&home, "bbb", json!({}));
    let lock = File::open(home.write(".codex/thread-writer-locks/bbb.lock", &[])).unwrap();

    // The number has since been given to this process, which started at another time.
    announce(json!({"sessionId": "aaa", "pid": std::process::id(), "procStart": "0"}));
    assert_eq!(listed(&home, &[], "running"), json!([false, false]));
    announce(json!({"sessionId": "aaa", "pid": 1 << 30}));
    lock.lock().unwrap();
    assert_eq!(listed(&home, &[], "running"), json!([true, false]));
    lock.unlock().unwrap();

    let stat = fs::read_to_string("/proc/self/stat").unwrap();
    announce(json!({"sessionId": "aaa", "pid": std::process::id(), "procStart": stat.split(' ').nth(21)}));
    assert_eq!(listed(&home, &[], "running"), json!([false, true]));
    assert_eq!(home.run(&["show"]).err, "session: claude-code aaa “Hello” (running here)\n");
}

#[test]
fn without_a_log_the_latest_session_is_taken_and_named() {
    let home = Home::new();
    let none = home.run(&["show"]);
    assert!(none.status == 1 && none.err.contains("no agent has a session in this directory"), "{none:?}");
    age(&home.claude("aaa", "Earlier"), 1);
    home.claude("bbb", "Later");
    fs::create_dir(home.path(".claude/sessions")).unwrap();
    let run = home.run(&["show"]);
    assert_eq!(
        (&*run.out, &*run.err),
        ("User\n  Later\n\n○ ended\n", "session: claude-code bbb “Later” (the latest here)\n")
    );
    assert_eq!(home.run(&["fork"]).err, run.err);
}

#[test]
fn the_start_of_an_id_names_a_session_unless_it_fits_several() {
    let home = Home::new();
    home.claude("ab", "Exact");
    home.claude("abc1", "First");
    codex(&home, "abd2", json!({"cwd": "/elsewhere"}));
    assert!(home.run(&["show", "ab"]).out.contains("Exact"));
    assert!(home.run(&["show", "abc"]).out.contains("First"));
    assert!(home.run(&["fork", "abd"]).out.contains("(codex)"));

    let ambiguous = home.run(&["show", "a"]);
    assert_eq!(ambiguous.status, 1);
    assert!(["3 sessions", "claude-code abc1 “First”", "codex abd2"].iter().all(|part| ambiguous.err.contains(part)));
    assert!(home.run(&["show", "z"]).err.contains("there is no such file, and no session's or thread's id starts so"));

    fs::write(home.project.join("abc"), claude_prompt(&home.project, "A file").to_string()).unwrap();
    assert!(home.run(&["show", "abc"]).out.contains("A file"));
}

#[test]
fn tail_shows_the_last_entries() {
    let (home, log) = (Home::new(), sidelog_testkit::root().join("examples/sample.jsonl"));
    let show = |flags: &[&str]| home.run(&[&["show", log.to_str().unwrap()], flags].concat()).out;
    let blocks = |flags: &[&str]| serde_json::from_str::<Vec<Value>>(&show(flags)).unwrap();
    let all = blocks(&["--json"]);
    assert_eq!(blocks(&["--json", "--tail", "2"]), all[all.len() - 2..]);
    assert_eq!(show(&["--tail", "1000"]), show(&[]));
    let last = show(&["--tail", "1"]);
    assert!(!last.contains("User") && show(&[]).ends_with(last.split_once('\n').unwrap().1), "{last}");
}

fn claude_in(home: &Home, cwd: &Path, id: &str, more: &[Value]) -> PathBuf {
    fs::create_dir_all(cwd).unwrap();
    let folder = cwd.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    home.write(&format!(".claude/projects/{folder}/{id}.jsonl"), &[&[claude_prompt(cwd, id)], more].concat())
}

fn default_id(home: &Home) -> Value {
    let (ids, defaults) = (listed(home, &[], "id"), listed(home, &[], "default"));
    defaults.as_array().unwrap().iter().position(|it| it == true).map_or(Value::Null, |index| ids[index].clone())
}

#[test]
fn a_project_is_its_checkout_and_its_worktrees_from_any_directory_in_them() {
    let mut home = Home::new();
    let (root, tree) = (home.project.clone(), home.project.with_file_name("feature"));
    age(&claude_in(&home, &root, "root", &[]), 40);
    age(&claude_in(&home, &root.join("web"), "web", &[]), 30);
    age(&claude_in(&home, &tree, "tree", &[]), 20);
    age(&claude_in(&home, &root.with_file_name("my project two"), "other", &[]), 15);
    let link = root.join(".git/worktrees/feature");
    fs::create_dir_all(&link).unwrap();
    fs::write(link.join("gitdir"), format!("{}\n", tree.join(".git").display())).unwrap();
    fs::write(link.join("commondir"), "../..\n").unwrap();
    fs::write(tree.join(".git"), format!("gitdir: {}\n", link.display())).unwrap();

    for (directory, default) in [(root.clone(), "root"), (root.join("web/src"), "web"), (tree.join("docs"), "tree")] {
        fs::create_dir_all(&directory).unwrap();
        home.project = directory;
        assert_eq!((listed(&home, &[], "id"), default_id(&home)), (json!(["tree", "web", "root"]), json!(default)));
    }
}

#[test]
fn outside_git_the_nearest_directory_above_that_has_sessions_counts_but_never_home() {
    let mut home = Home::new();
    claude_in(&home, home.project.parent().unwrap(), "home", &[]);
    fs::create_dir(home.path(".git")).unwrap();
    assert_eq!(listed(&home, &[], "id"), json!([]));
    home.claude("aaa", "Hello");
    home.project.push("a/b");
    fs::create_dir_all(&home.project).unwrap();
    assert_eq!(listed(&home, &[], "id"), json!(["aaa"]));
}

#[test]
fn claude_codes_folder_is_named_in_composed_characters_or_by_its_variable() {
    let mut home = Home::new();
    let composed = home.project.join("caf\u{e9}");
    home.project.push("cafe\u{301}");
    claude_in(&home, &composed, "aaa", &[]);
    fs::create_dir_all(&home.project).unwrap();
    home.write(".claude/projects/work/bbb.jsonl", &[claude_prompt(&home.project, "Named")]);
    assert_eq!(listed(&home, &[], "id"), json!(["aaa"]));
    home.set("CLAUDE_CODE_PROJECT_DIR_NAME", "work");
    assert_eq!(listed(&home, &[], "id").as_array().unwrap().len(), 2);
}

#[test]
fn a_session_that_has_entered_a_worktree_is_found_and_forked_there() {
    let home = Home::new();
    let tree = home.project.join(".claude/worktrees/fix");
    let path = claude_in(&home, &tree, "aaa", &[]);
    let lines = [
        claude_prompt(&home.project, "Fix it"),
        json!({"type": "relocated", "relocatedCwd": tree, "sessionId": "aaa"}),
    ];
    fs::write(path, format!("{}\n{}\n", lines[0], lines[1])).unwrap();
    assert_eq!(listed(&home, &[], "cwd"), json!([tree]));
    let child: Value = serde_json::from_str(&home.run(&["fork", "aaa", "--as", "pi", "--json"]).out).unwrap();
    assert_eq!(child["cwd"], json!(tree));
}

#[test]
fn a_threads_files_are_one_session_wherever_and_however_they_are_kept() {
    let home = Home::new();
    let first = codex(&home, "aaa", json!({}));
    let later = first.with_file_name("rollout-2026-01-02T02-00-00-aaa_bbb.jsonl");
    fs::copy(&first, &later).unwrap();
    age(&later, 30);
    let (cold, archived) = (codex(&home, "ccc", json!({})), codex(&home, "ddd", json!({})));
    let compressed = cold.with_extension("jsonl.zst");
    fs::write(&compressed, zstd::encode_all(File::open(&cold).unwrap(), 1).unwrap()).unwrap();
    fs::remove_file(cold).unwrap();
    age(&compressed, 40);
    let moved = home.path(".codex/archived_sessions").join(archived.file_name().unwrap());
    fs::create_dir(moved.parent().unwrap()).and_then(|()| fs::rename(archived, &moved)).unwrap();
    age(&moved, 50);

    assert_eq!(listed(&home, &[], "path"), json!([later, compressed, moved]));
    assert_eq!(listed(&home, &[], "title"), json!(vec!["Ask Codex"; 3]));
    assert!(["aaa", "ccc", "ddd"].iter().all(|id| home.run(&["show", id]).out.contains("Ask\n")));
}

#[test]
fn a_side_chat_an_empty_session_and_an_unused_fork_are_never_the_default() {
    let home = Home::new();
    codex(&home, "side", json!({"thread_source": "tui_side_chat"}));
    home.claude("cleared", "<command-name>/clear</command-name>");
    let sample = sidelog_testkit::root().join("examples/sample.jsonl");
    for agent in sidelog_testkit::AGENTS {
        assert_eq!(home.run(&["fork", sample.to_str().unwrap(), "--as", agent]).status, 0);
    }
    let mut kinds: Vec<String> = serde_json::from_value(listed(&home, &[], "kind")).unwrap();
    kinds.sort();
    assert_eq!(kinds, ["empty", "side", "unused-fork", "unused-fork", "unused-fork"]);
    assert!(home.run(&["show"]).err.contains("only side chats, unused forks and empty sessions"));
    age(&home.claude("mine", "Hello"), 600);
    assert_eq!(default_id(&home), "mine");
}

#[test]
fn a_title_is_what_was_typed() {
    let said = |id: &str, role: &str, content: Value| {
        let parent = format!("u{}", id[1..].parse::<u8>().unwrap() - 1);
        json!({"type": role, "uuid": id, "parentUuid": parent, "message": {"role": role, "content": content}})
    };
    let editor = json!([{"type": "text", "text": "<ide_selection>x</ide_selection>"}, {"type": "text", "text": "Fix"}]);
    let command = "<command-name>/review</command-name><command-args>12</command-args>";
    let cases = [
        ("<command-name>/clear</command-name>", said("u2", "user", editor), "Fix"),
        (command, said("u2", "assistant", json!("Looking.")), "/review 12"),
        ("# Context from my IDE setup:\n\n## My request for Codex:\nFix\n", json!({"type": "mode"}), "Fix"),
        ("<file name=\"a\">text</file>\nFix", json!({"type": "mode"}), "Fix"),
        ("<div>a</div> is wrong", json!({"type": "mode"}), "<div>a</div> is wrong"),
        ("/etc/hosts is wrong", json!({"type": "mode"}), "/etc/hosts is wrong"),
    ];
    for (first, next, title) in cases {
        let home = Home::new();
        home.write(&format!("{}/a.jsonl", home.claude_folder()), &[claude_prompt(&home.project, first), next]);
        assert_eq!(listed(&home, &[], "title"), json!([title]));
    }
}

#[test]
fn pis_settings_move_its_sessions_and_a_fork_goes_there_too() {
    let home = Home::new();
    let (usual, chosen) = (pi(&home, "aaa", &[]), home.project.join("chats/a.jsonl"));
    fs::create_dir(chosen.parent().unwrap()).and_then(|()| fs::rename(usual, &chosen)).unwrap();
    assert_eq!(listed(&home, &[], "id"), json!([]));
    home.write("my project/.pi/settings.json", &[json!({"sessionDir": "chats"})]);
    assert_eq!(listed(&home, &[], "path"), json!([chosen]));
    let child: Value = serde_json::from_str(&home.run(&["fork", "aaa", "--as", "pi", "--json"]).out).unwrap();
    assert_eq!(Path::new(child["path"].as_str().unwrap()).parent(), chosen.parent());
}

#[test]
fn a_fork_into_codex_names_the_server_of_its_settings() {
    let profile = "profile = 'p'\nmodel_provider = 'a'\n[profiles.p]\nmodel_provider = 'b'";
    let cases =
        [("", json!("openai")), ("model_provider = 'a'", json!("a")), (profile, json!("b")), ("[", Value::Null)];
    for (settings, provider) in cases {
        let home = Home::new();
        home.claude("aaa", "Hello");
        fs::write(home.write(".codex/config.toml", &[]), settings).unwrap();
        let child: Value = serde_json::from_str(&home.run(&["fork", "aaa", "--as", "codex", "--json"]).out).unwrap();
        let lines = fs::read_to_string(child["path"].as_str().unwrap()).unwrap();
        let header: Value = serde_json::from_str(lines.lines().next().unwrap()).unwrap();
        assert_eq!(header["payload"]["model_provider"], provider, "{settings}");
    }
}

#[test]
#[cfg(unix)]
fn a_pipe_in_the_place_of_any_file_hangs_nothing() {
    let home = Home::new();
    codex(&home, "aaa", json!({}));
    pi(&home, "bbb", &[]);
    home.claude("ccc", "Hello");
    let pipes = [
        ".codex/session_index.jsonl",
        ".codex/config.toml",
        ".codex/thread-writer-locks/aaa.lock",
        ".codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-aaa_z.jsonl",
        ".claude/sessions/1.json",
        ".gemini/tmp/project/.project_root",
        ".pi/agent/settings.json",
        "my project/.git",
    ];
    for pipe in pipes.map(|name| home.write(name, &[])) {
        fs::remove_file(&pipe).unwrap();
        assert!(std::process::Command::new("mkfifo").arg(pipe).status().unwrap().success());
    }
    assert_eq!(serde_json::from_str::<Vec<Value>>(&home.run(&["list", "--json"]).out).unwrap().len(), 3);
    assert!(["aaa", "bbb", "ccc"].iter().all(|id| home.run(&["fork", id, "--as", "codex"]).status == 0));
}

#[test]
#[cfg(target_os = "linux")]
fn an_open_call_is_shown_asked_and_forked_as_its_sessions_state_has_it() {
    let home = Home::new();
    let call = json!([{"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "make"}}]);
    let reply =
        json!({"type": "assistant", "uuid": "u2", "parentUuid": "u1", "message": {"model": "m", "content": call}});
    claude_in(&home, &home.project, "aaa", &[reply]);
    let own = std::process::id();
    let cases = [
        (json!({"pid": own, "status": "busy"}), "working", "make · running", "is still running"),
        (json!({"pid": own, "status": "waiting"}), "waiting", "make · waiting for you", "is waiting for the user"),
        (json!({"pid": own}), "unknown", "make · no result yet", "It may be still running"),
        (json!({"pid": 1 << 30, "status": "busy"}), "ended", "make · no result\n", "ended before this call"),
        (
            json!({"pid": 1 << 30, "pidDomain": "linux:x:pid:[1]"}),
            "unknown",
            "runs elsewhere",
            "It may be still running",
        ),
    ];
    for (mut process, state, shown, told) in cases {
        process["sessionId"] = json!("aaa");
        home.write(".claude/sessions/1.json", &[process]);
        assert_eq!(listed(&home, &[], "state")[0], state);
        assert!(home.run(&["show"]).out.contains(shown), "{state}");
        assert!(home.run(&["ask", "aaa", "Why?"]).out.contains(told), "{state}");
        let child: Value = serde_json::from_str(&home.run(&["fork", "aaa", "--as", "pi", "--json"]).out).unwrap();
        assert!(fs::read_to_string(child["path"].as_str().unwrap()).unwrap().contains(told), "{state}");
    }
}
