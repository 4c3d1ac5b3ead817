//! Threads that are kept: going on with them, where they go, and listing, showing and deleting them.

use std::fs;

use serde_json::{Value, json};

use crate::home::{Home, claude_prompt};
use crate::server::{Server, answer};
use crate::{ASK, KEY, home_for};

pub fn threads(home: &Home, arguments: &[&str]) -> Vec<Value> {
    let run = home.run(&[&["threads", "--json"], arguments].concat());
    serde_json::from_str(&run.out).unwrap_or_else(|_| panic!("{run:?}"))
}

pub fn latest(home: &Home) -> String {
    threads(home, &[])[0]["id"].as_str().unwrap().into()
}

fn answering(texts: &[&str]) -> Server {
    Server::new(&texts.iter().map(|text| answer("openai", text)).collect::<Vec<_>>())
}

fn next_messages(server: &Server) -> Vec<Value> {
    server.requests.recv().unwrap().body["messages"].as_array().unwrap().clone()
}

#[test]
fn a_follow_up_starts_with_the_last_request_until_it_catches_up() {
    let server = answering(&["Tests.", "Slow ones.", "The docs."]);
    let home = home_for(&server, "OPENAI_API_KEY");
    let run = home.run(&ASK);
    let id = latest(&home);
    assert!(run.err.ends_with(&format!("thread: go on with `sidelog btw QUESTION --thread {id}`\n")), "{run:?}");
    let first = next_messages(&server);

    let mut later = claude_prompt(&home.project, "Now the docs.");
    (later["uuid"], later["parentUuid"]) = (json!("u2"), json!("u1"));
    let lines = [claude_prompt(&home.project, "Fix the total."), later];
    home.write(&format!("{}/abc.jsonl", home.claude_folder()), &lines);
    let run = home.run(&["btw", "Which?", "--continue"]);
    assert!(run.out == "Slow ones.\n" && run.err.starts_with(&format!("continuing: {id}")), "{run:?}");
    let second = next_messages(&server);
    assert!(second.starts_with(&first) && !json!(second).to_string().contains("Now the docs."), "{second:?}");

    assert_eq!(home.run(&["btw", "And now?", "--thread", &id[..8], "--catch-up"]).out, "The docs.\n");
    let third = server.requests.recv().unwrap().body;
    let places = ["Now the docs.", "Tests.", "Slow ones.", "And now?"].map(|it| third.to_string().find(it).unwrap());
    assert!(places.is_sorted() && third["model"] == "m", "{third}");
    assert_eq!(threads(&home, &[])[0]["questions"], 3);
}

#[test]
fn threads_are_listed_by_project_and_by_log_and_deleted() {
    let server = answering(&["One.", "Two.", "More."]);
    let mut home = home_for(&server, "OPENAI_API_KEY");
    home.claude("xyz", "Write the docs.");
    assert!(home.run(&["btw", "Why?", "--continue"]).err.contains("this project has no thread"));
    for (question, log) in [("First \u{1b}[2J?", "abc"), ("Second?", "xyz")] {
        assert_eq!(home.run(&[&["btw", question, log], &ASK[2..]].concat()).status, 0);
    }
    let of_abc = threads(&home, &["abc"]);
    assert!(of_abc.len() == 1 && of_abc[0]["title"].as_str().unwrap().contains("First"), "{of_abc:?}");
    let (id, listing) = (of_abc[0]["id"].as_str().unwrap(), home.run(&["threads"]).out);
    assert!(listing.contains(&format!("{id}  1 question")) && !listing.contains('\u{1b}'), "{listing}");
    assert!(home.run(&["btw", "More?", "abc", "--continue"]).err.contains(id));

    home.project = home.path("elsewhere");
    fs::create_dir(&home.project).unwrap();
    assert_eq!((threads(&home, &[]).len(), threads(&home, &["--all"]).len()), (0, 2));
    assert!(home.run(&["threads", "--delete", &id[..8]]).out.starts_with(&format!("Deleted {id}")));
    assert!(home.run(&["threads", "--delete", id]).err.contains("no thread's id starts with"));
    assert_eq!((home.run(&["threads", "--delete", ""]).status, threads(&home, &["--all"]).len()), (2, 1));
}

#[test]
fn a_session_that_has_moved_keeps_its_threads() {
    let home = home_for(&answering(&["Tests.", "Slow ones."]), "OPENAI_API_KEY");
    let mut prompt = claude_prompt(&home.project, "Fix the total.");
    prompt["sessionId"] = json!("abc");
    let log = home.write(&format!("{}/abc.jsonl", home.claude_folder()), &[prompt]);
    home.run(&ASK);
    fs::rename(log.parent().unwrap(), home.path(".claude/projects/moved")).unwrap();
    let run = home.run(&["btw", "Which?", "abc", "--continue"]);
    assert_eq!(run.out, "Slow ones.\n", "{run:?}");
}

