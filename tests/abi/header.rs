//! `sidelog.h` is what the source says, and the library is what `sidelog.h` says.

use std::{env, fs};

use sidelog_testkit::root;

fn generate() -> String {
    let builder = cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file(root().join("cbindgen.toml")).unwrap())
        .with_src(root().join("crates/sidelog-abi/src/lib.rs"))
        .with_src(root().join("src/ffi/mod.rs"));
    let mut header = Vec::new();
    builder.generate().unwrap().write(&mut header);

    // A doc comment that opens with `# Title` starts a section. cbindgen takes the opaque context for a whole struct.
    let header = String::from_utf8(header).unwrap().replace("struct sidelog_context *", "sidelog_context *");
    let mut sections = header.split("/**\n * # ");
    let preamble = sections.next().unwrap().to_owned();
    sections.fold(preamble, |header, section| {
        let (title, rest) = section.split_once("\n *\n").unwrap();
        format!("{header}/* {:=<114} */\n\n/**\n{rest}", format!("==== {title} "))
    })
}

#[test]
fn the_committed_header_is_fresh() {
    let path = root().join("include/sidelog.h");
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(&path, generate()).unwrap();
    }
    let stale = "include/sidelog.h is stale; run `UPDATE_HEADER=1 cargo test --test abi header`";
    assert!(fs::read_to_string(&path).unwrap() == generate(), "{stale}");
}
