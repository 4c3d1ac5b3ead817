//! `sidelog.h` is what the source says, and the library is what `sidelog.h` says.

use std::path::Path;
use std::{env, fs};

use sidelog_testkit::root;

struct Slot {
    name: &'static str,
    shape: &'static str,
    docs: &'static [&'static str],
}

macro_rules! slots {
    ($($(#[doc = $doc:literal])* $name:ident: $shape:ident,)*) => {
        &[$(Slot { name: stringify!($name), shape: stringify!($shape), docs: &[$($doc),*] }),*]
    };
}
const SLOTS: &[Slot] = sidelog_abi::with_slots!(slots);

impl Slot {
    fn field(&self) -> String {
        let docs: String = self.docs.iter().map(|line| format!("///{line}\n")).collect();
        format!("{docs}pub {}: {},\n", self.name, self.shape)
    }

    fn function(&self) -> String {
        let parameters = match self.shape {
            "Pure" => "input: *const c_char, len: usize",
            "Open" => "cx: *mut Context, input: *const c_char, len: usize, handle: *mut u64",
            _ => "cx: *mut Context, handle: u64, input: *const c_char, len: usize",
        };
        format!("#[no_mangle] pub extern \"C\" fn sidelog_v1_{}({parameters}, out: *mut Buf) -> i32 {{}}\n", self.name)
    }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

/// The table's struct, taken out of its macro.
fn expand_table(source: &str) -> String {
    let fixed_part = between(source, "$shape:ident,)*) => {\n", "$($(#[$doc])* pub $name");
    format!("{fixed_part}{}}}", SLOTS.iter().map(Slot::field).collect::<String>())
}

/// Puts each entry point's C function between its doc comment and its Rust function, so that it takes the comment.
fn expand_entry_points(source: &str) -> String {
    let expand = |line: &str| {
        let name = line.strip_prefix("pub fn ").and_then(|rest| rest.split(['(', '<']).next());
        let slot = SLOTS.iter().find(|slot| Some(slot.name) == name);
        format!("{}{line}\n", slot.map(Slot::function).unwrap_or_default())
    };
    source.lines().map(expand).collect()
}

/// cbindgen does not expand macros, so it reads a copy of the source in which that has been done.
fn copy_expanded(folder: &str, to: &Path, expand: impl Fn(&Path, String) -> String) {
    fs::create_dir(to).unwrap();
    for file in fs::read_dir(root().join(folder)).unwrap().map(Result::unwrap) {
        let source = fs::read_to_string(file.path()).unwrap();
        fs::write(to.join(file.file_name()), expand(&file.path(), source)).unwrap();
    }
}

/// A line of the opening comment for each reason.
fn reasons() -> String {
    let list = between(include_str!("../../src/error.rs"), "\nreasons! {\n", "\n}");
    let line = |entry| format!(" *   {:<17} {}\n", between(entry, " = \"", "\""), between(entry, "/// ", "\n"));
    list.split_inclusive("\",").map(line).collect()
}

fn generate() -> String {
    let copy = tempfile::tempdir().unwrap();
    let (abi, ffi) = (copy.path().join("abi"), copy.path().join("ffi"));
    copy_expanded("crates/sidelog-abi/src", &abi, |path, source| {
        if path.ends_with("table.rs") { expand_table(&source) } else { source }
    });
    copy_expanded("src/ffi", &ffi, |_, source| expand_entry_points(&source));

    let mut config = cbindgen::Config::from_file(root().join("cbindgen.toml")).unwrap();
    config.header = config.header.map(|text| text.replace("{reasons}", &reasons()));
    let builder =
        cbindgen::Builder::new().with_config(config).with_src(abi.join("lib.rs")).with_src(ffi.join("mod.rs"));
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
    let stale = "include/sidelog.h is stale; run `UPDATE_HEADER=1 cargo test --test abi header::`";
    assert!(fs::read_to_string(&path).unwrap() == generate(), "{stale}");
}