#[test]
fn a_threads_id_is_a_log_even_when_its_parent_is_gone() {
    let home = home_for(&answering(&["Tests."]), "OPENAI_API_KEY");
    home.run(&ASK);
    let id = latest(&home);
    let run = home.run(&["fork", &id[..8], "--as", "codex", "--json"]);
    let child: Value = serde_json::from_str(&run.out).unwrap_or_else(|_| panic!("{run:?}"));
    let session = fs::read_to_string(child["path"].as_str().unwrap()).unwrap();
    assert!(["Fix the total.", "Tests."].map(|text| session.find(text).unwrap()).is_sorted());
    assert!(home.run(&["btw", "Why?", &id]).err.contains("--thread"));

    fs::remove_file(home.path(&format!("{}/abc.jsonl", home.claude_folder()))).unwrap();
    let shown = home.run(&["show", &id]).out;
    assert!(shown.contains("What is left?") && shown.contains("Tests.") && !shown.contains("Fix the"), "{shown}");
    let run = home.run(&["btw", "Why?", "--thread", &id]);
    assert!(run.status == 1 && run.err.contains("is gone"), "{run:?}");
}

#[test]
fn nothing_is_kept_of_a_dry_run_a_refusal_a_pipe_or_with_no_save() {
    let home = home_for(&answering(&["One.", "Two."]), "OPENAI_API_KEY");
    for (flags, status) in [(&["--dry-run"][..], 0), (&["--key-env", "UNSET"], 1), (&["--no-save"], 0)] {
        let run = home.run(&[&ASK, flags].concat());
        assert!(run.status == status && !run.err.contains("--thread"), "{run:?}");
    }
    let log = fs::File::open(home.claude("abc", "Fix the total.")).unwrap();
    let piped = home.command(&[&ASK[..], &["-"]].concat()).stdin(log).output().unwrap();
    assert!(piped.stdout == b"Two.\n" && String::from_utf8_lossy(&piped.stderr).contains("is not kept"), "{piped:?}");
    assert!(!home.path(".local").exists());
}

#[test]
fn without_a_state_folder_nothing_is_sent_and_the_way_out_is_named() {
    let server = answering(&["Unsaved."]);
    let mut home = home_for(&server, "OPENAI_API_KEY");
    let log = home.claude("abc", "Fix the total.");
    let arguments = [&ASK[..], &[log.to_str().unwrap()]].concat();
    let homeless = home.command(&arguments).env_remove("HOME").env_remove("UserProfile").output().unwrap();
    home.set("XDG_STATE_HOME", log.to_str().unwrap());
    for error in [String::from_utf8(homeless.stderr).unwrap(), home.run(&arguments).err] {
        assert!(error.contains("cannot keep the thread") && error.contains("--no-save"), "{error}");
    }
    assert!(server.requests.try_recv().is_err());
    assert_eq!(home.run(&[&arguments[..], &["--no-save"]].concat()).out, "Unsaved.\n");
}

#[test]
fn a_follow_up_goes_to_the_same_endpoint_and_its_key_to_no_other() {
    let (usual, named, other) = (answering(&["Usual."]), answering(&["One.", "Two."]), answering(&["Other."]));
    let mut home = home_for(&usual, "OPENAI_API_KEY");
    home.set("LOCAL", "made-up-local-key");
    home.run(&[&ASK[..], &["--endpoint", &named.url, "--key-env", "LOCAL"]].concat());
    assert_eq!(home.run(&["btw", "Which?", "--continue"]).out, "Two.\n");
    assert_eq!(named.requests.iter().last().unwrap().headers["authorization"], "Bearer made-up-local-key");

    assert_eq!(home.run(&["btw", "Why?", "--continue", "--endpoint", &other.url]).out, "Other.\n");
    assert!(!other.requests.recv().unwrap().headers.contains_key("authorization"));
    assert!(usual.requests.try_recv().is_err());
}

#[test]
fn an_endpoint_with_a_secret_is_not_stored_but_asked_for_again() {
    for form in ["http://me:hidden@HOST", "http://HOST/?key=hidden", "http://HOST/made-up-key-1234"] {
        let server = answering(&["One.", "Two."]);
        let (home, url) = (home_for(&server, "LOCAL"), form.replace("HOST", &server.url["http://".len()..]));
        let flags = ["--endpoint", &url, "--key-env", "LOCAL"];
        home.run(&[&ASK[..], &flags].concat());
        let run = home.run(&["btw", "Which?", "--continue"]);
        assert!(run.status == 1 && run.err.contains("give --endpoint URL --key-env LOCAL"), "{run:?}");
        assert_eq!(home.run(&[&["btw", "Which?", "--continue"], &flags[..]].concat()).out, "Two.\n");
        let stored = fs::read_to_string(threads(&home, &[])[0]["path"].as_str().unwrap()).unwrap();
        assert!(!stored.contains("hidden") && !stored.contains(KEY), "{stored}");
    }
}

#[test]
fn a_follow_up_is_refused_where_the_variables_lead_to_another_server() {
    let (server, other) = (answering(&["One."]), answering(&["Other."]));
    let mut home = home_for(&server, "OPENAI_API_KEY");
    home.run(&ASK);
    // With the variable empty, the stored `--to` alone would choose the maker.
    for base in ["", &other.url] {
        home.set("OPENAI_BASE_URL", base);
        let run = home.run(&["btw", "Which?", "--continue", "--dry-run"]);
        assert!(run.status == 1 && run.err.contains(&format!("this thread went to {}", server.url)), "{run:?}");
    }
}
