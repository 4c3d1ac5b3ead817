//! Building and running C and C++ programs against the library.

use std::env;
use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{library_path, output_of, root};

/// A C or C++ compiler for `standard`, such as `c99` or `c++17`, that takes every warning for an error.
pub fn compiler(standard: &str) -> Command {
    let (variable, default) = if standard.starts_with("c++") { ("CXX", "c++") } else { ("CC", "cc") };
    let mut command = Command::new(env::var_os(variable).unwrap_or(default.into()));
    command
        .arg(format!("-std={standard}"))
        .args(["-pedantic", "-Wall", "-Wextra", "-Werror", "-g"])
        .current_dir(root());
    command
}

/// The slots of a header's table that have one of the three usual shapes, such as `("pure", "constants")`.
pub fn slots_of(header: &str) -> Vec<(&str, &str)> {
    header.lines().filter_map(|line| line.strip_prefix("    sidelog_")?.strip_suffix(';')?.split_once(' ')).collect()
}

/// A program linked against the library.
pub struct Program {
    path: PathBuf,
    _folder: TempDir,
}

impl Program {
    /// Builds `source` with the headers in `includes`. Paths are relative to the repository.
    #[track_caller]
    pub fn build(standard: &str, source: &str, includes: &[&Path]) -> Self {
        Self::build_with(standard, source, includes, &[])
    }

    /// Like [`build`](Self::build), with the `flags` of other libraries.
    #[track_caller]
    pub fn build_with(standard: &str, source: &str, includes: &[&Path], flags: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let (path, mut compiler) = (folder.path().join(format!("program{EXE_SUFFIX}")), compiler(standard));
        for include in includes {
            compiler.arg("-I").arg(include);
        }
        if cfg!(windows) {
            // With the import library, and without MinGW's own DLLs.
            compiler.arg(source).arg(library_path().with_file_name("libsidelog.dll.a")).arg("-static");
        } else {
            compiler.arg(source).arg(library_path()).arg("-ldl");
        }
        output_of(compiler.args(flags).args(["-pthread", "-o"]).arg(&path));
        Self { path, _folder: folder }
    }

    /// A command that runs it from the repository's root, under valgrind if `SIDELOG_VALGRIND` is set.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        if env::var_os("SIDELOG_VALGRIND").is_some() {
            command = Command::new("valgrind");
            command.args(["--quiet", "--leak-check=full", "--error-exitcode=99"]).arg(&self.path);
        }
        let search_path = match env::consts::OS {
            "windows" => "PATH",
            "macos" => "DYLD_LIBRARY_PATH",
            _ => "LD_LIBRARY_PATH",
        };
        command.env(search_path, library_path().parent().unwrap()).current_dir(root());
        command
    }
}
